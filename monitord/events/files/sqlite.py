"""OCEL 2.0 in SQLite: a table for each type of event and of object, and tables that list and relate them."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from typing import Any

from monitord.errors import InputError
from monitord.events.files.objects import Event, Object, Value, flatten
from monitord.events.files.table import Request, Table

Row = dict[str, Any]


def read_sqlite(content: bytes, request: Request) -> Table:
    with closing(sqlite3.connect(":memory:")) as database:
        # SQLite's documented way to open a database in WAL mode from memory is to set these two bytes.
        database.deserialize(content[:18] + b"\1\1" + content[20:])
        try:
            events, objects = _events(database), _objects(database)
        except KeyError as error:
            raise InputError(
                f"this OCEL log lacks the column {error}, which the standard requires"
            ) from error
    return flatten(events, objects, request)


def _events(database: sqlite3.Connection) -> list[Event]:
    details = {row["ocel_id"]: row for row in _rows_of_all_types(database, "event")}
    related = defaultdict(list)
    for row in _rows(database, "event_object"):
        related[str(row["ocel_event_id"])].append(str(row["ocel_object_id"]))
    events = []
    for row in _rows(database, "event"):
        key, activity = str(row["ocel_id"]), row["ocel_type"]
        own = details.get(key, {"ocel_time": None})
        attributes = {"id": key, "type": activity} | _attributes(own)
        events.append(Event(activity, own["ocel_time"], attributes, related[key]))
    return events


def _objects(database: sqlite3.Connection) -> dict[Any, Object]:
    """A row that names a changed field sets only that one. Any other sets all that it has."""
    values = defaultdict(list)
    for row in _rows_of_all_types(database, "object"):
        changed = row.get("ocel_changed_field")
        for name, value in _attributes(row).items():
            if name == changed or (value is not None and changed not in row):
                values[row["ocel_id"]].append(Value(name, value, row.get("ocel_time")))
    types = {str(row["ocel_id"]): str(row["ocel_type"]) for row in _rows(database, "object")}
    return {key: Object(kind, values[key]) for key, kind in types.items()}


def _attributes(row: Row) -> Row:
    return {name: value for name, value in row.items() if not name.startswith("ocel_")}


def _rows_of_all_types(database: sqlite3.Connection, part: str) -> Iterator[Row]:
    for kind in _rows(database, f"{part}_map_type"):
        for row in _rows(database, f"{part}_{kind['ocel_type_map']}"):
            yield row | {"ocel_id": str(row["ocel_id"])}


def _rows(database: sqlite3.Connection, table: str) -> Iterator[Row]:
    """Only stored tables are read, since a view could compute without end."""
    stored = "SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = ? COLLATE NOCASE"
    if not database.execute(stored, [table]).fetchone():
        raise InputError(
            f"this SQLite database has no table {table!r}, so it is no OCEL 2.0 log; export its events as CSV"
        )
    cursor = database.execute('SELECT * FROM "{}"'.format(table.replace('"', '""')))
    names = [column[0] for column in cursor.description]
    return (dict(zip(names, row, strict=True)) for row in cursor)
