"""Several files as one table. Each has its columns found by itself."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import reduce
from itertools import accumulate, pairwise

import polars as pl

from monitord.events.column_spec import Columns
from monitord.events.columns.choice import Wishes
from monitord.events.columns.names import USUAL, find, find_parts
from monitord.events.columns.usual import usual_in
from monitord.events.files.table import Table
from monitord.events.notation import FileForm
from monitord.events.values.cells import as_text
from monitord.events.values.marks import beyond_doubt

_ROLES = ("case", "activity", "lifecycle", "time", "start", "sensor_name", "sensor_value")


@dataclass(frozen=True)
class Files:
    table: Table
    rows: dict[str, slice]
    """By file, its rows of the table."""

    @property
    def origin(self) -> str:
        return " and ".join(self.rows)

    def place(self, row: int) -> str:
        name, rows = next(each for each in self.rows.items() if row < each[1].stop)
        return f"row {row - rows.start + 1}" + f" of {name}" * (len(self.rows) > 1)


def as_one(tables: Mapping[str, Table], wishes: Wishes, known: Columns | None) -> Files:
    bounds = pairwise(accumulate((each.parts.height for each in tables.values()), initial=0))
    rows = {name: slice(*pair) for name, pair in zip(tables, bounds, strict=True)}
    first, *others = tables.values()
    if not others:
        return Files(first, rows)
    typed = frozenset.intersection(*(each.with_own_numbers for each in tables.values()))
    frames = [
        _numbers_beyond_doubt(frame, table.with_own_numbers - typed)
        for frame, table in zip(_with_own_cases(tables), tables.values(), strict=True)
    ]
    frames = [_spelt_like(frame, first.frame.columns) for frame in frames]
    for role in _ROLES:
        named = [_first(getattr(each, role, None)) for each in (wishes, known)]
        frames = _aligned(frames, role, [name for name in named if name])
    whole = replace(
        first,
        frame=pl.concat(frames, how="diagonal_relaxed", rechunk=False),
        left_out=sum((each.left_out for each in tables.values()), Counter()),
        notes=[f"{name}: {note}" for name, each in tables.items() for note in each.notes],
        form=reduce(FileForm.over, (each.form for each in tables.values())),
        typed=typed,
    )
    return Files(whole, rows)


def _first(named: str | tuple[str, ...] | None) -> str | None:
    return next(iter(named), None) if isinstance(named, tuple) else named


def _with_own_cases(tables: Mapping[str, Table]) -> list[pl.DataFrame]:
    """Whole cases of two files are not the same for having the same id, which then gains its file's name."""
    ids = {
        name: each.frame[each.whole_cases]
        for name, each in tables.items()
        if each.whole_cases and each.whole_cases in each.frame.columns
    }
    frames = {name: each.frame for name, each in tables.items()}
    if len(ids) > 1:
        every = pl.concat(each.unique() for each in ids.values())
        shared = every.filter(every.is_duplicated()).implode()
        for name, each in ids.items():
            frames[name] = frames[name].with_columns(
                (each + f" of {name}").zip_with(each.is_in(shared), each)
            )
    return list(frames.values())


def _numbers_beyond_doubt(frame: pl.DataFrame, names: frozenset[str]) -> pl.DataFrame:
    """For a file's own numbers that join the text of another, to which a decimal mark applies."""
    columns = (
        each for each in frame if each.name in names and (each.dtype.is_float() or each.dtype == pl.String)
    )
    return frame.with_columns(beyond_doubt(as_text(each)).alias(each.name) for each in columns)


def _spelt_like(frame: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    spellings = {found: name for name in frame.columns if (found := find(names, name))}
    return frame.rename({name: found for found, name in spellings.items() if found not in frame.columns})


def _aligned(frames: list[pl.DataFrame], role: str, named: list[str]) -> list[pl.DataFrame]:
    """With one name for the column that plays this part: the one that `Choice` will look for first."""
    found = [_parts(frame, role, named) for frame in frames]
    names = ["+".join(parts) for parts in found if parts]
    if len(set(names)) < 2:
        return frames
    name = find(names, *named, *USUAL[role]) or (named or USUAL[role])[0]
    separator = " " if role in ("time", "start") else "+"
    return [
        _merged(frame, parts, name, separator) if parts else frame
        for frame, parts in zip(frames, found, strict=True)
    ]


def _parts(frame: pl.DataFrame, role: str, named: list[str]) -> tuple[str, ...]:
    for name in named:
        if parts := find_parts(frame.columns, name):
            return parts
    return usual_in(frame, role)


def _merged(frame: pl.DataFrame, parts: tuple[str, ...], name: str, separator: str) -> pl.DataFrame:
    column = frame[parts[0]]
    if len(parts) > 1:
        column = pl.select(
            pl.concat_str([as_text(frame[part]) for part in parts], separator=separator)
        ).to_series()
    return pl.DataFrame([column.alias(name), *(each for each in frame if each.name not in (name, *parts))])
