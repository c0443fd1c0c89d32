"""Confluent's wire format: how a key or a value names its schema in a registry."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple
from uuid import UUID

KEY_SCHEMA, VALUE_SCHEMA = "__key_schema_id", "__value_schema_id"
"""Headers that hold what would otherwise be the prefix."""
NO_REGISTRY = (
    "it names a schema in a registry, and is not JSON; for Avro or Protobuf, set messages.schema_registry"
)
_ID_END, _GUID_END = 5, 17

Headers = Sequence[tuple[str, bytes | None]]
SchemaId = int | UUID
Reader = Callable[[bytes], Any]
Schemas = Mapping[SchemaId, Reader]


class Frame(NamedTuple):
    schema: SchemaId
    body: bytes
    """For Protobuf, it begins with the message indexes."""


def frame_of(content: bytes | None, headers: Headers = (), header: str = VALUE_SCHEMA) -> Frame | None:
    """The header wins over a prefix."""
    if content is None:
        return None
    if headers and (named := dict(headers).get(header)) and (frame := frame_of(named)):
        return Frame(frame.schema, frame.body + content)
    if not is_framed(content):
        return None
    if content[0]:
        return Frame(UUID(bytes=content[1:_GUID_END]), content[_GUID_END:])
    return Frame(int.from_bytes(content[1:_ID_END], signed=True), content[_ID_END:])


def is_framed(content: bytes) -> bool:
    """Whether it has a prefix: 0 and an id, or 1 and a GUID."""
    return len(content) >= _ID_END and (content[0] == 0 or (content[0] == 1 and len(content) >= _GUID_END))


def unframed(content: bytes) -> bytes:
    """Drops the prefix, and a byte-order mark."""
    frame = frame_of(content)
    return (frame.body if frame else content).removeprefix(b"\xef\xbb\xbf")


def lacks_registry(frame: Frame | None) -> bool:
    """Of a value that is not JSON: whether it may be Avro or Protobuf rather than broken."""
    return frame is not None and not frame.body.startswith(b'{"')
