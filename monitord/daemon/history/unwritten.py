"""Events that are committed and not yet in the history's files. Without a broker, nothing else could give them back."""

import io
import time
from collections.abc import Mapping
from typing import NamedTuple

import polars as pl

from monitord.daemon.history.store import History
from monitord.engine.state.pieces import Changes
from monitord.events.batch import Batch, compacted

MOST_BYTES = 64 * 2**20
"""While the history cannot be written, the oldest are given up beyond this."""
_UNWRITTEN = "unwritten/"


class _Span(NamedTuple):
    start: int
    end: int
    arrived: float

    @property
    def key(self) -> str:
        return f"{_UNWRITTEN}{self.start}/{self.end}/{self.arrived!r}"


class Unwritten:
    """Keeps them in the partition's state, so that the commit which acknowledges an event also holds it."""

    def __init__(self, state: Mapping[str, bytes], history: History) -> None:
        self._history, self._written = history, history.report_writes()
        self._changes: Changes = {}
        named = (key.split("/") for key in state if key.startswith(_UNWRITTEN))
        spans = sorted(_Span(int(start), int(end), float(arrived)) for _, start, end, arrived in named)
        self._kept = {span: state[span.key] for span in spans}
        self._size = sum(map(len, self._kept.values()))
        for span, data in self._kept.items():
            history.recover(_read(data), *span)

    def add(self, events: Batch, start: int, end: int) -> None:
        if self._history.settings.enabled and start < end:
            self._put(_Span(start, end, time.time()), events)

    def erase(self, case: str) -> None:
        for span, data in list(self._kept.items()):
            if case.encode() in data:
                self._put(span, compacted(_read(data).filter(pl.col("case") != case)))

    def changes(self) -> Changes:
        while self._written:
            start, end = self._written.popleft()
            for span in [each for each in self._kept if start <= each.start and each.end <= end]:
                self._drop(span)
        while len(self._kept) > 1 and self._size > MOST_BYTES:
            self._drop(next(iter(self._kept)))
        changes, self._changes = self._changes, {}
        return changes

    def _put(self, span: _Span, events: Batch) -> None:
        data = events.write_ipc_stream(None).getvalue()
        self._size += len(data) - len(self._kept.get(span, b""))
        self._kept[span] = self._changes[span.key] = data

    def _drop(self, span: _Span) -> None:
        self._size -= len(self._kept.pop(span))
        self._changes[span.key] = None


def _read(data: bytes) -> Batch:
    return pl.read_ipc_stream(io.BytesIO(data))
