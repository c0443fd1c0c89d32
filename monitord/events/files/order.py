"""The order of events that have the same time."""

import numpy as np
import polars as pl

from monitord.errors import InputError
from monitord.events.batch import Batch
from monitord.events.columns.names import find, find_usual
from monitord.events.files.joining import Files
from monitord.events.values.cells import as_text
from monitord.events.values.numbers import parse_numbers
from monitord.parameters import Array

FILE, REVERSED = "file", "reversed"
_SAMPLED, _BACKWARDS, _CLEAR = 20_000, 9, 3
"""A file runs backwards if so many steps go back for each that goes on. Ties are settled by a `_CLEAR` majority."""


def ranks(
    files: Files, events: Batch, rows: Array, given: str | None, remembered: str | None
) -> tuple[Array, str | None]:
    """[event] What to sort ties by, and the column or direction that gave it, unless nothing was in doubt."""
    frame = files.table.frame
    order: str | None
    if given in (FILE, REVERSED):
        order = given
    elif given:
        if (order := find(frame.columns, given)) is None:
            raise InputError(f"there is no column {given!r}; --order takes one, or `{FILE}` or `{REVERSED}`")
        if (numbers := _numbers(frame[order])) is None:
            raise InputError(f"--order takes a column of numbers, and {order!r} holds other values")
        return numbers[rows], order
    elif "time" not in events.columns and remembered in (None, FILE, REVERSED):
        return rows, None
    else:
        own = find(frame.columns, remembered) if remembered not in (None, FILE, REVERSED) else None
        for name in [own] if own else find_usual(frame.columns, "order"):
            if (numbers := _numbers(frame[name])) is not None:
                return numbers[rows], name
        order = None
    keys, settled = rows.copy(), order
    for span in files.rows.values():
        start, stop = np.searchsorted(rows, [span.start, span.stop])
        direction = order or _direction(events[int(start) : int(stop)].head(_SAMPLED), remembered)
        if direction == REVERSED:
            keys[start:stop] = span.start + span.stop - 1 - rows[start:stop]
        settled = settled or direction
    return keys, settled


def _numbers(column: pl.Series) -> Array | None:
    numbers, problems = parse_numbers(as_text(column))
    return None if problems or not numbers.count() else numbers.to_numpy()


def _direction(events: Batch, remembered: str | None) -> str | None:
    """Sorting by date, newest first, may have turned a file's ties round or left them as they were."""
    if "time" not in events.columns or events["time"].is_sorted():
        return None
    step = pl.col("time").to_physical().diff()
    steps = events.select(step.over("case")).to_series()
    if not (steps == 0).any():
        return None
    if not (steps != 0).any():
        steps = events.select(step).to_series()
    if (steps < 0).sum() <= _BACKWARDS * (steps > 0).sum():
        return None
    if "activity" not in events.columns:
        return REVERSED
    ties = events.with_columns(next=pl.col("activity").shift(-1).over("case", "time"))
    ties = ties.filter(pl.col("activity") != pl.col("next"))
    if ties.is_empty():
        return None
    before = _precedences(events)
    votes = [
        np.sign(before.get((one, other), 0) - before.get((other, one), 0))
        for one, other in ties.select("activity", "next").iter_rows()
    ]
    for direction, vote in (FILE, 1), (REVERSED, -1):
        if votes.count(vote) > _CLEAR * votes.count(-vote):
            return direction
    if remembered in (FILE, REVERSED):
        return remembered
    case, one, other = ties.select("case", "activity", "next").row(0)
    raise InputError(
        f"the rows run newest first, and in case {case!r}, {one!r} stands above {other!r} with the same time. "
        f"Pass --order {REVERSED} if {other!r} came first, --order {FILE} if not, or --order COLUMN"
    )


def _precedences(events: Batch) -> dict[tuple[str, str], int]:
    """In how many cases the one activity first comes strictly before the other."""
    firsts = events.group_by("case", "activity").agg(pl.col("time").min())
    pairs = firsts.join(firsts, on="case").filter(pl.col("time") < pl.col("time_right"))
    counts = pairs.group_by("activity", "activity_right").len()
    return {(one, other): count for one, other, count in counts.iter_rows()}
