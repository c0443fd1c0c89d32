"""OCEL, the format of object-centric logs, in JSON, in XML and as a flat table. https://www.ocel-standard.org"""

import ast
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any
from xml.etree.ElementTree import Element

from monitord.errors import InputError
from monitord.events.files.objects import CASE, Event, Object, Value, choose_type, flatten
from monitord.events.files.table import Request, Table
from monitord.events.notation import FileForm
from monitord.events.values.json_objects import text_of

_TYPE_COLUMN = "ocel:type:"


def is_ocel(document: dict[str, Any]) -> bool:
    return "ocel:events" in document or {"events", "objects", "objectTypes"} <= document.keys()


def read_ocel(document: dict[str, Any], request: Request) -> Table:
    with _following_the_standard():
        events, objects = _version_1(document) if "ocel:events" in document else _version_2(document)
    return flatten(events, objects, request)


def _version_1(document: dict[str, Any]) -> tuple[list[Event], dict[Any, Object]]:
    events = [
        Event(
            each["ocel:activity"],
            each["ocel:timestamp"],
            {"id": key} | (each.get("ocel:vmap") or {}),
            [text_of(related) for related in each.get("ocel:omap") or ()],
        )
        for key, each in document["ocel:events"].items()
    ]
    objects = {
        key: Object(str(each["ocel:type"]), [Value(*pair) for pair in (each.get("ocel:ovmap") or {}).items()])
        for key, each in document["ocel:objects"].items()
    }
    return events, objects


def _version_2(document: dict[str, Any]) -> tuple[list[Event], dict[Any, Object]]:
    def values(of: dict[str, Any]) -> list[Value]:
        return [
            Value(each["name"], each.get("value"), each.get("time")) for each in of.get("attributes") or ()
        ]

    events = [
        Event(
            each["type"],
            each["time"],
            {"id": each["id"], "type": each["type"]} | {name: value for name, value, _ in values(each)},
            [text_of(related["objectId"]) for related in each.get("relationships") or ()],
        )
        for each in document["events"]
    ]
    return events, {
        text_of(each["id"]): Object(str(each["type"]), values(each)) for each in document["objects"]
    }


def read_ocel_xml(log: Element, request: Request) -> Table:
    """Version 2.0, whose XML has the shape of its JSON."""

    def as_json(element: Element) -> dict[str, Any]:
        attributes = element.iterfind("{*}attributes/{*}attribute")
        return element.attrib | {
            "attributes": [{"value": each.text} | each.attrib for each in attributes],
            "relationships": [
                {"objectId": each.attrib["object-id"]} for each in element.iterfind("{*}objects/*")
            ],
        }

    if log.find("{*}object-types") is None:
        raise InputError("this seems to be OCEL 1.0 in XML; export it as JSON, or as OCEL 2.0")
    with _following_the_standard():
        document = {
            part: list(map(as_json, log.iterfind(f"{{*}}{part}/*"))) for part in ("events", "objects")
        }
    table = read_ocel(document, request)
    return replace(table, typed=frozenset(table.frame.columns))  # XML Schema's numbers have a point


def with_ocel_columns(request: Request) -> Request:
    """Any table may turn out to be flat OCEL."""
    return replace(request, needs=lambda name: name.startswith("ocel:") or request.needs(name))


def is_flat_ocel(table: Table) -> bool:
    names = table.frame.columns
    return {"ocel:activity", "ocel:timestamp"} <= {*names} and any(
        each.startswith(_TYPE_COLUMN) for each in names
    )


def read_flat_ocel(table: Table, request: Request) -> Table:
    """A row an event, with a column of lists for each type. The cases' column then holds one object a row."""
    frame = table.frame
    lists = {
        column.name.removeprefix(_TYPE_COLUMN): list(map(_listed_objects, column.to_list()))
        for column in frame
        if column.name.startswith(_TYPE_COLUMN)
    }
    counts = {
        kind: len({key for cell in cells for key in cell}) for kind, cells in lists.items() if any(cells)
    }
    named = {kind: count for kind, count in counts.items() if request.names(_TYPE_COLUMN + kind)}
    kind = choose_type(named if named and not request.given.object_type else counts, request)
    rows = frame.drop([_TYPE_COLUMN + each for each in lists]).iter_rows(named=True)
    events = [
        Event(row["ocel:activity"], row["ocel:timestamp"], row, keys)
        for row, keys in zip(rows, lists[kind], strict=True)
    ]
    objects = {key: Object(kind) for event in events for key in event.objects}
    whole = replace(request, given=FileForm(), needs=lambda name: name == CASE or request.needs(name))
    flat = flatten(events, objects, whole)
    return Table(
        flat.frame.with_columns(flat.frame[CASE].alias(_TYPE_COLUMN + kind)),
        table.left_out + flat.left_out,
        table.notes + flat.notes,
        flat.form.over(table.form),
        flat.typed | table.typed,
    )


def _listed_objects(cell: Any) -> list[str]:
    """Lists are written as Python writes them, and a single object may stand alone."""
    if type(cell) is str and cell.lstrip().startswith("["):
        try:
            cell = ast.literal_eval(cell.strip())
        except (ValueError, SyntaxError) as error:
            raise InputError(f"{cell[:60]!r} is no list of objects, such as ['a', 'b']") from error
    return [str(each) for each in (cell if type(cell) is list else [cell]) if each not in (None, "")]


@contextmanager
def _following_the_standard() -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise InputError(f"part of this OCEL log lacks {error}, which the standard requires") from error
    except (TypeError, AttributeError) as error:
        raise InputError(f"this OCEL log does not have the standard's shape ({error})") from error
