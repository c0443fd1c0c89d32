"""A log as the messages that a live source would have sent."""

from pathlib import Path
from typing import NamedTuple

import polars as pl

from monitord.events.column_spec import Columns
from monitord.events.columns.choice import NO_WISHES, Wishes
from monitord.events.files.log import Reading, read_files
from monitord.events.output.writers import with_text_times
from monitord.events.values.marks import beyond_doubt
from monitord.events.values.spans import own_times
from monitord.parameters import Array


class Messages(NamedTuple):
    keys: list[bytes]
    """The case of each event."""
    values: list[bytes]
    """One JSON object each, with no line end."""
    times: Array | None
    """int64 microseconds since 1970, never decreasing."""
    notes: list[str]


def encode_log(path: Path, wishes: Wishes = NO_WISHES, known: Columns | None = None) -> Messages:
    """In time order, with all the file's columns under their own names and its times in RFC 3339."""
    files = read_files([path], wishes, known)
    table, reading = files.table.frame, Reading(files, wishes, known, observed=False)
    events, columns = reading.log.events, reading.log.columns
    table = table.with_columns(**reading.source)[reading.rows]
    if "comma" in (columns.notation.decimal, known and known.notation.decimal):
        measured = [name for name in reading.source if name in (*columns.numeric, columns.sensor_value)]
        table = table.with_columns(beyond_doubt(table[name]) for name in measured)
    for role, name in (("time", columns.time), ("deadline", columns.deadline)):
        if name is not None:
            table = table.with_columns(events[role].alias(name))
    if columns.start and columns.time:
        table = table.with_columns(own_times(events, columns.start, columns.time))
    readings = (columns.sensor_value,) if columns.sensor_value else columns.sensors
    members = [_member(pl.nth(index), name in readings) for index, name in enumerate(table.columns)]
    body = pl.concat_str(pl.lit("{"), pl.concat_str(members, separator=",", ignore_nulls=True), pl.lit("}"))
    return Messages(
        keys=events["case"].cast(pl.Binary).to_list(),
        values=with_text_times(table).select(body.cast(pl.Binary)).to_series().to_list(),
        times=events["time"].to_physical().to_numpy() if columns.time is not None else None,
        notes=reading.log.notes,
    )


def _member(column: pl.Expr, keep_null: bool) -> pl.Expr:
    """`"name":value`. A null sensor is kept, so that a row with no readings is still a sample."""
    member = pl.struct(column).struct.json_encode().str.strip_prefix("{").str.strip_suffix("}")
    return member if keep_null else pl.when(column.is_not_null()).then(member)
