"""A file or a frame as events in time order."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from monitord.errors import InputError
from monitord.events.batch import Batch
from monitord.events.column_spec import Columns
from monitord.events.columns.choice import NO_WISHES, Choice, Wishes, separator_for
from monitord.events.columns.long_form import check_wide, listed
from monitord.events.columns.names import find
from monitord.events.files.spare import Spare
from monitord.events.files.table import Request, Table
from monitord.events.files.tables import read_table
from monitord.events.fleets import is_fleet
from monitord.events.notation import FileForm, Notation
from monitord.events.values.cells import as_text, is_readable
from monitord.events.values.conversion import MISSING_FIELD, Conversion
from monitord.events.values.numbers import mostly_numbers, parse_numbers, settle_commas
from monitord.events.values.readings import are_numbers, by_sensor
from monitord.events.values.repeated_hour import with_offsets
from monitord.events.values.spans import split_rows
from monitord.events.values.time_columns import settle_notation
from monitord.events.values.times import parse_times
from monitord.parameters import Array

__all__ = ["Log", "Reading", "Wishes", "log_of", "read_log"]


@dataclass(frozen=True)
class Log:
    events: Batch
    """In time order. Ties, and logs without times, keep the order of the file."""
    columns: Columns
    """As found in this file. Sensors and attributes keep the model's spelling."""
    notes: list[str]
    """What the user should be told: assumptions made and rows left out."""
    spare: Spare | None = None
    """The other columns, unless the log was read for a trained model."""


def read_log(path: Path, wishes: Wishes = NO_WISHES, known: Columns | None = None) -> Log:
    """`known` holds the columns that a model remembers."""
    return log_of(read_table(path, request_for(wishes, known)), wishes, known, origin=str(path))


def request_for(wishes: Wishes, known: Columns | None) -> Request:
    return Request(wishes.file_form, known.file_form if known else FileForm())


def read_tables(paths: Sequence[Path], request: Request) -> Table:
    """Several files as one table. Columns that differ only in letter case or spacing are one."""
    tables = [read_table(path, request) for path in paths]
    first = tables[0].frame.columns
    frames = [
        each.frame.rename(
            {
                name: found
                for name in each.frame.columns
                if (found := find(first, name)) and found not in each.frame.columns
            }
        )
        for each in tables
    ]
    return replace(tables[0], frame=pl.concat(frames, how="diagonal_relaxed", rechunk=False))


def log_of(
    table: Table | pl.DataFrame,
    wishes: Wishes = NO_WISHES,
    known: Columns | None = None,
    origin: str = "the table",
) -> Log:
    return Reading(table if isinstance(table, Table) else Table(table), wishes, known, origin).log


