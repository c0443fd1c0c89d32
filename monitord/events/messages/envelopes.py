"""A Kafka record as one flat JSON object that needs nothing beside it.

What is wanted of its headers, key and timestamp becomes fields, named as `[messages] fields` names them. So the
object means the same wherever it is copied or parked, and opening it a second time changes nothing.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import msgspec
import numpy as np

from monitord.events.values.json_objects import JSON_ERRORS, decode_json, flattened

HEADER, RECORD = "header:", "record:"
KEY, TIMESTAMP = "record:key", "record:timestamp"
SEALED = "monitord:sealed"
NO_REGISTRY = "it has Schema Registry's prefix, and no JSON after it; for Avro, set messages.schema_registry"
_ATTRIBUTE = "ce_"
_PREFIX_BYTES = 5
_SEALED_START = b'{"%s"' % SEALED.encode()

Headers = Sequence[tuple[str, bytes | None]]
Schemas = Mapping[int, Callable[[bytes], Any]]
"""By id, what reads the bytes after the prefix."""


class Envelope(Protocol):
    @property
    def key(self) -> bytes | None: ...
    @property
    def value(self) -> bytes | None: ...
    @property
    def headers(self) -> Headers: ...
    @property
    def timestamp(self) -> int | None: ...


class Record(NamedTuple):
    key: bytes | None
    value: bytes | None
    headers: Headers = ()
    timestamp: int | None = None


class Undecodable(Exception):
    pass


class _Sealed(msgspec.Struct):
    """A record that could not be decoded, kept whole for another try."""

    why: str
    record: Record


def is_outside(source: str) -> bool:
    """Whether it names something beside the value."""
    return source.startswith((HEADER, RECORD))


def schema_id(content: bytes | None) -> int | None:
    if content and content[0] == 0 and len(content) >= _PREFIX_BYTES:
        return int.from_bytes(content[1:_PREFIX_BYTES], signed=True)
    return None


def unframed(content: bytes) -> bytes:
    """Drops Schema Registry's zero byte and schema id, and a byte-order mark."""
    return (content[_PREFIX_BYTES:] if content.startswith(b"\0") else content).removeprefix(b"\xef\xbb\xbf")


def has_attributes(headers: Headers) -> bool:
    return any(name.startswith(_ATTRIBUTE) for name, _ in headers)


def unsealed(key: bytes | None, value: bytes | None) -> Record:
    """The record as it first came, if `value` is a sealed one."""
    try:
        return msgspec.json.decode(value or b"", type=dict[str, _Sealed])[SEALED].record
    except (KeyError, *JSON_ERRORS):
        return Record(key, value)


def opened(record: Envelope, outside: Collection[str], schemas: Schemas) -> bytes | None:
    """A value that is no JSON object stays as it is, to be refused as usual."""
    if record.value and record.value.startswith(_SEALED_START):
        return record.value
    try:
        fields = _fields(record, outside, schemas)
        return record.value if fields is None else msgspec.json.encode(fields)
    except Undecodable as error:
        whole = Record(record.key, record.value, record.headers, record.timestamp)
        return msgspec.json.encode({SEALED: _Sealed(str(error), whole)})
    except JSON_ERRORS:
        return record.value


def _fields(record: Envelope, outside: Collection[str], schemas: Schemas) -> dict[str, Any] | None:
    headers = {name: _text(value) for name, value in record.headers}
    kind = (headers.get("content-type") or "json").lower()
    body: Any
    if has_attributes(record.headers) and not kind.startswith("application/cloudevents"):
        # Binary mode is made structured, so that the two cannot disagree.
        body = {"specversion": "1.0"} | {
            name.removeprefix(_ATTRIBUTE): text
            for name, text in headers.items()
            if name.startswith(_ATTRIBUTE)
        }
        if record.value and (
            "json" in kind or schema_id(record.value) is not None or _is_object(record.value)
        ):
            body["data"] = _content(record.value, schemas)
        elif record.value:
            body["data_base64"] = record.value
    elif record.value:
        body = _content(record.value, schemas)
    else:
        body = {} if any(HEADER + name in outside for name in headers) else None
    if not isinstance(body, dict):
        return None

    beside: dict[str, Any] = {HEADER + name: text for name, text in headers.items()}
    if "specversion" in body:
        beside |= {HEADER + _ATTRIBUTE + name: value for name, value in body.items()}
    if record.timestamp is not None and record.timestamp >= 0:
        beside[TIMESTAMP] = f"{np.datetime64(record.timestamp, 'ms')}Z"
    if record.key and KEY in outside:
        framed = schema_id(record.key) in schemas
        beside[KEY] = _content(record.key, schemas) if framed else _text(record.key)
    flat = {name: value for name, value in flattened(body).items() if type(value) is not dict}
    flat.pop("specversion", None)  # it would send the object down the decoder's slow path
    return {source: beside.get(source) for source in outside} | flat


def _content(content: bytes, schemas: Schemas) -> Any:
    if (number := schema_id(content)) is not None and number in schemas:
        return schemas[number](content[_PREFIX_BYTES:])
    try:
        return decode_json(unframed(content))
    except JSON_ERRORS:
        if lacks_registry(content):
            raise Undecodable(NO_REGISTRY) from None
        raise


def lacks_registry(content: bytes) -> bool:
    """Of a value that is not JSON: whether it may be Avro rather than broken."""
    return schema_id(content) is not None and not unframed(content).startswith(b'{"')


def _is_object(content: bytes) -> bool:
    """Some producers call JSON `text/plain`."""
    return content.startswith(b'{"')


def _text(content: bytes | None) -> str | None:
    try:
        text = (content or b"").decode()
    except UnicodeDecodeError:
        return None
    return text if text and text.isprintable() else None
