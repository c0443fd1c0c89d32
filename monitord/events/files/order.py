"""Events in order of time, and the order of those that have the same time."""

from collections.abc import Callable, Iterator

import numpy as np
import polars as pl

from monitord.errors import InputError
from monitord.events.batch import Batch, times_of
from monitord.events.columns.names import find, find_usual
from monitord.events.files import parts
from monitord.events.files.joining import Files
from monitord.events.files.parts import Parts
from monitord.events.values.cells import as_text, check_readable
from monitord.events.values.column import Column
from monitord.events.values.numbers import parse_numbers
from monitord.parameters import Array

FILE, REVERSED = "file", "reversed"
_SAMPLED, _BACKWARDS, _CLEAR = 20_000, 9, 3
"""A file runs backwards if so many steps go back for each that goes on. Ties are settled by a `_CLEAR` majority."""
ROW = "row"
"""Beside a batch's columns, each event's row of the table."""

Ranks = Callable[[Array], Array]
"""From rows of the table, what to sort their ties by."""


def ranks(
    files: Files, events: Parts, given: str | None, remembered: str | None
) -> tuple[Ranks | None, str | None]:
    """None for the file's order. Also the column or direction that settled it, unless nothing was in doubt."""
    table = files.table.parts
    names = list(table.schema)
    order: str | None
    if given in (FILE, REVERSED):
        order = given
    elif given:
        if (order := find(names, given)) is None:
            raise InputError(f"there is no column {given!r}; --order takes one, or `{FILE}` or `{REVERSED}`")
        if (numbers := _numbers(table.column(order))) is None:
            raise InputError(f"--order takes a column of numbers, and {order!r} holds other values")
        return numbers.take, order
    elif "time" not in events.schema and remembered in (None, FILE, REVERSED):
        return None, None
    else:
        own = find(names, remembered) if remembered not in (None, FILE, REVERSED) else None
        for name in [own] if own else find_usual(names, "order"):
            if (numbers := _numbers(table.column(name))) is not None:
                return numbers.take, name
        order = None
    backwards, settled = [], order
    for span in files.rows.values():
        direction = order or _direction(_first_events(events, span), remembered)
        if direction == REVERSED:
            backwards.append(span)
        settled = settled or direction

    def turned(rows: Array) -> Array:
        keys = rows.copy()
        for span in backwards:
            inside = (span.start <= rows) & (rows < span.stop)
            keys[inside] = span.start + span.stop - 1 - rows[inside]
        return keys

    return turned if backwards else None, settled


def in_order(events: Parts, ties: Ranks | None) -> Parts:
    """Only a log that is not in order of time has to be in memory whole."""
    if "time" in events.schema and not _rises(events.column("time")):
        whole = events.whole().rechunk()
        positions = np.array_split(
            _positions(whole, ties), len(whole) // parts.ROWS + 1 if events.spills else 1
        )
        return Parts((whole[some] for some in positions), events.spills)
    if ties:
        return Parts((part[_positions(part, ties)] for part in _with_whole_ties(events)), events.spills)
    return events


def _with_whole_ties(events: Parts) -> Iterator[Batch]:
    """Parts that end only where the time changes."""
    last = pl.DataFrame(schema=events.schema)
    for part in filter(len, events):
        times = times_of(last := pl.concat([last, part]))
        if count := int(times.searchsorted(times[-1])):
            yield last[:count]
            last = last[count:]
    yield last


def _rises(times: Column) -> bool:
    ends = times.map(lambda part: pl.concat([part.head(1), part.tail(1)]))
    return all(part.is_sorted() for part in times) and ends.whole().is_sorted()


def _positions(events: Batch, ties: Ranks | None) -> Array:
    keys = [ties(events[ROW].to_numpy())] if ties else []
    return np.lexsort([*keys, times_of(events)])


def _first_events(events: Parts, span: slice) -> Batch:
    found = pl.DataFrame(schema=events.schema)
    for part in events:
        start, stop = part[ROW].to_numpy().searchsorted([span.start, span.stop]).tolist()
        if len(found := pl.concat([found, part[start:stop]])) >= _SAMPLED:
            break
    return found.head(_SAMPLED)


def _numbers(column: Column) -> Array | None:
    check_readable(column.head(0).alias(column.name))
    found = []
    for numbers, problems in map(parse_numbers, column.map(as_text)):
        if problems:
            return None
        found.append(numbers)
    return pl.concat(found).to_numpy() if any(part.count() for part in found) else None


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
