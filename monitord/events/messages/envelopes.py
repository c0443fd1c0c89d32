"""A Kafka record as one JSON object that needs nothing beside it.

What is wanted of its headers, key and timestamp becomes fields, named as `[messages] fields` names them. So the
object means the same wherever it is copied or parked, and opening it a second time changes nothing.
"""

from collections.abc import Collection
from typing import Any, NamedTuple, Protocol

import msgspec
import numpy as np

from monitord.events.messages.framing import (
    KEY_SCHEMA,
    NO_REGISTRY,
    VALUE_SCHEMA,
    Headers,
    Schemas,
    frame_of,
    is_framed,
    lacks_registry,
    unframed,
)
from monitord.events.messages.rejections import MAX_MESSAGE_BYTES, NOT_OBJECT, UNDECODABLE, Undecodable
from monitord.events.values.connect import row_of
from monitord.events.values.conversion import TOO_LARGE
from monitord.events.values.flattening import TooLarge
from monitord.events.values.json_objects import JSON_ERRORS, decode_json

HEADER, RECORD = "header:", "record:"
KEY, TIMESTAMP = "record:key", "record:timestamp"
SEALED = "monitord:sealed"
NO_EVENT = b'{"monitord:no_event":true}'
"""What a delete or a tombstone is opened to."""
_ATTRIBUTE, _DEBEZIUM = "ce_", "__debezium."
_SEALED_START = b'{"%s"' % SEALED.encode()
_TELLING = _ATTRIBUTE, KEY_SCHEMA, VALUE_SCHEMA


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


class _Sealed(msgspec.Struct):
    """A record that could not be decoded, kept whole for another try."""

    why: str
    record: Record
    reason: str = UNDECODABLE


def is_outside(source: str) -> bool:
    """Whether it names something beside the value."""
    return source.startswith((HEADER, RECORD))


def has_telling_headers(record: Envelope) -> bool:
    """Whether they bear on the value's meaning, whatever fields are mapped. Debezium's only mark a tombstone."""
    telling = _TELLING if record.value and not is_framed(record.value) else (*_TELLING, _DEBEZIUM)
    return any(name.startswith(telling) for name, _ in record.headers)


def sealed(record: Envelope, reason: str, why: str) -> bytes:
    """One that would outgrow a message keeps only why it failed."""
    headers = [(name.encode(errors="replace").decode(), value) for name, value in record.headers]
    whole = Record(record.key, record.value, headers, record.timestamp)
    text = msgspec.json.encode({SEALED: _Sealed(why, whole, reason)})
    return text if len(text) <= MAX_MESSAGE_BYTES else sealed(Record(None, None), reason, why[:1000])


def unsealed(key: bytes | None, value: bytes | None) -> Record:
    """The record as it first came, if `value` is a sealed one."""
    try:
        return msgspec.json.decode(value or b"", type=dict[str, _Sealed])[SEALED].record
    except (KeyError, *JSON_ERRORS):
        return Record(key, value)


def opened(record: Envelope, outside: Collection[str], schemas: Schemas) -> bytes | None:
    """A value that is empty or broken JSON stays as it is, to be refused as usual."""
    if record.value and (record.value.startswith(_SEALED_START) or record.value == NO_EVENT):
        return record.value
    try:
        return _opened(record, outside, schemas)
    except Undecodable as error:
        return sealed(record, UNDECODABLE, str(error))
    except TooLarge as error:
        return sealed(record, TOO_LARGE, str(error))
    except JSON_ERRORS:
        return record.value


def _opened(record: Envelope, outside: Collection[str], schemas: Schemas) -> bytes | None:
    headers = dict(record.headers)
    body: Any
    if headers and (event := _structured(record, headers, schemas)):
        body = event
    elif record.value:
        body = _content(record.value, record.headers, schemas)
    elif record.value is None and any(name.startswith(_DEBEZIUM) for name in headers):
        return NO_EVENT
    elif any(HEADER + name in outside for name in headers):
        body = {}
    else:
        return NO_EVENT if record.value is None and KEY_SCHEMA in headers else record.value

    if not isinstance(body, dict):
        return sealed(record, NOT_OBJECT, "the message is not an object or a record")
    if (row := row_of(body)) is None:
        return NO_EVENT
    if outside:
        row = {source: _beside(source, record, headers, row, schemas) for source in outside} | row
    return _encoded(row)


def _structured(
    record: Envelope, headers: dict[str, bytes | None], schemas: Schemas
) -> dict[str, Any] | None:
    """A CloudEvent in binary mode is made structured, so that the two cannot disagree."""
    attributes = {
        name.removeprefix(_ATTRIBUTE): _text(value)
        for name, value in headers.items()
        if name.startswith(_ATTRIBUTE)
    }
    kind = (_text(headers.get("content-type")) or "").lower()
    if not attributes or kind.startswith("application/cloudevents"):
        return None
    return {"specversion": "1.0", **attributes, **_data(record, kind, schemas)}


def _data(record: Envelope, kind: str, schemas: Schemas) -> dict[str, Any]:
    """A binary CloudEvent's `data`, if it has any that is meant to be read."""
    if not record.value:
        return {}
    if kind and not any(map(kind.count, ("json", "avro", "proto"))):
        frame = frame_of(record.value, record.headers)
        if frame and frame.schema not in schemas:
            return {}  # other bytes that only begin like a prefix
    try:
        # Whatever the content type says: some producers call JSON `text/plain`.
        return {"data": _content(record.value, record.headers, schemas)}
    except JSON_ERRORS:
        if "json" in kind:
            raise
        return {}


def _beside(
    source: str, record: Envelope, headers: dict[str, bytes | None], body: dict[str, Any], schemas: Schemas
) -> Any:
    """The value of a source that `is_outside`."""
    if source == TIMESTAMP:
        is_set = record.timestamp is not None and record.timestamp >= 0
        return str(np.datetime64(record.timestamp, "ms")) + "Z" if is_set else None
    if source == KEY:
        return _key(record.key, record.headers, schemas) if record.key else None
    name = source.removeprefix(HEADER)
    if "specversion" in body and name.startswith(_ATTRIBUTE) and name.removeprefix(_ATTRIBUTE) in body:
        return body[name.removeprefix(_ATTRIBUTE)]
    return _text(headers.get(name))


def _key(key: bytes, headers: Headers, schemas: Schemas) -> Any:
    """A record of one field, as a table's primary key is, stands for that field."""
    if not (frame := frame_of(key, headers, KEY_SCHEMA)) or frame.schema not in schemas:
        return _text(key)
    found = schemas[frame.schema](frame.body)
    return next(iter(found.values())) if isinstance(found, dict) and len(found) == 1 else found


def _content(content: bytes, headers: Headers, schemas: Schemas) -> Any:
    if (frame := frame_of(content, headers)) and frame.schema in schemas:
        return schemas[frame.schema](frame.body)
    try:
        return decode_json(unframed(content))
    except JSON_ERRORS:
        if lacks_registry(frame):
            raise Undecodable(NO_REGISTRY) from None
        raise


def _encoded(body: dict[str, Any]) -> bytes:
    text = msgspec.json.encode(body)
    if len(text) > MAX_MESSAGE_BYTES:
        raise TooLarge(f"it has {len(text):,} bytes as JSON; the limit is {MAX_MESSAGE_BYTES:,}")
    return text


def _text(content: bytes | None) -> str | None:
    try:
        text = content.decode() if content else ""
    except UnicodeDecodeError:
        return None
    return text if text and text.isprintable() else None
