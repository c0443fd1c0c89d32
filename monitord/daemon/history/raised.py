"""The records that raised a deviation or named a pattern, word for word.

Running a case again cannot give them back: they also follow from the settings, the verdicts, other cases' lateness and
the passing of time. They are rare, so they are part of the partition's state, and go wherever it goes.
"""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Self

import cramjam
import msgspec
import numpy as np

from monitord.daemon.settings import HistorySettings
from monitord.engine.state.pieces import Changes
from monitord.events.output.estimate_batch import EstimateBatch
from monitord.events.output.writers import json_lines
from monitord.units import HOUR

Record = dict[str, Any]
MOST_BYTES = 32 * 2**20
_CHUNK_BYTES = 2**15
"""Before compression. The newest chunk is written again until it is this large."""
_CHUNKS, _SINCE = "raised/", "raised-since"

Line = tuple[str, bytes]
"""A case, and one of its records as JSON."""


class _Chunk(msgspec.Struct, array_like=True):
    began: float
    """In seconds since 1970."""
    offset: int
    """The input offset after its newest record."""
    cases: list[str]
    packed: bytes

    @classmethod
    def of(cls, lines: Sequence[Line], began: float, offset: int) -> Self:
        packed = cramjam.snappy.compress_raw(b"\n".join(line for _, line in lines))
        return cls(began, offset, [case for case, _ in lines], bytes(packed))

    def lines(self) -> list[Line]:
        return list(
            zip(self.cases, bytes(cramjam.snappy.decompress_raw(self.packed)).split(b"\n"), strict=True)
        )


class Raised:
    def __init__(self, state: Mapping[str, bytes], settings: HistorySettings, offset: int) -> None:
        """`offset` is the input offset that `state` has reached."""
        self.since = int(state.get(_SINCE, offset if state else 0))
        """Nothing is missing of a case that began at this input offset or later."""
        self._stored_since = state.get(_SINCE)
        self._seconds, self._room = settings.keep_seconds, min(MOST_BYTES, settings.keep_bytes)
        self._room *= settings.enabled
        self._chunks: dict[int, _Chunk] = {}
        """Oldest first."""
        self._counts: Counter[str] = Counter()
        self._changed: set[int] = set()
        for number in sorted(int(key.removeprefix(_CHUNKS)) for key in state if key.startswith(_CHUNKS)):
            self._put(number, msgspec.msgpack.decode(state[f"{_CHUNKS}{number}"], type=_Chunk))
        self._changed.clear()

    def __contains__(self, case: str) -> bool:
        return case in self._counts

    def note(self, estimates: EstimateBatch, offset: int) -> None:
        """Takes the records of the input before `offset`."""
        if len(rows := self._worth_keeping(estimates)):
            kept = estimates.take(np.array(rows))
            self._append(list(zip(kept.values("case"), json_lines(kept).split(b"\n"), strict=False)), offset)
        oldest = time.time() - self._seconds
        while self._chunks:
            number, chunk = next(iter(self._chunks.items()))
            if self._room >= 0 and chunk.began >= oldest:
                break
            self.since = max(self.since, chunk.offset)
            self._put(number, None)

    def of(self, case: str) -> list[list[Record]]:
        """For the cases that have had this id, oldest first. The last is that of the present one."""
        found: list[list[Record]] = [[]]
        lines = (line for _, chunk in self._holding(case) for own, line in chunk.lines() if own == case)
        for record in map(msgspec.json.decode, lines):
            if (record["trigger"], record["index"]) == ("event", 1):
                found.append([])
            found[-1].append(record)
        return found

    def lines(self) -> Iterator[bytes]:
        return (line for chunk in self._chunks.values() for _, line in chunk.lines())

    def erase(self, case: str) -> None:
        for number, chunk in self._holding(case):
            others = [each for each in chunk.lines() if each[0] != case]
            self._put(number, _Chunk.of(others, chunk.began, chunk.offset) if others else None)

    def changes(self) -> Changes:
        changes: Changes = {
            f"{_CHUNKS}{number}": msgspec.msgpack.encode(self._chunks[number])
            if number in self._chunks
            else None
            for number in self._changed
        }
        self._changed.clear()
        if (since := b"%d" % self.since) != self._stored_since:
            changes[_SINCE] = self._stored_since = since
        return changes

    def _worth_keeping(self, estimates: EstimateBatch) -> Sequence[int]:
        """The first event under an id that has records here is kept too, to tell the new case from the old."""
        if not estimates:
            return []
        noted = ~(estimates.holds("pattern", None) & estimates.holds("deviation", None))
        rows = np.flatnonzero(noted | (estimates["index"] == 1) & estimates.holds("trigger", "event"))
        cases = estimates.select("case").take(rows).values("case")
        kept, seen = [], set()
        for row, case, is_noted in zip(rows.tolist(), cases, noted[rows].tolist(), strict=True):
            if is_noted or case in seen or case in self._counts:
                kept.append(row)
                seen.add(case)
        return kept

    def _append(self, lines: list[Line], offset: int) -> None:
        number, began = next(reversed(self._chunks), 0), time.time()
        # Only within an hour, since a chunk expires as a whole.
        if (last := self._chunks.get(number)) and last.began > began - HOUR:
            lines, began = last.lines() + lines, last.began
        else:
            number += 1
        for place, part in enumerate(_in_chunks(lines)):
            self._put(number + place, _Chunk.of(part, time.time() if place else began, offset))

    def _holding(self, case: str) -> list[tuple[int, _Chunk]]:
        return [each for each in self._chunks.items() if case in each[1].cases] if case in self else []

    def _put(self, number: int, chunk: _Chunk | None) -> None:
        self._changed.add(number)
        if old := self._chunks.get(number):
            self._room += len(old.packed)
            self._counts.subtract(old.cases)
            for case in {each for each in old.cases if not self._counts[each]}:
                del self._counts[case]
        if chunk:
            self._chunks[number] = chunk
            self._room -= len(chunk.packed)
            self._counts.update(chunk.cases)
        else:
            del self._chunks[number]


def _in_chunks(lines: Iterable[Line]) -> list[list[Line]]:
    chunks: list[list[Line]] = []
    size = _CHUNK_BYTES
    for line in lines:
        if size >= _CHUNK_BYTES:
            chunks.append([])
            size = 0
        chunks[-1].append(line)
        size += len(line[1])
    return chunks
