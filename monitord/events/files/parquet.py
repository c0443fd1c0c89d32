"""Parquet, whose columns keep their types."""

import polars as pl

from monitord.events.files.table import Request, Table


def read_parquet(content: bytes, request: Request) -> Table:
    return Table(pl.read_parquet(content))
