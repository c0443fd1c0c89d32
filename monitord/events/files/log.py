"""A file or a frame as events in time order."""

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
from monitord.events.columns.named import named_by
from monitord.events.columns.names import Names, find, is_usual
from monitord.events.columns.usual import check_ids, looks_like_times
from monitord.events.files.account import WAY_ON, Account, Tally
from monitord.events.files.joining import Files, as_one
from monitord.events.files.measurements import Measurements, check_sentinels
from monitord.events.files.order import FILE, REVERSED, ranks
from monitord.events.files.spare import Spare
from monitord.events.files.table import Request, Table
from monitord.events.files.tables import read_table
from monitord.events.fleets import is_fleet
from monitord.events.notation import FileForm, Notation
from monitord.events.values.cells import as_text, is_readable
from monitord.events.values.conversion import MISSING_FIELD, Conversion
from monitord.events.values.missing import missing_of
from monitord.events.values.repeated_hour import with_offsets
from monitord.events.values.spans import split_rows
from monitord.events.values.spelling import normal_names
from monitord.events.values.time_columns import settle_notation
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
    account: Account
    spare: Spare | None = None
    """The other columns, unless the log was read for a trained model."""


def read_log(path: Path, wishes: Wishes = NO_WISHES, known: Columns | None = None) -> Log:
    """`known` holds the columns that a model remembers."""
    return Reading(read_files([path], wishes, known), wishes, known).log


def request_for(wishes: Wishes, known: Columns | None, also: Sequence[str] | None = None) -> Request:
    """For a trained model, only the columns that it can use and those named in `also`. Without `also`, all."""
    request = Request(
        wishes.file_form, known.file_form if known else FileForm(), names=named_by(wishes, known)
    )
    if known is None or also is None:
        return request
    further = Names([*also, *filter(None, [known.file_form.order])])
    return replace(
        request, needs=lambda name: request.names(name) or is_usual(name) or bool(find(further, name))
    )


def read_files(
    paths: Sequence[Path], wishes: Wishes, known: Columns | None, also: Sequence[str] | None = None
) -> Files:
    if len(set(paths)) < len(paths):
        raise InputError(f"{max(paths, key=paths.count)} is named twice, which would double its events")
    request = request_for(wishes, known, also)
    return as_one({str(path): read_table(path, request) for path in paths}, wishes, known)


def log_of(
    table: pl.DataFrame, wishes: Wishes = NO_WISHES, known: Columns | None = None, origin: str = "the table"
) -> Log:
    return Reading(as_one({origin: Table(table)}, wishes, known), wishes, known).log


