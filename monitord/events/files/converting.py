"""A table's rows as events, a part at a time, with what the user should be told of them all."""

from collections import Counter
from collections.abc import Iterable

import numpy as np
import polars as pl

from monitord.errors import InputError
from monitord.events.batch import Batch
from monitord.events.column_spec import Columns
from monitord.events.columns.long_form import listed
from monitord.events.files.account import Account, Tally
from monitord.events.files.joining import Files
from monitord.events.files.order import ROW
from monitord.events.files.parts import Parts
from monitord.events.threads import in_threads
from monitord.events.values.conversion import MISSING_FIELD, Conversion
from monitord.events.values.spans import split_rows
from monitord.events.values.spelling import normal_names
from monitord.parameters import Array

Source = dict[str, pl.Series]
"""Some rows of the columns that are read."""


class Converting:
    def __init__(self, files: Files, columns: Columns, sources: Iterable[Source]) -> None:
        self._files, self._columns = files, columns
        self.events = Parts([], files.table.parts.spills)
        """In the table's order, each with its `ROW`."""
        self.tally = Tally(files)
        self._height, self._zoneless = 0, False
        self._reversed, self._first_reversed = 0, ""
        self._unreadable: Counter[str] = Counter()
        self._first_unreadable: dict[str, str] = {}
        self._sensors: set[str] = set()
        self._unknown_sensors: set[str] = set()
        for part in in_threads(self._convert, sources):
            self._add(*part)

    def _convert(self, source: Source) -> tuple[Conversion, Source, Array]:
        columns, rows = self._columns, np.arange(len(next(iter(source.values()))))
        if columns.start and columns.time:
            source, rows = split_rows(source, columns.start, columns.time, columns.notation)
        return Conversion(source, len(rows), columns, marks_applied=True), source, rows

    def _add(self, conversion: Conversion, source: Source, rows: Array) -> None:
        """`rows` [event] count from the start of the part."""
        rows = rows + self._height
        self._height = int(rows.max(initial=self._height - 1)) + 1
        self._check(conversion, source, rows)
        self._zoneless |= conversion.zoneless
        if self._columns.start:
            self._count_reversed(conversion.batch, rows)
        self._count_readings(conversion, source, rows)
        events, kept = conversion.batch.hstack([pl.Series(ROW, rows)]), self.tally.add(conversion, rows)
        self.events.append(events if kept.all() else events.filter(kept))

    def account(self) -> Account:
        if not self._unknown_sensors:
            return self.tally.account("of ignored activities")
        ignored = "of ignored activities or " * bool(self._columns.ignored or self._columns.included)
        names = listed(sorted(self._unknown_sensors), 10)
        return self.tally.account(f"{ignored}of sensors that the model does not read: {names}")

    def notes(self) -> list[str]:
        columns, notes = self._columns, []
        if self._zoneless:
            notes.append(f"times name no zone and are read as {columns.timezone}; --timezone changes that")
        if self._reversed:
            notes.append(
                f"the end precedes the start in {self._reversed:,} of the rows, first in {self._first_reversed}"
            )
        notes += [
            f"{name!r} cannot be read in {self._unreadable[name]:,} of the rows, and is missing there; "
            f"the first is {self._first_unreadable[name]}"
            for name in columns.sensors
            if name in self._unreadable
        ]
        if columns.sensor_name and (absent := sorted(set(columns.sensors) - self._sensors)):
            notes.append(f"there is no reading of {listed(absent, 10)}")
        return notes

    def _check(self, conversion: Conversion, source: Source, rows: Array) -> None:
        """A value that cannot be read stops everything. A row that only lacks one is left out."""
        for event, fault in sorted(conversion.faults.items()):
            if fault.reason != MISSING_FIELD:
                value = source[fault.column][event]
                raise InputError(f"{self._files.place(rows[event])}, column {fault.describe(value)}")

    def _count_reversed(self, events: Batch, rows: Array) -> None:
        earlier = (events["time"].to_physical().diff() < 0).fill_null(False).to_numpy()
        if len(found := rows[earlier & (np.diff(rows, prepend=-1) == 0)]):
            self._reversed += len(found)
            self._first_reversed = self._first_reversed or self._files.place(found[0])

    def _count_readings(self, conversion: Conversion, source: Source, rows: Array) -> None:
        columns = self._columns
        for name, events in conversion.unreadable.items():
            if len(events):
                first = source[columns.sensor_value or name][int(events[0])]
                self._unreadable[name] += len(events)
                self._first_unreadable.setdefault(
                    name, f"{first[:60]!r} in {self._files.place(rows[events[0]])}"
                )
        if columns.sensor_name:
            names = source[columns.sensor_name].str.strip_chars()
            self._sensors.update(normal_names(names).unique())
            self._unknown_sensors.update(names.filter(conversion.unknown).unique())
