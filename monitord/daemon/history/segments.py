"""One file of a history: the events of a range of input offsets, after the sorted hashes of their cases."""

import io
import os
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from monitord.events.batch import Batch
from monitord.events.texts import Texts, hashes
from monitord.model import Array

DRAFT = "draft"
_WORD = np.dtype("<i8")


def case_hashes(cases: pl.Series) -> Array:
    return hashes(Texts.of(cases))


def _index(events: Batch) -> Array:
    if events.is_empty():
        return np.zeros(0, _WORD)
    found = np.sort(case_hashes(events["case"]))
    return np.asarray(found[np.append(True, found[1:] != found[:-1])], _WORD)


def _sync(folder: Path) -> None:
    """A new name outlasts a power cut only after this."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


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
        path, draft = folder / f"{start:020}-{end:020}.events", folder / DRAFT
        index = _index(events)
        with draft.open("wb") as file:
            file.write(np.array([len(index)], _WORD).tobytes() + index.tobytes())
            file.write(events.write_ipc_stream(None, compression="lz4").getbuffer())
            file.flush()
            os.utime(draft, (arrived, arrived))
            os.fsync(file.fileno())
        draft.replace(path)
        _sync(folder)
        return cls.at(path)

    def holds_any(self, wanted: Array) -> bool:
        """Touches only the few pages that a binary search visits."""
        words = np.memmap(self.path, _WORD, "r", shape=self.size // _WORD.itemsize)
        index = words[1 : 1 + words[0]]
        return bool((index.searchsorted(wanted, "left") < index.searchsorted(wanted, "right")).any())

    def read(self) -> Batch:
        data = self.path.read_bytes()
        skipped = (1 + int(np.frombuffer(data, _WORD, 1)[0])) * _WORD.itemsize
        return pl.read_ipc_stream(io.BytesIO(data[skipped:]))
