"""JSON objects as columns of text, for files and messages alike."""

import json
from collections.abc import Iterable
from itertools import chain, islice
from typing import Any

import msgspec
import polars as pl

JSON_ERRORS = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
OBJECT = msgspec.json.Decoder(dict[str, Any])
_ANY = msgspec.json.Decoder()
_RECORDS_AT_ONCE = 50_000


def decode_json(text: bytes, decoder: msgspec.json.Decoder[Any] = _ANY) -> Any:
    """`NaN` and `Infinity`, which Python's own encoder writes, are read as null."""
    try:
        return decoder.decode(text)
    except msgspec.DecodeError as error:
        if (b"NaN" not in text and b"Infinity" not in text) or not text.rstrip().endswith((b"}", b"]")):
            raise
        try:
            mended = json.dumps(json.loads(text.decode(), parse_constant=lambda _: None))
        except ValueError:
            raise error from None
    return decoder.decode(mended)  # once more, since `json` lets lone surrogates through


def text_of(value: Any) -> str | None:
    """Numbers, booleans and nested values keep their JSON spelling."""
    if value is None or type(value) is str:
        return value
    # What JSON would quote is a time, a decimal or bytes, from a schema.
    return msgspec.json.encode(value).decode().strip('"')


def text_column(values: list[Any]) -> pl.Series:
    try:
        return pl.Series(values=values, dtype=pl.String)
    except (TypeError, OverflowError):
        return pl.Series(values=list(map(text_of, values)), dtype=pl.String)


def text_table(records: Iterable[dict[str, Any]]) -> pl.DataFrame:
    rows, parts = iter(records), []
    while part := list(islice(rows, _RECORDS_AT_ONCE)):
        names = dict.fromkeys(chain.from_iterable(part))
        parts.append(pl.DataFrame({name: text_column([row.get(name) for row in part]) for name in names}))
    return pl.concat(parts, how="diagonal") if parts else pl.DataFrame()
