"""An Avro value as plain objects, in time and memory that its length bounds.

fastavro has no limit on depth or on items that take no bytes, so a few bytes can crash or hang it. It also refuses a
whole record for one odd value or default. The tests hold this reader to what fastavro writes and reads.
"""

import json
import struct
from collections.abc import Callable, Sequence
from typing import Any

from monitord.events.messages.binary import Input
from monitord.events.messages.rejections import Undecodable
from monitord.events.values.flattening import FIELD_SIZE
from monitord.events.values.logical_types import NOT_TEXT, is_logical, logical_value

_Read = Callable[[Input], Any]


def _bytes(source: Input) -> bytes:
    return source.take(source.number())


def _text(source: Input) -> Any:
    try:
        return source.take(source.number()).decode()
    except UnicodeDecodeError:
        return NOT_TEXT


_PRIMITIVES: dict[str, _Read] = {
    "null": lambda source: None,
    "boolean": lambda source: source.take(1) != b"\0",
    "int": Input.number,
    "long": Input.number,
    "float": lambda source: struct.unpack("<f", source.take(4))[0],
    "double": lambda source: struct.unpack("<d", source.take(8))[0],
    "bytes": _bytes,
    "string": _text,
}


class AvroReader:
    def __init__(self, texts: Sequence[str]) -> None:
        """The schema comes last, and each text after those whose types it uses."""
        self._named: dict[str, _Read] = {}
        for text in texts:
            self._read = self._compile(json.loads(text), "")

    def __call__(self, content: bytes) -> Any:
        source = Input(content)
        found = self._read(source)
        if source.rest():
            raise Undecodable("bytes are left over")
        return found

    def _compile(self, schema: Any, namespace: str) -> _Read:
        if isinstance(schema, str):
            return _PRIMITIVES.get(schema) or self._reference(schema, namespace)
        if isinstance(schema, list):
            branches = [self._compile(each, namespace) for each in schema]
            return lambda source: source.choice(branches)(source)
        if schema["type"] not in ("record", "error", "enum", "fixed"):
            return _with_meaning(self._unnamed(schema, namespace), schema)
        name = _full_name(schema["name"], schema.get("namespace", namespace))
        self._named[name] = lambda source: read(source)  # for a record that holds itself
        read = self._named[name] = _with_meaning(self._definition(schema, name.rpartition(".")[0]), schema)
        return read

    def _reference(self, name: str, namespace: str) -> _Read:
        if found := self._named.get(_full_name(name, namespace)) or self._named.get(name):
            return found
        raise ValueError(f"the type {name!r} is not defined")

    def _unnamed(self, schema: dict[str, Any], namespace: str) -> _Read:
        if schema["type"] == "array":
            item = self._compile(schema["items"], namespace)
            # No model reads an array, and as JSON its items could outgrow a message.
            return lambda source: _items(source, item)[:0]
        if schema["type"] == "map":
            value = self._compile(schema["values"], namespace)
            return lambda source: dict(
                _items(source, lambda _: (_bytes(source).decode(errors="replace"), value(source)))
            )
        return self._compile(schema["type"], namespace)

    def _definition(self, schema: dict[str, Any], namespace: str) -> _Read:
        if schema["type"] == "fixed":
            size = int(schema["size"])
            return lambda source: source.take(size)
        if schema["type"] == "enum":
            return _enum(list(map(str, schema["symbols"])))
        return _record(
            [(str(each["name"]), self._compile(each["type"], namespace)) for each in schema["fields"]]
        )


def _full_name(name: str, namespace: str | None) -> str:
    return name if "." in name or not namespace else f"{namespace}.{name}"


def _items(source: Input, read: _Read) -> list[Any]:
    source.enter(0)
    items = []
    while count := source.number():
        if count < 0:
            source.number()  # the block's size in bytes
        source.spend(abs(count) * FIELD_SIZE)
        items += [read(source) for _ in range(abs(count))]
    source.leave()
    return items


def _enum(symbols: list[str]) -> _Read:
    def read(source: Input) -> str:
        symbol: str = source.choice(symbols)
        source.spend(len(symbol))
        return symbol

    return read


def _record(fields: list[tuple[str, _Read]]) -> _Read:
    size = sum(len(name) + FIELD_SIZE for name, _ in fields)

    def read(source: Input) -> dict[str, Any]:
        source.enter(size)
        record = {name: read_field(source) for name, read_field in fields}
        source.leave()
        return record

    return read


def _with_meaning(read: _Read, schema: dict[str, Any]) -> _Read:
    """Kafka Connect's converter keeps the names of Debezium's types in `connect.name`."""
    kind = next(filter(is_logical, (schema.get("logicalType"), schema.get("connect.name"))), None)
    if kind is None:
        return read
    scale = schema.get("scale", schema.get("connect.parameters", {}).get("scale", 0))
    return lambda source: logical_value(kind, read(source), scale)
