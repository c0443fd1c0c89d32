"""SQLite databases."""

from monitord.errors import InputError
from monitord.events.files.table import Request, Table


def read_sqlite(content: bytes, request: Request) -> Table:
    raise InputError("this is an SQLite database; export its table of events as CSV")