class Reading:
    """A `log`, with the table's row for each event in `rows` and the columns it was read from in `source`."""

    def __init__(
        self, read: Table, wishes: Wishes, known: Columns | None, origin: str, observed: bool = True
    ) -> None:
        """`observed`: insist on an activity or sensors."""
        table = read.frame
        try:
            choice = Choice(table, wishes, known)
            if observed and not (choice.columns.activity or choice.columns.sensors):
                raise choice.lacking(
                    "no activity column, and no --sensors or --sensor-name were named", "activity"
                )
            self._columns = choice.columns.replace(file_form=wishes.file_form.over(read.form))
            left_out = [f"left out {count:,} rows that {why}" for why, count in read.left_out.items()]
            self._notes = [*read.notes, *left_out, *choice.notes]
            self.source = {name: self._column(table, name, parts) for name, parts in choice.sources.items()}
            self._settle_numbers(decide=known is None)
            self._note_assumptions(table)
            self._settle_times(wishes.notation, known.notation if known else Notation())
            events, self.rows = self._convert(len(table))
            if not (known or wishes.sensor_name or self._columns.sensor_name or self._columns.activity):
                check_wide(events, self._columns)
            for end in wishes.end or ():
                if "activity" not in events.columns or end not in events["activity"]:
                    raise InputError(f"--end names {end!r}, but no event has that activity")
        except InputError as error:
            raise InputError(f"{origin}: {error}") from error
        if known is None and wishes.endless is None and is_fleet(events, self._columns):
            self._columns = self._columns.replace(endless=True)
            self._notes.append(
                "every case spans nearly the whole log, so they are taken for machines that never end; "
                "--no-endless changes that"
            )
        used = {part for parts in choice.sources.values() for part in parts}
        unused = [column for column in table if column.name not in used and is_readable(column)]
        spare = None if known else Spare(pl.DataFrame(unused), self.rows, wishes.chooses_attributes)
        self.log = Log(events, self._columns, self._notes, spare)

    @property
    def _time_columns(self) -> list[str]:
        columns = self._columns
        return [name for name in (columns.time, columns.start, columns.deadline) if name is not None]

    def _column(self, table: pl.DataFrame, name: str, parts: tuple[str, ...]) -> pl.Series:
        if not parts:
            return pl.Series(dtype=pl.String).extend_constant(None, len(table))
        if len(parts) > 1:
            texts = [as_text(table[part]) for part in parts]
            return pl.select(pl.concat_str(texts, separator=separator_for(name, self._columns))).to_series()
        column = table[parts[0]]
        is_time = name in self._time_columns
        return column if is_time and column.dtype in (pl.Datetime, pl.Date) else as_text(column)

    def _settle_numbers(self, decide: bool) -> None:
        columns, source = self._columns, self.source
        if columns.sensor_name and columns.sensor_value:
            values = source[columns.sensor_value] = settle_commas(source[columns.sensor_value])
            readings = dict(by_sensor(source[columns.sensor_name].str.strip_chars(), values, columns.sensors))
        else:
            readings = {}
        numeric = []
        for name in columns.sensors + columns.attributes if decide else columns.numeric:
            settled = readings[name] if name in readings else settle_commas(source[name])
            if not decide or self._is_numeric(name, settled):
                numeric.append(name)
                if name not in readings:
                    source[name] = settled
        self._columns = columns.replace(numeric=tuple(numeric))

    def _is_numeric(self, name: str, texts: pl.Series) -> bool:
        if are_numbers(texts) if name in self._columns.sensors else mostly_numbers(texts):
            return True
        _, problems = parse_numbers(texts)
        if problems and 2 * texts.str.contains(r"^\W*\d").sum() > texts.count():
            row, problem = next(iter(problems.items()))
            self._notes.append(f"{name!r} is read as text: {texts[row][:60]!r} in row {row + 1} {problem}")
        return not problems

    def _note_assumptions(self, table: pl.DataFrame) -> None:
        if self._columns.case is None:
            self._notes.append("there is no case column, so all rows are one stream; --case names one")
        if self._columns.time is None:
            unused = (column for column in table if column.name not in self.source)
            if (
                name := next((column.name for column in unused if _looks_like_times(column)), None)
            ) is not None:
                self._notes.append(
                    f"rows are taken in file order, but {name!r} looks like times; --time uses it"
                )

    def _convert(self, height: int) -> tuple[Batch, Array]:
        columns, source, rows = self._columns, self.source, np.arange(height)
        if columns.start and columns.time:
            source, rows = split_rows(source, columns.start, columns.time, columns.notation)
        conversion = Conversion(source, len(rows), columns)
        self._report(conversion, rows)
        events = conversion.batch
        if columns.start:
            self._note_reversed(events, rows)
        sound, wanted = conversion.sound_rows(), conversion.wanted_rows()
        self._note_readings(conversion, source, rows)
        if ignored := int((sound & ~wanted & ~conversion.unknown).sum()):
            self._notes.append(f"left out {ignored:,} events of ignored activities")
        if not (sound & wanted).all():
            events, rows = events.filter(sound & wanted), rows[sound & wanted]
        if events.is_empty():
            raise InputError("; ".join(["there are no events", *self._notes]))
        if columns.time is not None and not events["time"].is_sorted():
            order = np.argsort(events["time"].to_physical().to_numpy(), kind="stable")
            events, rows = events[order], rows[order]
        return events.rechunk(), rows

    def _note_readings(self, conversion: Conversion, source: Mapping[str, pl.Series], origins: Array) -> None:
        columns = self._columns
        for name, rows in conversion.unreadable.items():
            if len(rows):
                first = source[columns.sensor_value or name][int(rows[0])]
                self._notes.append(
                    f"{name!r} cannot be read in {len(rows):,} of the rows, and is missing there; "
                    f"the first is {first[:60]!r} in row {origins[rows[0]] + 1}"
                )
        if not columns.sensor_name:
            return
        names = source[columns.sensor_name].str.strip_chars()
        if conversion.unknown.any():
            self._notes.append(
                f"left out {conversion.unknown.sum():,} readings of sensors that the model does not read: "
                + listed(names.filter(conversion.unknown).unique().sort().to_list(), 10)
            )
        if absent := sorted(set(columns.sensors) - set(names.unique())):
            self._notes.append(f"there is no reading of {listed(absent, 10)}")

    def _settle_times(self, given: Notation, remembered: Notation) -> None:
        columns, source = self._columns, self.source
        texts = [source[name].alias(name) for name in self._time_columns if source[name].dtype == pl.String]
        settled, notes = settle_notation(texts, given, remembered)
        notation = columns.notation.replace(
            day_first=settled.day_first,
            time_unit=settled.time_unit,
            time_format=settled.time_format,
            decimal=columns.notation.decimal or settled.decimal,
        )
        self._columns, self._notes = columns.replace(notation=notation), self._notes + notes
        keys = [source[name] for name in (columns.case, columns.sensor_name) if name]
        for name in self._time_columns:
            source[name] = with_offsets(source[name], columns.timezone, notation, keys)

    def _note_reversed(self, events: Batch, rows: Array) -> None:
        earlier = (events["time"].to_physical().diff() < 0).fill_null(False).to_numpy()
        if len(found := rows[earlier & (np.diff(rows, prepend=-1) == 0)]):
            self._notes.append(
                f"the end precedes the start in {len(found):,} of the rows, first in row {found[0] + 1}"
            )

    def _report(self, conversion: Conversion, origins: Array) -> None:
        """A row that lacks a value is left out with a note; a value that cannot be read stops everything."""
        faults = sorted({int(origins[row]): fault for row, fault in conversion.faults.items()}.items())
        first_rows: dict[str, int] = {}
        for row, fault in faults:
            if fault.reason != MISSING_FIELD:
                raise InputError(f"row {row + 1}, column {fault.describe(self.source[fault.column][row])}")
            first_rows.setdefault(fault.column, row + 1)
        for name, count in Counter(fault.column for _, fault in faults).items():
            rows = "1 row" if count == 1 else f"{count:,} rows"
            self._notes.append(
                f"left out {rows} with nothing in {name!r}, starting at row {first_rows[name]}"
            )
        if conversion.zoneless:
            self._notes.append(
                f"times name no zone and are read as {self._columns.timezone}; --timezone changes that"
            )


def _looks_like_times(column: pl.Series) -> bool:
    if column.dtype != pl.String:
        return column.dtype in (pl.Datetime, pl.Date)
    sample = as_text(column).drop_nulls().head(1)
    if sample.is_empty() or not re.search(r"\d[-/.:]\d+[-/.: ]|[a-zA-Z]{3}.*\d{4}|^1\d{9}", sample[0]):
        return False
    return any(
        not parse_times(sample, notation=Notation(day_first=order)).problems for order in (True, False)
    )
