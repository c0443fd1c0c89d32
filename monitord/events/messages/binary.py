"""The bytes of one Avro or Protobuf value, and a limit on what they may grow to."""

from collections.abc import Sequence
from typing import Any

from monitord.events.messages.rejections import Undecodable
from monitord.events.values.flattening import MAX_FLAT_SIZE, TooLarge, check_depth

_LEAST_ROOM, _ROOM_PER_BYTE = 1 << 16, 256
_CUT_OFF = "it ends too early"


class Input:
    def __init__(self, content: bytes) -> None:
        self._content, self._place = content, 0
        self._depth = 0
        self._room = self._limit = min(_LEAST_ROOM + _ROOM_PER_BYTE * len(content), MAX_FLAT_SIZE)

    def spend(self, size: int) -> None:
        """Counts what the schema adds to the bytes: names, and values that take none."""
        self._room -= size
        if self._room < 0:
            raise TooLarge(f"its fields and items come to more than {self._limit:,} characters")

    def enter(self, size: int) -> None:
        self.spend(size)
        self._depth += 1
        check_depth(self._depth)

    def leave(self) -> None:
        self._depth -= 1

    def take(self, size: int) -> bytes:
        taken = self._content[self._place : self._place + size]
        if len(taken) != size:
            raise Undecodable(_CUT_OFF)
        self._place += size
        return taken

    def rest(self) -> bytes:
        return self._content[self._place :]

    def number(self) -> int:
        """A zigzag varint."""
        content, place, number, shift = self._content, self._place, 0, 0
        try:
            while (byte := content[place]) > 0x7F:
                number, shift, place = number | (byte & 0x7F) << shift, shift + 7, place + 1
                if shift >= 64:
                    raise Undecodable("a number has more than ten bytes")
        except IndexError:
            raise Undecodable(_CUT_OFF) from None
        self._place, number = place + 1, number | byte << shift
        return (number >> 1) ^ -(number & 1)

    def choice(self, choices: Sequence[Any]) -> Any:
        if not 0 <= (index := self.number()) < len(choices):
            raise Undecodable(f"it chooses index {index} among {len(choices)}")
        return choices[index]
