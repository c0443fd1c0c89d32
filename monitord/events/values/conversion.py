"""From raw columns to a batch. Files and messages both pass through here, so they cannot disagree."""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import NamedTuple, cast

import msgspec
import numpy as np
import polars as pl

from monitord.events.batch import STREAM, Batch, measured
from monitord.events.column_spec import ACTIVITY_SEPARATOR, Columns
from monitord.events.texts import FEW
from monitord.events.values.marks import with_mark
from monitord.events.values.missing import missing_of
from monitord.events.values.numbers import parse_numbers
from monitord.events.values.readings import sensor_codes, split, without_placeholders
from monitord.events.values.spans import with_transitions
from monitord.events.values.spelling import normal_name, normal_names
from monitord.events.values.times import parse_times
from monitord.parameters import Array

MAX_NAME_BYTES = 1024
"""The longest case id, activity, label, event id or text value."""
MAX_NAME_JSON_BYTES = 2048
"""The same as JSON spells it, so that an estimate fits a Kafka record of 16 KiB."""
_SHORT_IN_JSON = MAX_NAME_JSON_BYTES // len(r"\u0000")
_NO_ROWS = np.zeros(0, np.int64)
MISSING_FIELD, BAD_TIME, BAD_VALUE, TOO_LARGE = "missing_field", "bad_time", "bad_value", "too_large"
MISSING, NEW, UNREADABLE = "missing", "new", "unreadable"
"""Why an event lacks a value."""


class Fault(NamedTuple):
    reason: str
    column: str
    problem: str

    def describe(self, value: object) -> str:
        shown = "" if self.reason == MISSING_FIELD else f": {str(value)[:60]!r}"
        return f"{self.column!r}{shown} {self.problem}"


