"""Records that each have fields of their own as a table, in memory that is in proportion to what they hold."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from itertools import chain, islice
from typing import Any

import polars as pl

from monitord.events.columns.long_form import listed
from monitord.events.files.table import Request, Table
from monitord.events.values.json_objects import text_column

_FREE_CELLS = 1 << 22
_CELLS_PER_VALUE = 32
_RECORDS_AT_ONCE = 50_000

Cells = dict[int, str | None]
"""A column's values by row."""


def affordable(counts: Mapping[str, int], height: int, request: Request) -> tuple[list[str], list[str]]:
    """The columns to build, given how many rows have each, and a note on any that are too rare.

    Every column costs a cell in every row, so keys that are data, such as article numbers, would cost the
    square of the file.
    """
    room = (_FREE_CELLS + _CELLS_PER_VALUE * sum(counts.values())) // max(height, 1)
    if len(counts) <= room:
        return list(counts), []
    too_few = sorted(counts.values(), reverse=True)[room]
    rare = {name: None for name, count in counts.items() if count <= too_few and not request.asks_for(name)}
    note = f"{len(rare):,} rare fields are read only if a flag names them: {listed(list(rare), 3)}"
    return [name for name in counts if name not in rare], [note]


def column_of(cells: Cells, height: int) -> pl.Series:
    return pl.Series(values=list(map(cells.get, range(height))), dtype=pl.String)


def table_of(records: Iterable[dict[str, Any]], request: Request) -> Table:
    """Fields that are common become columns at once. The others wait until it is known which are affordable."""
    counts: Counter[str] = Counter()
    parts: list[tuple[dict[str, pl.Series], int]] = []
    waiting: defaultdict[str, dict[int, Any]] = defaultdict(dict)
    quoted: set[str] = set()
    rows, height = iter(records), 0

    def texts(name: str, values: list[Any]) -> pl.Series:
        if name not in quoted and str in map(type, values):
            quoted.add(name)
        return text_column(values)

    while part := list(islice(rows, _RECORDS_AT_ONCE)):
        found = {name: n for name, n in Counter(chain.from_iterable(part)).items() if request.needs(name)}
        rare = {name for name, count in found.items() if count * _CELLS_PER_VALUE < len(part)}
        for row, record in enumerate(part if rare else (), height):
            for name in rare.intersection(record):
                waiting[name][row] = record[name]
        common = {name: texts(name, [each.get(name) for each in part]) for name in found if name not in rare}
        parts.append((common, len(part)))
        counts.update(found)
        height += len(part)

    def column(name: str) -> pl.Series:
        empty = pl.Series(dtype=pl.String)
        whole = pl.concat([common[name] if name in common else empty.clear(size) for common, size in parts])
        cells = waiting.get(name)
        return whole.scatter(list(cells), texts(name, list(cells.values()))) if cells else whole

    names, notes = affordable(counts, height, request)
    frame = pl.DataFrame({name: column(name) for name in names})
    return Table(frame, notes=notes, typed=frozenset(names) - quoted)
