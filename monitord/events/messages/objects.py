"""One message of any shape as a flat object. This is the slow path, which a plain message never takes."""

from typing import Any

from monitord.events.messages.envelopes import NO_EVENT, SEALED
from monitord.events.messages.framing import NO_REGISTRY, frame_of, lacks_registry, unframed
from monitord.events.messages.rejections import (
    EMPTY,
    MAX_MESSAGE_BYTES,
    NOT_JSON,
    NOT_OBJECT,
    REASONS,
    UNDECODABLE,
    Refused,
)
from monitord.events.values.connect import row_of
from monitord.events.values.conversion import BAD_VALUE, TOO_LARGE
from monitord.events.values.flattening import TooLarge, flattened
from monitord.events.values.json_objects import JSON_ERRORS, decode_json


def object_of(value: bytes | None, key: bytes | None) -> dict[str, Any] | None:
    """None for a delete or a tombstone, which is neither an event nor a fault."""
    if value == NO_EVENT or (value is None and key and _is_primary_key(key)):
        return None
    return flat_row(_parsed(value))


def flat_row(message: dict[str, Any]) -> dict[str, Any] | None:
    try:
        row = row_of(message)
        body = row and flattened(row)
    except TooLarge as error:
        raise Refused(TOO_LARGE, str(error)) from error
    if body and (why := body.get(f"{SEALED}.why")):
        reason = body.get(f"{SEALED}.reason")
        raise Refused(reason if reason in REASONS else UNDECODABLE, f"{why!s:.1000}")
    return body


def case_of(key: bytes) -> str:
    try:
        text = key.decode()
    except UnicodeDecodeError:
        text = "\0"
    if not text.isprintable():
        raise Refused(BAD_VALUE, "the body names no case, and the key is not plain text in UTF-8")
    return text


def _is_primary_key(key: bytes) -> bool:
    """A change log's key is a struct, which Kafka Connect writes as JSON, with a schema id, or as a string."""
    return key.startswith((b'{"', b"Struct{")) or bool((frame := frame_of(key)) and frame.schema)


def _parsed(value: bytes | None) -> dict[str, Any]:
    if not value or value.isspace():
        raise Refused(EMPTY, "the message has no value")
    if len(value) > MAX_MESSAGE_BYTES:
        raise Refused(TOO_LARGE, f"the message has {len(value):,} bytes; the limit is {MAX_MESSAGE_BYTES:,}")
    try:
        body = decode_json(unframed(value))
    except JSON_ERRORS as error:
        if lacks_registry(frame_of(value)):
            raise Refused(UNDECODABLE, NO_REGISTRY) from error
        raise Refused(NOT_JSON, f"the message is not JSON in UTF-8: {error}") from error
    if not isinstance(body, dict):
        raise Refused(NOT_OBJECT, "the message is JSON, but not an object")
    return body
