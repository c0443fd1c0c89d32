"""Parquet, whose columns keep their types."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from uuid import UUID

import polars as pl

from monitord.events.files.table import Request, Table

_ANY_ZONE = "POLARS_IGNORE_TIMEZONE_PARSE_ERROR"


def read_parquet(content: bytes, request: Request) -> Table:
    with _any_zone():
        frame = pl.read_parquet(content)
        columns = {name: column for each in frame for name, column in _plain(each, each.name)}
    return Table(pl.DataFrame(columns))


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
