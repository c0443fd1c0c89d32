"""A log that is one JSON object around a list, of events or of cases with their `events`."""

from typing import Any

import msgspec

from monitord.events.columns.names import find_usual
from monitord.events.files.table import Request, Table
from monitord.events.values.json_objects import JSON_ERRORS, OBJECT, decode_json, read_json


def read_document(text: bytes, request: Request) -> Table:
    return Table(read_json(unwrapped(text)))


def unwrapped(text: bytes) -> bytes:
    """The array of events in such a document. Any other JSON, a single event too, stays as it is."""
    try:
        document = decode_json(text, OBJECT)
    except JSON_ERRORS:
        return text
    records: list[dict[str, Any]] = max(filter(_lists_objects, document.values()), key=len, default=[])
    if len(records) < 2 or find_usual(document, "case") or find_usual(document, "activity"):
        return text
    return msgspec.json.encode([event for record in records for event in _events_of(record)])


def _lists_objects(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(each, dict) for each in value)


def _events_of(record: dict[str, Any]) -> list[dict[str, Any]]:
    if not _lists_objects(record.get("events")):
        return [record]
    of_case = {f"case:{name}": value for name, value in record.items() if name != "events"}
    return [of_case | event for event in record["events"]]
