"""Formats other than flat JSON, which plugins translate."""

from collections.abc import Sequence
from typing import Protocol


class EventDecoder(Protocol):
    @property
    def name(self) -> str:
        """What the setting `decoder` calls it."""

    def decode(self, values: Sequence[bytes], keys: Sequence[bytes | None]) -> Sequence[bytes]:
        """One flat JSON object for each value, from that record alone. Raise if any cannot be read."""


def translate(
    decoder: EventDecoder, values: Sequence[bytes], keys: Sequence[bytes | None]
) -> list[bytes | Exception]:
    """Each record's JSON, or why it has none. Halving finds a bad record in few calls."""
    try:
        found: list[bytes | Exception] = list(decoder.decode(values, keys))
        if len(found) != len(values) or not all(isinstance(each, bytes) for each in found):
            raise TypeError("it must return bytes for each value")
    except Exception as error:
        if not (half := len(values) // 2):
            return [error.with_traceback(None)] * len(values)
        return translate(decoder, values[:half], keys[:half]) + translate(decoder, values[half:], keys[half:])
    return found