def _plainly_sound(text: str | None) -> bool:
    return text is None or (0 < len(text) <= MAX_NAME_BYTES // 4 and text == text.strip())


def _category(values: pl.Series) -> pl.Series:
    if len(values) <= FEW and all(map(_plainly_sound, values.to_list())):
        return values
    texts = values.str.strip_chars()
    sound = texts.str.len_bytes().is_between(1, MAX_NAME_BYTES)
    return texts if sound.all() else texts.set(~sound, None)


class Conversion:
    """Converts `source`, whose columns have the names in `columns`. Rows with a fault stay in `batch`."""

    def __init__(
        self, source: Mapping[str, pl.Series], height: int, columns: Columns, marks_applied: bool = False
    ) -> None:
        """`marks_applied`: a file has rewritten its measurements, each column by its own decimal mark."""
        self._mark = None if marks_applied else columns.notation.decimal
        self._source = source
        self._columns, self._missing = columns, missing_of(columns.notation.missing)
        if self._missing:
            self._source = {name: self._missing.without_words(values) for name, values in source.items()}
        self.faults: dict[int, Fault] = {}
        """The first fault of each row that has one."""
        self.zoneless = False
        self.unreadable: dict[str, Array] = {}
        """By sensor, the rows whose reading was given and could not be read."""
        self.unknown = np.zeros(height, np.bool_)
        """[row] Whether it is in long form, and names a sensor that is not read."""

        batch, started = {}, None
        if columns.case is None:
            batch["case"] = pl.Series([STREAM]).new_from_index(0, height)
        else:
            batch["case"] = self._required(columns.case, self._text(columns.case))
        if columns.time is not None:
            times = self._times(columns.time)
            if columns.start is not None:
                started = times.is_null()
                times = times.fill_null(self._times(columns.start))
            batch["time"] = self._required(columns.time, times)
        if columns.activity:
            batch["activity"] = self._activity(*columns.activity)
        for role, name in (("label", columns.label), ("event_id", columns.event_id)):
            if name is not None:
                batch[role] = self._text(name)
        if columns.deadline is not None:
            batch["deadline"] = self._times(columns.deadline)
        for name in columns.attributes:
            batch[measured(name)] = self._attribute(name, source[name])
        for name, readings, unreadable in self._sensors():
            batch[measured(name)] = readings
            if len(unreadable):
                self.unreadable[name] = unreadable
        # polars takes twice as long over a dictionary.
        self.batch: Batch = pl.DataFrame([values.alias(name) for name, values in batch.items()])
        if started is not None:
            self.batch = with_transitions(self.batch, started)

    def sound_rows(self) -> np.typing.NDArray[np.bool_]:
        sound = np.ones(len(self.batch), dtype=np.bool_)
        sound[list(self.faults)] = False
        return sound

    def wanted_rows(self) -> np.typing.NDArray[np.bool_]:
        """Those that the model does not ignore: by sensor, or by the activity's whole name or first part."""
        columns, wanted = self._columns, ~self.unknown
        for listed, keep in ((columns.ignored, False), (columns.included, True)):
            if listed and columns.activity:
                names = list(map(normal_name, listed))
                named = self.batch["activity"].is_in(names) | self._name(columns.activity[0]).is_in(names)
                wanted &= named.fill_null(False).to_numpy() == keep
        return wanted

    def named_rows(self) -> Array:
        """Those that have an activity, if one is read."""
        if not self._columns.activity:
            return np.ones(len(self.batch), np.bool_)
        return self._text(self._columns.activity[0]).is_not_null().to_numpy()

    def lacking(self, kept: Array) -> Counter[tuple[str, str]]:
        """Unreadable readings in the rows that are `kept` [row], and rows of other sensors, by name and cause."""
        counts = Counter(
            {(name, UNREADABLE): int(kept[rows].sum()) for name, rows in self.unreadable.items()}
        )
        if self._columns.sensor_name:
            counts[self._columns.sensor_name, NEW] = int(self.unknown.sum())
        return +counts

    def _sensors(self) -> Iterator[tuple[str, pl.Series, Array]]:
        """Each one's name, its readings, and the rows in which they cannot be read."""
        columns = self._columns
        if columns.sensor_name and columns.sensor_value:
            names = self._required(columns.sensor_name, self._name(columns.sensor_name))
            yield from self._long_form(names, self._source[columns.sensor_value])
        else:
            for name in columns.sensors:
                yield name, *self._readings(self._source[name], name in columns.numeric)

    def _long_form(self, names: pl.Series, values: pl.Series) -> Iterator[tuple[str, pl.Series, Array]]:
        """Neighbouring sensors of one kind are read together, since each reading costs many calls of polars."""
        sensors, numeric = self._columns.sensors, self._columns.numeric
        codes = sensor_codes(names, sensors)
        if np.isnan(codes).any():
            self.unknown = np.isnan(codes) & names.is_not_null().to_numpy()
        for is_numeric, group in groupby(range(len(sensors)), lambda code: sensors[code] in numeric):
            run = list(group)
            [given] = split(values, [(codes >= run[0]) & (codes <= run[-1])])
            readings, unreadable = self._readings(given, is_numeric)
            for code, own in zip(run, split(readings, (codes == code for code in run)), strict=True):
                yield sensors[code], own, unreadable[codes[unreadable] == code]

    def _attribute(self, name: str, given: pl.Series) -> pl.Series:
        """No value of an attribute is a fault, since the event is worth having without it."""
        given = self._missing.without_texts(given) if self._missing else given
        if name not in self._columns.numeric:
            return _category(given)
        numbers, problems = parse_numbers(with_mark(given, self._mark))
        numbers = self._missing.without_numbers(numbers) if self._missing else numbers
        return numbers.scatter(list(problems), np.nan) if problems else numbers

    def _readings(self, given: pl.Series, is_numeric: bool) -> tuple[pl.Series, Array]:
        """And the rows that cannot be read."""
        given, unreadable = self._missing.without_texts(given) if self._missing else given, _NO_ROWS
        if is_numeric:
            readings = parse_numbers(with_mark(given, self._mark))[0]
        else:
            readings = without_placeholders(_category(given))
        if readings.null_count() > given.null_count():
            is_given = given.cast(pl.String).str.strip_chars() != ""
            unreadable = (readings.is_null() & is_given).arg_true().to_numpy()
        if self._missing and is_numeric:
            readings = self._missing.without_numbers(readings)
        return readings, unreadable

    def _blame(self, reason: str, name: str, problems: dict[int, str]) -> None:
        for row, problem in problems.items():
            self.faults.setdefault(row, Fault(reason, name, problem))

    def _required(self, name: str, values: pl.Series) -> pl.Series:
        if values.has_nulls():
            self._blame(
                MISSING_FIELD, name, dict.fromkeys(values.is_null().arg_true(), "is missing or empty")
            )
        return values

    def _text(self, name: str) -> pl.Series:
        texts = self._source[name]
        if len(texts) <= FEW and all(map(_plainly_sound, texts.to_list())):
            return texts
        texts = texts.str.strip_chars()
        lengths = texts.str.len_bytes()
        if lengths.min() == 0:
            texts = texts.replace("", None)
        if cast(int, lengths.max() or 0) > _SHORT_IN_JSON:
            problem = f"is longer than {MAX_NAME_BYTES:,} bytes; shorten it"
            self._blame(TOO_LARGE, name, dict.fromkeys((lengths > MAX_NAME_BYTES).arg_true(), problem))
            self._check_spelling(name, texts)
        return texts

    def _name(self, name: str) -> pl.Series:
        """Of an activity or a sensor. There are few of them, so each is looked at once."""
        texts = self._source[name]
        distinct = set(texts.to_list()) if len(texts) <= FEW else texts.unique().to_list()
        if all(text is None or (_plainly_sound(text) and text == normal_name(text)) for text in distinct):
            return texts
        return normal_names(self._text(name))

    def _check_spelling(self, name: str, texts: pl.Series) -> None:
        problem = f"is longer than {MAX_NAME_JSON_BYTES:,} bytes in JSON, where a control character takes six"
        for row in (texts.str.len_bytes() > _SHORT_IN_JSON).arg_true():
            if len(msgspec.json.encode(texts[row])) - len('""') > MAX_NAME_JSON_BYTES:
                self._blame(TOO_LARGE, name, {row: problem})

    def _activity(self, name: str, *qualifiers: str) -> pl.Series:
        """Only the first part is required: real logs leave out a lifecycle here and there."""
        first = self._required(name, self._name(name))
        if not qualifiers:
            return first
        parts = [first, *map(self._name, qualifiers)]
        if len(first) <= FEW:
            rows = zip(*(part.to_list() for part in parts), strict=True)
            joined = [ACTIVITY_SEPARATOR.join(filter(None, row)) for row in rows]
            if max(map(len, joined), default=0) <= _SHORT_IN_JSON:
                return pl.Series(values=joined, dtype=pl.String)
        whole = pl.select(pl.concat_str(parts, separator=ACTIVITY_SEPARATOR, ignore_nulls=True)).to_series()
        if cast(int, whole.str.len_bytes().max() or 0) > _SHORT_IN_JSON:
            self._check_spelling(name, whole)
        return whole

    def _times(self, name: str) -> pl.Series:
        times = parse_times(self._source[name], self._columns.timezone, self._columns.notation)
        self._blame(BAD_TIME, name, times.problems)
        self.zoneless |= times.zoneless
        return times.values
