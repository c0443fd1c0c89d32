"""Text that is gone through in blocks of whole lines, so that it need not be in memory at once."""

import io
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from monitord.events.files import parts
from monitord.events.files.archives import opened

_LONGEST_RECORD = 32 << 20


class UnclosedQuoteError(Exception):
    pass


class Text:
    def __init__(self, blocks: Callable[[], Iterator[bytes]]) -> None:
        self._blocks = blocks

    @classmethod
    def of(cls, content: bytes) -> "Text":
        return cls(lambda: _whole_lines(io.BytesIO(content).read))

    @classmethod
    def in_file(cls, path: Path) -> "Text":
        def blocks() -> Iterator[bytes]:
            with opened(path) as read:
                yield from _whole_lines(read)

        return cls(blocks)

    def __iter__(self) -> Iterator[bytes]:
        return self._blocks()

    def __contains__(self, part_of_line: bytes) -> bool:
        # One byte is far quicker to look for.
        return any(part_of_line[0] in block and part_of_line in block for block in self)

    def map(self, change: Callable[[bytes], bytes]) -> "Text":
        return Text(lambda: map(change, self))

    def head(self, size: int, after_lines: int = 0) -> bytes:
        """Those lines, and so many bytes more."""
        found = bytearray()
        for block in self:
            lines = list(islice(io.BytesIO(block), after_lines))
            size, after_lines = size + sum(map(len, lines)), after_lines - len(lines)
            found += block[: size - len(found)]
            if len(found) == size and not after_lines:
                break
        return bytes(found)

    def lines(self) -> Iterator[str]:
        for block in self:
            yield from io.TextIOWrapper(io.BytesIO(block), "utf-8", errors="ignore", newline="")

    def records(self, after_lines: int) -> Iterator[bytes]:
        """Blocks that do not end between quotes."""
        skipped, held, is_open = len(self.head(0, after_lines)), b"", False
        for block in self:
            block, skipped = block[skipped:], max(skipped - len(block), 0)
            if b'"' in block:
                is_open ^= bool(np.count_nonzero(np.frombuffer(block, np.uint8) == ord('"')) % 2)
            held += block
            if not is_open:
                yield held
                held = b""
            elif len(held) > _LONGEST_RECORD:
                raise UnclosedQuoteError
        if held:
            yield held

    def line_of(self, wanted: bytes) -> int:
        """Where it first begins, from 1."""
        line, held = 1, b""
        for block in self:
            if (start := (held := held + block).find(wanted)) >= 0:
                return line + held.count(b"\n", 0, start)
            passed = max(len(held) - len(wanted), 0)
            line, held = line + held.count(b"\n", 0, passed), held[passed:]
        return 1


def _whole_lines(read: Callable[[int], bytes]) -> Iterator[bytes]:
    held: list[bytes | memoryview] = []
    while block := read(parts.BYTES):
        if end := block.rfind(b"\n") + 1:
            yield b"".join([*held, memoryview(block)[:end]])
            held = []
        held.append(block[end:])
    if rest := b"".join(held):
        yield rest
