"""What a whole table settles about its sensors and attributes: which are numbers, and how those are written."""

from collections.abc import Collection, Mapping
from functools import partial

import polars as pl

from monitord.errors import InputError
from monitord.events.batch import measured
from monitord.events.column_spec import Columns
from monitord.events.files.parts import Parts
from monitord.events.notation import DecimalMark
from monitord.events.values.column import Column
from monitord.events.values.connect import are_undescribed_decimals
from monitord.events.values.marks import check_mark, has_doubtful_points, shown_mark, with_mark
from monitord.events.values.missing import Missing, sentinels_among
from monitord.events.values.numbers import mostly_numbers, parse_numbers
from monitord.events.values.readings import are_numbers, by_sensor
from monitord.events.values.spelling import normal_names


class Measurements:
    """`columns` gains what was settled."""

    def __init__(
        self,
        source: Mapping[str, Column],
        columns: Columns,
        typed: Collection[str],
        given: DecimalMark | None,
        decide: bool,
    ) -> None:
        """`typed` columns held numbers, not text. `decide`: no model says which columns are numeric."""
        self.notes: list[str] = []
        self.columns = columns
        self._missing = Missing(columns.notation.missing or ())
        self._holders = {name: name for name in columns.sensors + columns.attributes}
        given_texts = dict(source)
        if columns.sensor_name and columns.sensor_value:
            names = source[columns.sensor_name].map(_sensor_names)
            for name in columns.sensors:
                given_texts[name] = source[columns.sensor_value].map(partial(_readings_of, name), names)
                self._holders[name] = columns.sensor_value
        texts = {name: given_texts[name].map(self._missing.without_texts) for name in self._holders}
        numeric = [
            name
            for name in texts
            if (self._is_numeric(name, texts[name].whole()) if decide else name in columns.numeric)
        ]
        written = {
            name: texts[name]
            for name in numeric
            if self._holders[name] not in typed and _has_marks(texts[name])
        }
        self._marks, mark = _marks(written, given, columns.notation.decimal)
        self.columns = columns.replace(
            numeric=tuple(numeric), notation=columns.notation.replace(decimal=mark)
        )

    def without_marks(self, given: Mapping[str, pl.Series]) -> dict[str, pl.Series]:
        """A part of the source, with its numbers so rewritten that they need no mark."""
        source, columns = dict(given), self.columns
        if self._marks and columns.sensor_name and columns.sensor_value:
            names = _sensor_names(given[columns.sensor_name])
            given = source | dict(by_sensor(names, given[columns.sensor_value], columns.sensors))
        for name, mark in self._marks.items():
            texts, holder = self._missing.without_texts(given[name]), self._holders[name]
            if (rewritten := with_mark(texts, mark)) is not texts:
                source[holder] = rewritten.zip_with(rewritten.is_not_null(), source[holder])
        return source

    def _is_numeric(self, name: str, texts: pl.Series) -> bool:
        plain = with_mark(texts, "point")  # a value in doubt is a number under either mark
        if are_numbers(plain) if name in self.columns.sensors else mostly_numbers(plain):
            return True
        if name in self.columns.sensors and are_undescribed_decimals(texts):
            raise InputError(
                f"{name!r} seems to hold Kafka Connect's decimals in base64, which cannot be read without their "
                "schema; set the JSON converter's decimal.format to NUMERIC, "
                "or Debezium's decimal.handling.mode to string"
            )
        _, problems = parse_numbers(plain)
        if problems and 2 * texts.str.contains(r"^\W*\d").sum() > texts.count():
            row, problem = next(iter(problems.items()))
            self.notes.append(
                f"{name!r} is read as text: {texts[row][:60]!r} in row {row + 1} {problem}, or name it with --missing"
            )
        return not problems


def _sensor_names(texts: pl.Series) -> pl.Series:
    return normal_names(texts.str.strip_chars())


def _readings_of(sensor: str, values: pl.Series, names: pl.Series) -> pl.Series:
    return dict(by_sensor(names, values, (sensor,)))[sensor]


def _has_marks(texts: Column) -> bool:
    return texts.head(100).str.contains("[.,]").any() or texts.any(
        lambda part: part.cast(pl.Int64, strict=False).is_null() & part.is_not_null()
    )


def _marks(
    written: dict[str, Column], given: DecimalMark | None, remembered: DecimalMark | None
) -> tuple[dict[str, DecimalMark | None], DecimalMark | None]:
    """For each column, and to remember: the flag's, else what it shows, else what the others do, else the model's."""
    if given:
        return dict.fromkeys(written, given), given
    marks = {name: shown_mark(texts) for name, texts in written.items()}
    with_commas = [name for name, texts in written.items() if texts.any(",")]
    shown = {marks[name] for name in with_commas} - {None}
    if not shown and remembered:
        shown = set(marks.values()) - {None}
    mark = shown.pop() if len(shown) == 1 else remembered
    for name, texts in written.items():
        if marks[name]:
            continue
        # Decimal commas in other columns do not show that the points in this one group thousands.
        if mark is None or (mark == "comma" and remembered != mark and has_doubtful_points(texts)):
            check_mark(name, texts, beside_commas=mark == "comma")
        else:
            marks[name] = mark
    return marks, mark


def check_sentinels(events: Parts, columns: Columns, trained: bool) -> list[str]:
    """Refuses to learn from what seems to stand for no value. A trained model takes it as its daemon would."""
    if columns.notation.missing is not None:
        return []
    found = {
        name: each for name in columns.numeric if (each := sentinels_among(events.column(measured(name))))
    }
    if not found:
        return []
    name, (value, *_) = next(iter(found.items()))
    flags = " ".join(dict.fromkeys(f"--missing={value}" for values in found.values() for value in values))
    doubt = f"{name!r} holds {value}, far from its other values. If that stands for no value, pass {flags}"
    if trained:
        return [doubt]
    raise InputError(f"{doubt}; if it is one, pass --missing ''")
