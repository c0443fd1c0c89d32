"""A table's typed columns as the text that a CSV file would hold."""

import polars as pl

from monitord.errors import InputError


def is_readable(column: pl.Series) -> bool:
    return not (column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary, pl.Duration))


def check_readable(column: pl.Series) -> None:
    if not is_readable(column):
        raise InputError(f"column {column.name!r} holds {column.dtype}; convert it to text or numbers")


def as_text(column: pl.Series) -> pl.Series:
    check_readable(column)
    column = column.alias("")  # polars takes a name such as `*` for a pattern
    return (column.fill_nan(None) if column.dtype.is_float() else column).cast(pl.String)
