"""Stored values of any size, as records small enough for Kafka."""

from collections.abc import Mapping

from monitord.errors import InputError

Changes = dict[str, bytes | None]
"""Records to store by key. None deletes."""

_PIECE_BYTES = 800_000


def split(name: str, data: bytes) -> dict[str, bytes]:
    starts = range(0, len(data), _PIECE_BYTES)
    return {f"{name}/{piece}": data[start : start + _PIECE_BYTES] for piece, start in enumerate(starts)}


def join(records: Mapping[str, bytes], name: str) -> tuple[bytes, list[str]]:
    """The value, and the keys that hold it."""
    keys: list[str] = []
    while (key := f"{name}/{len(keys)}") in records:
        keys.append(key)
    if not keys:
        raise InputError(f"the stored state lacks its record {name}; it was damaged or expired")
    return b"".join(records[key] for key in keys), keys
