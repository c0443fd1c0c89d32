"""A file or a frame as events in time order."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import polars as pl

from monitord.errors import InputError
from monitord.events.batch import Batch
from monitord.events.column_spec import Columns
from monitord.events.columns.choice import NO_WISHES, Choice, Wishes, separator_for
from monitord.events.columns.long_form import check_wide, listed
from monitord.events.columns.named import named_by
from monitord.events.columns.names import Names, find, is_usual
from monitord.events.columns.usual import check_ids, looks_like_times
from monitord.events.files.account import WAY_ON, Account
from monitord.events.files.converting import Converting
from monitord.events.files.joining import Files, as_one
from monitord.events.files.measurements import Measurements, check_sentinels
from monitord.events.files.order import FILE, REVERSED, ROW, in_order, ranks
from monitord.events.files.spare import Spare
from monitord.events.files.table import Request, Table
from monitord.events.files.tables import read_table
from monitord.events.fleets import is_fleet
from monitord.events.notation import FileForm, Notation
from monitord.events.values.cells import as_text, check_readable, is_readable
from monitord.events.values.column import Column
from monitord.events.values.missing import missing_of
from monitord.events.values.repeated_hour import with_offsets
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
    paths: Sequence[Path],
    wishes: Wishes,
    known: Columns | None,
    also: Sequence[str] | None = None,
    in_parts: bool = False,
) -> Files:
    if len(set(paths)) < len(paths):
        raise InputError(f"{max(paths, key=paths.count)} is named twice, which would double its events")
    request = replace(request_for(wishes, known, also), in_parts=in_parts and len(paths) == 1)
    return as_one({str(path): read_table(path, request) for path in paths}, wishes, known)


def log_of(
    table: pl.DataFrame, wishes: Wishes = NO_WISHES, known: Columns | None = None, origin: str = "the table"
) -> Log:
    return Reading(as_one({origin: Table(table)}, wishes, known), wishes, known).log


class Reading:
    """Settles what a table leaves in doubt and makes its events, or refuses it. It works a part at a time.

    `events` are in order of time, each with its `ROW`.
    """

    def __init__(self, files: Files, wishes: Wishes, known: Columns | None, observed: bool = True) -> None:
        """`observed`: insist on an activity or sensors."""
        self._files, self._wishes, self._known = files, wishes, known
        table, parts = files.table.frame, files.table.parts
        typed = files.table.with_own_numbers
        try:
            choice = Choice(table, wishes, known, lambda name: parts.height - parts.column(name).count())
            if observed and not (choice.columns.activity or choice.columns.sensors):
                raise choice.lacking(
                    "no activity column, and no --sensors or --sensor-name were named", "activity"
                )
            choice.check_usual()
            self.columns = choice.columns.replace(file_form=wishes.file_form.over(files.table.form))
            self.notes = [*files.table.notes, *choice.notes]
            self._used = {part for parts in choice.sources.values() for part in parts}
            self._source = {name: self._column(name, parts) for name, parts in choice.sources.items()}
            self._settle_numbers([name for name, parts in choice.sources.items() if typed.issuperset(parts)])
            self._note_assumptions(table)
            self._settle_times(wishes.notation, known.notation if known else Notation())
            self._convert()
            self._settle_order()
            self._check()
        except InputError as error:
            raise type(error)(f"{files.origin}: {error}") from error
        if known is None and wishes.endless is None and is_fleet(self._whole, self.columns):
            self.columns = self.columns.replace(endless=True)
            self.notes.append(
                "every case spans nearly the whole log, so they are taken for machines that never end; "
                "--no-endless changes that"
            )

    @cached_property
    def log(self) -> Log:
        """All of it in memory."""
        table, spare = self._files.table, None
        if self._known is None:
            unused = [each for each in table.frame if each.name not in self._used and is_readable(each)]
            wanted, notation = self._wishes.chooses_attributes, self.columns.notation
            spare = Spare(pl.DataFrame(unused), self.rows, wanted, notation, table.with_own_numbers)
        return Log(self._whole.drop(ROW), self.columns, self.notes, self._account, spare)

    @property
    def rows(self) -> Array:
        """[event of `log`] Its row of the table."""
        return self._whole[ROW].to_numpy()

    @property
    def source(self) -> dict[str, pl.Series]:
        """The columns that the events were read from."""
        return self._measurements.without_marks({name: each.whole() for name, each in self._source.items()})

    @cached_property
    def _whole(self) -> Batch:
        return self.events.whole().rechunk()

    @property
    def _time_columns(self) -> list[str]:
        columns = self.columns
        return [name for name in (columns.time, columns.start, columns.deadline) if name is not None]

    def _column(self, name: str, parts: tuple[str, ...]) -> Column:
        table = self._files.table.parts
        for part in parts:
            check_readable(self._files.table.frame[part])
        first, *others = map(table.column, parts or list(table.schema)[:1])
        if not parts:
            column = first.map(lambda part: pl.Series(dtype=pl.String).clear(len(part)))
        elif others:
            column = first.map(partial(_joined, separator_for(name, self.columns)), *others)
        elif name in self._time_columns and first.dtype in (pl.Datetime, pl.Date):
            column = first
        else:
            column = first.map(as_text)
        return column.named(name)

    def _settle_numbers(self, typed: list[str]) -> None:
        if missing := missing_of(self.columns.notation.missing):
            self._source = {name: each.map(missing.without_words) for name, each in self._source.items()}
        found = Measurements(self._source, self.columns, typed, self._wishes.decimal, self._known is None)
        self._measurements, self.columns = found, found.columns
        self.notes += found.notes

    def _note_assumptions(self, table: pl.DataFrame) -> None:
        if self.columns.case is None:
            self.notes.append("there is no case column, so all rows are one stream; --case names one")
        if self.columns.time is None:
            unused = (column for column in table if column.name not in self._source)
            if (
                name := next((column.name for column in unused if looks_like_times(column)), None)
            ) is not None:
                self.notes.append(
                    f"rows are taken in file order, but {name!r} looks like times; --time uses it"
                )

    def _settle_times(self, given: Notation, remembered: Notation) -> None:
        columns, source = self.columns, self._source
        texts = [source[name] for name in self._time_columns if source[name].dtype == pl.String]
        settled, notes = settle_notation(texts, given, remembered)
        notation = columns.notation.replace(
            day_first=settled.day_first,
            time_unit=settled.time_unit,
            time_format=settled.time_format,
            decimal=columns.notation.decimal or settled.decimal,
        )
        self.columns, self.notes = columns.replace(notation=notation), self.notes + notes
        keys = [source[name] for name in (columns.case, columns.sensor_name) if name]
        for name in self._time_columns:
            source[name] = with_offsets(source[name], columns.timezone, notation, keys)

    def _convert(self) -> None:
        sources = (
            dict(zip(self._source, parts, strict=True)) for parts in zip(*self._source.values(), strict=True)
        )
        converting = Converting(self._files, self.columns, map(self._measurements.without_marks, sources))
        self.events, self._account = converting.events, converting.account()
        self.notes += converting.notes()
        self.notes += [str(self._account)] if self._account.left_out else []
        if not self._account.events:
            raise InputError("; ".join(["there are no events", *self.notes]))
        if not self._wishes.allow_loss:
            converting.tally.check(self._account, self.events)

    def _settle_order(self) -> None:
        remembered = self._known.file_form.order if self._known else None
        ties, order = ranks(self._files, self.events, self._wishes.order, remembered)
        self.events = in_order(self.events, ties)
        self.columns = self.columns.replace(file_form=self.columns.file_form.replace(order=order))
        if order not in (None, FILE, self._wishes.order):
            by = "last first, as the rows run newest first" if order == REVERSED else f"in order of {order!r}"
            self.notes.append(f"events with the same time are taken {by}; --order changes that")

    def _check(self) -> None:
        columns, wishes = self.columns, self._wishes
        if not (self._known or wishes.sensor_name or columns.sensor_name or columns.activity):
            check_wide(self._whole, columns)
        readings = [self._source[name] for name in columns.sensors if name in self._source]
        for file, rows in self._files.rows.items() if readings and len(self._files.rows) > 1 else ():
            if not (wishes.allow_loss or any(each.whole()[rows].count() for each in readings)):
                raise InputError(
                    f"{file} has no reading of {listed(list(columns.sensors), 10)}; leave it out"
                )
        for end in columns.ends if wishes.end else ():
            if not columns.activity or not any(end in part for part in self.events.column("activity")):
                raise InputError(f"--end names {end!r}, but no event has that activity")
        for name in () if wishes.allow_loss else filter(None, (columns.case, columns.event_id)):
            for ids in self._source[name]:
                check_ids(name, as_text(ids), WAY_ON)
        self.notes += check_sentinels(self.events, columns, trained=self._known is not None)


def _joined(separator: str, *parts: pl.Series) -> pl.Series:
    return pl.select(pl.concat_str(map(as_text, parts), separator=separator)).to_series()
