"""One file of a history: the events of a range of input offsets, after the sorted hashes of their cases."""

import io
import os
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from monitord.engine.retries import digests
from monitord.events.batch import Batch
from monitord.model import Array

_WORD = np.dtype("<i8")


def case_hashes(cases: pl.Series) -> Array:
    return digests(pl.DataFrame({"case": cases}).with_columns(event_id=pl.lit("")))


def _index(events: Batch) -> Array:
    if events.is_empty():
        return np.zeros(0, _WORD)
    hashes = np.sort(case_hashes(events["case"]))
    return np.asarray(hashes[np.append(True, hashes[1:] != hashes[:-1])], _WORD)


class Segment(NamedTuple):
    start: int
    end: int
    """The offset after its last."""
    path: Path
    size: int
    arrived: float
    """When its newest event came, in seconds since 1970."""

    @classmethod
    def at(cls, path: Path) -> Self:
        start, end = map(int, path.stem.split("-"))
        status = path.stat()
        return cls(start, end, path, status.st_size, status.st_mtime)

    @classmethod
    def write(cls, folder: Path, start: int, end: int, events: Batch, arrived: float) -> Self:
        path, draft = folder / f"{start:020}-{end:020}.events", folder / "draft"
        hashes = _index(events)
        with draft.open("wb") as file:
            file.write(np.array([len(hashes)], _WORD).tobytes() + hashes.tobytes())
            file.write(events.write_ipc_stream(None, compression="lz4").getbuffer())
        os.utime(draft, (arrived, arrived))
        return cls.at(draft.replace(path))

    def holds_any(self, hashes: Array) -> bool:
        """Touches only the few pages that a binary search visits."""
        words = np.memmap(self.path, _WORD, "r", shape=self.size // _WORD.itemsize)
        index = words[1 : 1 + words[0]]
        return bool((index.searchsorted(hashes, "left") < index.searchsorted(hashes, "right")).any())

    def read(self) -> Batch:
        data = self.path.read_bytes()
        skipped = (1 + int(np.frombuffer(data, _WORD, 1)[0])) * _WORD.itemsize
        return pl.read_ipc_stream(io.BytesIO(data[skipped:]))
