"""Parquet, whose columns keep their types."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import UUID

import polars as pl

from monitord.events.files import parts
from monitord.events.files.table import Request, Table

_ANY_ZONE = "POLARS_IGNORE_TIMEZONE_PARSE_ERROR"
_PARTS_AT_ONCE = 4


def read_parquet(content: bytes | Path, request: Request) -> Table:
    with _any_zone():
        rows = pl.scan_parquet(content, glob=False, hive_partitioning=False)
        frames = _slices(rows) if request.in_parts else [rows.collect()]
        return Table.of(parts.Parts((_flat(frame) for frame in frames), request.in_parts))


def _slices(rows: pl.LazyFrame) -> Iterator[pl.DataFrame]:
    """A few parts at a time, since polars decodes a whole group of rows for each slice."""
    count, step = rows.select(pl.len()).collect().item(), _PARTS_AT_ONCE * parts.ROWS
    yield rows.head(0).collect()
    for start in range(0, count, step):
        yield from rows.slice(start, step).collect().iter_slices(parts.ROWS)


def has_binary(path: Path) -> bool:
    """Only a whole column shows what its bytes are."""
    with _any_zone():
        return "Binary" in repr(pl.scan_parquet(path, glob=False).collect_schema().dtypes())


def _flat(frame: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame({name: column for each in frame for name, column in _plain(each, each.name)})


def _plain(column: pl.Series, path: str) -> Iterator[tuple[str, pl.Series]]:
    """A struct's fields go by their path, as in JSON."""
    column, dtype = column.alias(""), column.dtype  # polars takes a name such as `*` for a pattern
    if isinstance(dtype, pl.Struct):
        for field in column.struct.unnest():
            yield from _plain(field, f"{path}.{field.name}")
    elif isinstance(dtype, pl.Datetime) and dtype.time_zone:
        yield path, column.to_physical().cast(pl.Datetime(dtype.time_unit, "UTC"))
    else:
        yield path, _decoded(column) if dtype == pl.Binary else column


def _decoded(column: pl.Series) -> pl.Series:
    """Some writers do not mark text as such, and a UUID is its 16 bytes. Other bytes stay unreadable."""
    try:
        return column.cast(pl.String)
    except pl.exceptions.PolarsError:
        if not (column.bin.size() == 16).all():
            return column
        return pl.Series(values=[each and str(UUID(bytes=each)) for each in column], dtype=pl.String)


@contextmanager
def _any_zone() -> Iterator[None]:
    """Arrow allows a zone such as +05:30, which polars takes only with this setting. Times are stored in UTC."""
    before = os.environ.get(_ANY_ZONE)
    os.environ[_ANY_ZONE] = "1"
    try:
        yield
    finally:
        if before is None:
            del os.environ[_ANY_ZONE]
        else:
            os.environ[_ANY_ZONE] = before
