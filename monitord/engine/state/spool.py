"""A queue of frames in the stored state. Each is written once and deleted once, however long it waits."""

import io
from collections.abc import Mapping

import polars as pl

from monitord.engine.state.pieces import Changes, join, split


class Spool:
    def __init__(self, name: str, records: Mapping[str, bytes]) -> None:
        self._name = name
        self.frames: dict[int, pl.DataFrame] = {}
        """Oldest first."""
        self._keys: dict[int, list[str]] = {}
        for number in sorted({int(key.split("/")[1]) for key in records if key.startswith(f"{name}/")}):
            data, self._keys[number] = join(records, f"{name}/{number}")
            self.frames[number] = pl.read_ipc_stream(io.BytesIO(data))
        self._following = max(self.frames, default=-1) + 1

    def add(self, frame: pl.DataFrame) -> None:
        if frame.height:
            self.frames[self._following] = frame
            self._following += 1

    def changes(self) -> Changes:
        changes: Changes = {}
        if not (self._keys or self.frames):
            return changes
        for number in self._keys.keys() - self.frames.keys():
            changes.update(dict.fromkeys(self._keys.pop(number)))
        for number in self.frames.keys() - self._keys.keys():
            pieces = split(f"{self._name}/{number}", self.frames[number].write_ipc_stream(None).getvalue())
            changes.update(pieces)
            self._keys[number] = list(pieces)
        return changes
