"""What Kafka Connect and Debezium wrap around a row."""

import base64
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import polars as pl

from monitord.events.values.flattening import check_depth
from monitord.events.values.logical_types import is_logical, logical_value

WRAPPER = {"schema", "payload"}
_WITHOUT_ROW = ("d", "t", "m")
"""Debezium's operations that leave no row: delete, truncate and message."""
WITH_ROW = ("c", "r", "u")
OPERATIONS = (("op",), ("payload", "op"))
"""The paths at which `row_of` looks for one."""


def row_of(record: dict[str, Any]) -> dict[str, Any] | None:
    """The fields of `payload` and `after` also go by their own names. None for a delete or a tombstone."""
    if record.keys() == WRAPPER and _is_connect_schema(schema := record["schema"]):
        if (payload := _typed(record["payload"], schema, 1)) is None:
            return None
        if type(payload) is dict:
            record = payload | record | {"payload": payload}
    if record.get("op") == "d" and "before" in record and record.get("after") is None:
        return None  # also where a transformation has dropped `source`
    if "op" in record and type(source := record.get("source")) is dict and "connector" in source:
        if record["op"] in _WITHOUT_ROW:
            return None
        if type(after := record.get("after")) is dict:
            return after | record
    return record


def meaning_at(schema: Any, path: tuple[str, ...]) -> Callable[[Any], Any] | None:
    """What `row_of` does to the value at `path` in a wrapper, if anything."""
    if not _is_connect_schema(schema):
        return None
    for key in path[1:]:
        if schema and is_logical(schema.get("name")):
            raise ValueError("the value is part of another")
        schema = schema and _fields_of(schema).get(key)
    if schema and (is_logical(schema.get("name")) or schema.get("type") == "bytes"):
        return lambda value: _typed(value, schema, 1)
    return None


def are_undescribed_decimals(texts: pl.Series) -> bool:
    """Without its schema, a decimal is bytes in base64, and its scale is lost."""
    is_base64 = texts.str.contains(r"^([\w+/]{4})*([\w+/]{4}|[\w+/]{3}=|[\w+/]{2}==)$")
    return is_base64.all() and texts.str.ends_with("=").any()


def _is_connect_schema(schema: Any) -> bool:
    return schema is None or (type(schema) is dict and "type" in schema)


def _fields_of(schema: dict[str, Any]) -> dict[str, dict[str, Any]]:
    if type(fields := schema.get("fields")) is not list:
        return {}
    return {each["field"]: each for each in fields if type(each) is dict and type(each.get("field")) is str}


def _typed(value: Any, schema: Any, depth: int) -> Any:
    """`value` with the meaning that `schema` gives it. What does not fit the schema stays as it is."""
    check_depth(depth)
    if value is None or type(schema) is not dict:
        return value
    name = schema.get("name")
    if type(value) is dict and (schemas := _fields_of(schema)):
        value = {key: _typed(each, schemas.get(key), depth + 1) for key, each in value.items()}
    elif type(value) is str and schema.get("type") == "bytes":
        with suppress(ValueError):
            value = base64.b64decode(value, validate=True)
    if not is_logical(name):
        return value
    parameters = schema.get("parameters")
    return logical_value(str(name), value, parameters.get("scale", 0) if type(parameters) is dict else 0)