class Reading:
    """A `log`, with the table's row for each event in `rows` and the columns it was read from in `source`."""

    def __init__(self, files: Files, wishes: Wishes, known: Columns | None, observed: bool = True) -> None:
        """`observed`: insist on an activity or sensors."""
        self._files, self._wishes, self._known = files, wishes, known
        table = files.table.frame
        typed = files.table.with_own_numbers
        try:
            choice = Choice(table, wishes, known)
            if observed and not (choice.columns.activity or choice.columns.sensors):
                raise choice.lacking(
                    "no activity column, and no --sensors or --sensor-name were named", "activity"
                )
            choice.check_usual()
            self._columns = choice.columns.replace(file_form=wishes.file_form.over(files.table.form))
            self._notes = [*files.table.notes, *choice.notes]
            self.source = {name: self._column(table, name, parts) for name, parts in choice.sources.items()}
            self._settle_numbers([name for name, parts in choice.sources.items() if typed.issuperset(parts)])
            self._note_assumptions(table)
            self._settle_times(wishes.notation, known.notation if known else Notation())
            events, self.rows = self._in_order(*self._convert(len(table)))
            self._check(events)
        except InputError as error:
            raise type(error)(f"{files.origin}: {error}") from error
        if known is None and wishes.endless is None and is_fleet(events, self._columns):
            self._columns = self._columns.replace(endless=True)
            self._notes.append(
                "every case spans nearly the whole log, so they are taken for machines that never end; "
                "--no-endless changes that"
            )
        used = {part for parts in choice.sources.values() for part in parts}
        unused = [column for column in table if column.name not in used and is_readable(column)]
        spare = Spare(
            pl.DataFrame(unused), self.rows, wishes.chooses_attributes, self._columns.notation, typed
        )
        self.log = Log(events, self._columns, self._notes, self._account, None if known else spare)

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

    def _settle_numbers(self, typed: list[str]) -> None:
        if missing := missing_of(self._columns.notation.missing):
            self.source = {name: missing.without_words(values) for name, values in self.source.items()}
        found = Measurements(self.source, self._columns, typed, self._wishes.decimal, self._known is None)
        self._columns = found.columns
        self._notes += found.notes

    def _check(self, events: Batch) -> None:
        columns, wishes = self._columns, self._wishes
        if not (self._known or wishes.sensor_name or columns.sensor_name or columns.activity):
            check_wide(events, columns)
        readings = [self.source[name] for name in columns.sensors if name in self.source]
        for file, rows in self._files.rows.items() if readings and len(self._files.rows) > 1 else ():
            if not (wishes.allow_loss or any(each[rows].count() for each in readings)):
                raise InputError(
                    f"{file} has no reading of {listed(list(columns.sensors), 10)}; leave it out"
                )
        for end in columns.ends if wishes.end else ():
            if "activity" not in events.columns or end not in events["activity"]:
                raise InputError(f"--end names {end!r}, but no event has that activity")
        for name in () if wishes.allow_loss else filter(None, (columns.case, columns.event_id)):
            check_ids(name, as_text(self.source[name]), WAY_ON)
        self._notes += check_sentinels(events, columns, trained=self._known is not None)

    def _note_assumptions(self, table: pl.DataFrame) -> None:
        if self._columns.case is None:
            self._notes.append("there is no case column, so all rows are one stream; --case names one")
        if self._columns.time is None:
            unused = (column for column in table if column.name not in self.source)
            if (
                name := next((column.name for column in unused if looks_like_times(column)), None)
            ) is not None:
                self._notes.append(
                    f"rows are taken in file order, but {name!r} looks like times; --time uses it"
                )

    def _convert(self, height: int) -> tuple[Batch, Array]:
        columns, source, rows = self._columns, self.source, np.arange(height)
        if columns.start and columns.time:
            source, rows = split_rows(source, columns.start, columns.time, columns.notation)
        conversion = Conversion(source, len(rows), columns, marks_applied=True)
        self._report(conversion, rows)
        events = conversion.batch
        if columns.start:
            self._note_reversed(events, rows)
        self._note_readings(conversion, source, rows)
        tally = Tally(self._files, conversion, rows, self._passed_over(conversion, source))
        self._account = tally.account
        self._notes += [str(tally.account)] if tally.account.left_out else []
        if not tally.kept.any():
            raise InputError("; ".join(["there are no events", *self._notes]))
        if not self._wishes.allow_loss:
            tally.check()
        return (events, rows) if tally.kept.all() else (events.filter(tally.kept), rows[tally.kept])

    def _passed_over(self, conversion: Conversion, source: Mapping[str, pl.Series]) -> str:
        columns = self._columns
        if not (columns.sensor_name and conversion.unknown.any()):
            return "of ignored activities"
        names = source[columns.sensor_name].str.strip_chars().filter(conversion.unknown).unique().sort()
        ignored = "of ignored activities or " * bool(columns.ignored or columns.included)
        return f"{ignored}of sensors that the model does not read: {listed(names.to_list(), 10)}"

    def _in_order(self, events: Batch, rows: Array) -> tuple[Batch, Array]:
        remembered = self._known.file_form.order if self._known else None
        keys, order = ranks(self._files, events, rows, self._wishes.order, remembered)
        self._columns = self._columns.replace(file_form=self._columns.file_form.replace(order=order))
        if order not in (None, FILE, self._wishes.order):
            by = "last first, as the rows run newest first" if order == REVERSED else f"in order of {order!r}"
            self._notes.append(f"events with the same time are taken {by}; --order changes that")
        times = [events["time"].to_physical().to_numpy()] if "time" in events.columns else []
        if order or (times and not events["time"].is_sorted()):
            positions = np.lexsort([keys, *times] if order else times)
            events, rows = events[positions], rows[positions]
        return events.rechunk(), rows

    def _note_readings(self, conversion: Conversion, source: Mapping[str, pl.Series], origins: Array) -> None:
        columns = self._columns
        for name, rows in conversion.unreadable.items():
            if len(rows):
                first = source[columns.sensor_value or name][int(rows[0])]
                self._notes.append(
                    f"{name!r} cannot be read in {len(rows):,} of the rows, and is missing there; "
                    f"the first is {first[:60]!r} in {self._files.place(origins[rows[0]])}"
                )
        if not columns.sensor_name:
            return
        names = normal_names(source[columns.sensor_name].str.strip_chars())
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
                f"the end precedes the start in {len(found):,} of the rows, first in {self._files.place(found[0])}"
            )

    def _report(self, conversion: Conversion, origins: Array) -> None:
        """A value that cannot be read stops everything. A row that only lacks one is left out."""
        for event, fault in sorted(conversion.faults.items()):
            if fault.reason != MISSING_FIELD:
                row = int(origins[event])
                value = self.source[fault.column][row]
                raise InputError(f"{self._files.place(row)}, column {fault.describe(value)}")
        if conversion.zoneless:
            self._notes.append(
                f"times name no zone and are read as {self._columns.timezone}; --timezone changes that"
            )
