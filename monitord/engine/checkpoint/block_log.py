"""The stored cases of one model, as a log of blocks.

A commit appends one block with the rows that changed, which costs a copy rather than a record for each case.
Once blocks hold twice what the table does, the oldest is retired: its rows that no later block replaces are
written again. Restoring applies the blocks in order.
"""

from collections import deque
from collections.abc import Mapping
from typing import NamedTuple

import msgspec
import numpy as np

from monitord.engine.checkpoint.blocks import apply_block, encode_block
from monitord.engine.lateness import EVIDENCE
from monitord.engine.model_cases import ModelCases
from monitord.engine.state.pieces import Changes, join, split
from monitord.model import Array
from monitord.predictors.base.snapshots import FREE

_BLOCK_ROWS = 8192
_BLOCK_OVERHEAD = 16
"""Rows that a block counts for beyond its own, so that a trickle of tiny blocks gets merged."""
_SLACK = 4096
"""Rows that the blocks may hold beyond that, so that a small table is not rewritten at every commit."""


class Span(msgspec.Struct):
    model: str
    oldest: int
    following: int
    lateness: list[int] | None = None
    """`Lateness.marks`. The evidence changes less often, and has a record of its own."""


class _Written(NamedTuple):
    number: int
    rows: Array
    keys: list[str]


class BlockLog:
    def __init__(self, group: ModelCases, model_keys: list[str], following: int = 0) -> None:
        self._table, self._name, self._model_keys = group.table, group.model.hash, model_keys
        self._blocks: deque[_Written] = deque()
        self._following, self._weight = following, 0
        self._block_of = np.zeros(0, np.int64)
        """[row] The block that holds its latest copy."""
        self._purge_through = -1
        self._lateness, self._evidence_key = group.lateness, f"lateness/{self._name}"
        self._evidence: bytes | None = None
        """As last written."""
        group.table.checkpointed = True

    @property
    def span(self) -> Span:
        oldest = self._following - len(self._blocks)
        return Span(self._name, oldest, self._following, self._lateness.marks.tolist())

    @property
    def keys(self) -> list[str]:
        evidence = [self._evidence_key] if self._evidence else []
        return self._model_keys + evidence + [key for block in self._blocks for key in block.keys]

    @property
    def _must_retire(self) -> bool:
        return bool(self._blocks) and self._blocks[0].number <= self._purge_through

    def purge(self, row: int) -> None:
        holding = [block.number for block in self._blocks if row in block.rows]
        self._purge_through = max([self._purge_through, *holding])

    def write(self, changes: Changes) -> None:
        if (evidence := self._lateness.evidence.tobytes()) and evidence != self._evidence:
            changes[self._evidence_key] = self._evidence = evidence
        table = self._table
        pending, table.changed = table.changed, []
        while self._blocks and (self._must_retire or self._weight > 2 * len(table.names) + _SLACK):
            oldest = self._blocks.popleft()
            self._weight -= len(oldest.rows) + _BLOCK_OVERHEAD
            changes.update(dict.fromkeys(oldest.keys))
            current = oldest.rows[self._block_of[oldest.rows] == oldest.number]
            current = current[table.snapshots.records["status"][current] != FREE]
            pending.append(current)
            if not self._must_retire and len(current) > len(oldest.rows) / 2:
                break  # little was gained; spread such work over commits
        if not pending:
            return
        rows = _distinct(np.concatenate(pending))
        for first in range(0, len(rows), _BLOCK_ROWS):
            part = rows[first : first + _BLOCK_ROWS]
            pieces = split(f"cases/{self._name}/{self._following}", encode_block(table, part))
            changes.update(pieces)
            self._append(part, list(pieces))

    def read(self, records: Mapping[str, bytes]) -> None:
        """Applies the next block."""
        data, keys = join(records, f"cases/{self._name}/{self._following}")
        self._append(apply_block(self._table, data, records), keys)
        self._table.changed.clear()

    def read_lateness(self, records: Mapping[str, bytes], marks: list[int] | None) -> None:
        self._evidence = records.get(self._evidence_key)
        if self._evidence and marks:
            self._lateness.evidence[:] = np.frombuffer(self._evidence, EVIDENCE)
        if marks:
            self._lateness.marks[:] = marks

    def _append(self, rows: Array, keys: list[str]) -> None:
        if missing := len(self._table.snapshots) - len(self._block_of):
            self._block_of = np.pad(self._block_of, (0, missing))
        self._block_of[rows] = self._following
        self._blocks.append(_Written(self._following, rows.astype(np.int32), keys))
        self._following += 1
        self._weight += len(rows) + _BLOCK_OVERHEAD


def _distinct(rows: Array) -> Array:
    """In order. `np.unique` takes several times as long."""
    rows.sort()
    return np.concatenate([rows[:1], rows[1:][rows[1:] > rows[:-1]]])
