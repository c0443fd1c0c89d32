"""What Kafka Connect and Debezium wrap around a row."""

import base64
from contextlib import suppress
from typing import Any

import polars as pl

from monitord.events.values.flattening import check_depth
from monitord.events.values.logical_types import is_logical, logical_value

_WRAPPER = {"schema", "payload"}
_WITHOUT_ROW = ("d", "t", "m")
"""Debezium's operations that leave no row: delete, truncate and message."""


def row_of(record: dict[str, Any]) -> dict[str, Any] | None:
    """The fields of `payload` and `after` also go by their own names. None for a delete or a tombstone."""
    if record.keys() == _WRAPPER and _is_connect_schema(schema := record["schema"]):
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


def are_undescribed_decimals(texts: pl.Series) -> bool:
    """Without its schema, a decimal is bytes in base64, and its scale is lost."""
    is_base64 = texts.str.contains(r"^([\w+/]{4})*([\w+/]{4}|[\w+/]{3}=|[\w+/]{2}==)$")
    return is_base64.all() and texts.str.ends_with("=").any()


def _is_connect_schema(schema: Any) -> bool:
    return schema is None or (type(schema) is dict and "type" in schema)


def _typed(value: Any, schema: Any, depth: int) -> Any:
    """`value` with the meaning that `schema` gives it. What does not fit the schema stays as it is."""
    check_depth(depth)
    if value is None or type(schema) is not dict:
        return value
    name, fields = schema.get("name"), schema.get("fields")
    if type(value) is dict and type(fields) is list:
        schemas = {
            each["field"]: each for each in fields if type(each) is dict and type(each.get("field")) is str
        }
        value = {key: _typed(each, schemas.get(key), depth + 1) for key, each in value.items()}
    elif type(value) is str and schema.get("type") == "bytes":
        with suppress(ValueError):
            value = base64.b64decode(value, validate=True)
    if not is_logical(name):
        return value
    parameters = schema.get("parameters")
    return logical_value(str(name), value, parameters.get("scale", 0) if type(parameters) is dict else 0)
