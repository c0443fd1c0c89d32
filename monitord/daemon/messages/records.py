"""Keys and values as they travel, and the form in which a refused record is parked."""

import base64
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import msgspec

from monitord.events.messages.decoder import Rejection
from monitord.events.values.conversion import TOO_LARGE

PARKED_BYTES = 65_536
"""A parked record keeps this much of the original, so that parking it cannot fail in turn."""

Raw = Sequence[bytes | None]
Origin = Callable[[int], dict[str, Any]]
"""Says where the record at a position came from."""


class Records(NamedTuple):
    keys: Raw = ()
    values: Raw = ()

    @classmethod
    def joined(cls, parts: Sequence["Records"]) -> "Records":
        return cls(
            [key for part in parts for key in part.keys], [value for part in parts for value in part.values]
        )

    def at(self, positions: Sequence[int]) -> "Records":
        return Records([self.keys[each] for each in positions], [self.values[each] for each in positions])


class Parked(NamedTuple):
    partition: int
    position: int
    json: bytes

    @property
    def id(self) -> str:
        return f"{self.partition}-{self.position}"


def posted(position: int) -> dict[str, Any]:
    """The origin of a record that came over HTTP."""
    return {"source": "http", "line": position + 1}


def oversized(records: Records, most: int, topic: str) -> tuple[Records, list[Rejection]]:
    """Those that fit in a record of `most` bytes, and the others."""
    sizes = [len(key or b"") + len(value or b"") for key, value in zip(*records, strict=True)]
    if max(sizes, default=0) <= most:
        return records, []
    refused = [
        Rejection(position, TOO_LARGE, f"the message has {size:,} bytes with its key; {topic} takes {most:,}")
        for position, size in enumerate(sizes)
        if size > most
    ]
    return records.at([position for position, size in enumerate(sizes) if size <= most]), refused


def park(
    rejections: Sequence[Rejection], values: Raw, keys: Raw | None, origin: Origin, most: int
) -> Records:
    """Each in at most `most` bytes."""

    def parked(position: int, reason: str, detail: str) -> bytes:
        kept, why = PARKED_BYTES, {"reason": reason, "detail": detail[:1000], "origin": origin(position)}
        # A closure that called itself would be a cycle, and keep the whole batch until the collector's rare run.
        while True:
            key = _quote("key", keys[position] if keys else None, kept)
            whole = msgspec.json.encode(why | key | _quote("value", values[position], kept))
            if len(whole) <= most or not kept:
                return whole
            kept //= 2

    return Records([None] * len(rejections), [parked(*each) for each in rejections])


def _quote(name: str, raw: bytes | None, most: int) -> dict[str, Any]:
    if raw is None:
        return {name: None}
    kept = raw[:most]
    cut = {f"{name}_cut_from": len(raw)} if len(kept) < len(raw) else {}
    try:
        return {name: kept.decode()} | cut
    except UnicodeDecodeError:
        return {f"{name}_base64": base64.b64encode(kept).decode()} | cut
