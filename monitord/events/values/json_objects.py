"""JSON objects as columns of text, for files and messages alike."""

import io
import json
import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import msgspec
import polars as pl

from monitord.errors import InputError

JSON_ERRORS = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
OBJECT = msgspec.json.Decoder(dict[str, Any])
_OBJECTS = msgspec.json.Decoder(list[dict[str, Any]])
_ANY = msgspec.json.Decoder()
_RECORDS_AT_ONCE = 50_000


def decode_json(text: bytes, decoder: msgspec.json.Decoder[Any] = _ANY) -> Any:
    """`NaN` and `Infinity`, which Python's own encoder writes, are read as null."""
    try:
        return decoder.decode(text)
    except msgspec.DecodeError as error:
        if b"NaN" not in text and b"Infinity" not in text:
            raise
        try:
            mended = json.dumps(json.loads(text.decode(), parse_constant=lambda _: None))
        except ValueError:
            raise error from None
    return decoder.decode(mended)  # once more, since `json` lets lone surrogates through


def text_of(value: Any) -> str | None:
    """Numbers, booleans and nested values keep their JSON spelling."""
    return value if value is None or type(value) is str else msgspec.json.encode(value).decode()


def flattened(record: dict[str, Any]) -> dict[str, Any]:
    """Nested objects' fields go by their path, such as `order.id`. A CloudEvent's data also goes by its own names."""
    if not any(type(value) is dict for value in record.values()):
        return record
    flat = dict(record)
    for name, value in record.items():
        if type(value) is dict:
            flat |= {f"{name}.{inner}": each for inner, each in flattened(value).items()}
    if "specversion" in record and type(record.get("data")) is dict:
        flat |= flattened(record["data"])
    return flat


def text_column(values: list[Any]) -> pl.Series:
    try:
        return pl.Series(values=values, dtype=pl.String)
    except TypeError:
        return pl.Series(values=list(map(text_of, values)), dtype=pl.String)


def read_json(text: bytes) -> pl.DataFrame:
    """JSON Lines, or one array of objects."""
    records = _array(text) if re.match(rb"\s*\[", text) else _lines(text)
    parts = []
    while part := list(map(flattened, islice(records, _RECORDS_AT_ONCE))):
        names = dict.fromkeys(chain.from_iterable(part))
        parts.append(pl.DataFrame({name: text_column([row.get(name) for row in part]) for name in names}))
    return pl.concat(parts, how="diagonal")


def _array(text: bytes) -> Iterator[dict[str, Any]]:
    try:
        records: list[dict[str, Any]] = decode_json(text, _OBJECTS)
    except JSON_ERRORS as error:
        raise InputError(f"this is not a JSON array of objects ({error}); write one object a line") from error
    return iter(records)


def _lines(text: bytes) -> Iterator[dict[str, Any]]:
    for number, line in enumerate(io.BytesIO(text if b"\n" in text else text.replace(b"\r", b"\n")), 1):
        try:
            if not line.isspace():
                yield decode_json(line, OBJECT)
        except JSON_ERRORS as error:
            raise InputError(
                f"line {number} is not a JSON object ({error}); write one whole object a line"
            ) from error
