"""A table as a row of frames, which wait in a temporary file once they are too large for memory."""

import os
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from typing import IO

import polars as pl

from monitord.errors import InputError
from monitord.events.values.column import Column

BYTES, ROWS = 4 << 20, 1 << 17
"""The size of a part, as text or as rows."""
MOST_HELD_CELLS = 1 << 24
"""About 400 MiB."""
_SAMPLED = 1000

_Values = pl.Series | tuple[int, int]
"""Or their place and size in the file."""


class Parts:
    def __init__(self, frames: Iterable[pl.DataFrame], spills: bool = False) -> None:
        """All frames have one schema, and there must be one before any is asked for. `spills`: may use the disk."""
        self.spills, self.height, self.schema = spills, 0, pl.Schema()
        self._parts: list[dict[str, _Values]] = []
        self._heights: list[int] = []
        self._file: IO[bytes] | None = None
        for frame in frames:
            self.append(frame)

    def append(self, frame: pl.DataFrame) -> None:
        if not self.height:  # an empty frame only stands in until there are rows
            self.schema, self._parts, self._heights = pl.Schema(frame.schema), [], []
        elif frame.is_empty():
            return
        self._parts.append({each.name: each.alias("") for each in frame})
        self._heights.append(len(frame))
        self.height += len(frame)
        if self.spills and self.height * frame.width > MOST_HELD_CELLS:
            for part in self._parts[-1:] if self._file else self._parts:
                part.update({name: self._stored(values) for name, values in part.items()})

    def drop_last(self, rows: int) -> None:
        self.height -= rows
        for index in reversed(range(len(self._heights))):
            dropped = min(rows, self._heights[index])
            self._heights[index], rows = self._heights[index] - dropped, rows - dropped

    def __iter__(self) -> Iterator[pl.DataFrame]:
        for index in range(len(self._parts)):
            yield pl.DataFrame({name: self._values(index, name) for name in self.schema})

    def column(self, name: str) -> Column:
        if len(self._parts) == 1:
            return Column(name, self._values(0, name))
        return Column(name, lambda: (self._values(index, name) for index in range(len(self._parts))))

    def slices(self, rows: int) -> Iterator[pl.DataFrame]:
        """So many rows at a time, wherever the parts end. There is at least one."""
        held = pl.DataFrame(schema=self.schema)
        for frame in self:
            held = pl.concat([held, frame], rechunk=False)
            while len(held) > rows:
                yield held.head(rows).rechunk()
                held = held.slice(rows)
        yield held.rechunk()

    def without(self, name: str) -> "Parts":
        """Takes a column out, for good."""
        del self.schema[name]
        for part in self._parts:
            del part[name]
        return self

    def whole(self) -> pl.DataFrame:
        return pl.concat(self, rechunk=False)

    def sample(self) -> pl.DataFrame:
        """The first rows, and the later ones that hold a column's first value."""
        found, empty, wanted = [], set(self.schema), _SAMPLED
        for frame in self:
            filled = {name for name in empty if frame[name].null_count() < len(frame)}
            firsts = {int(frame[name].alias("").is_not_null().to_numpy().argmax()) for name in filled}
            found.append(frame[sorted({*range(min(wanted, len(frame))), *firsts})] if len(frame) else frame)
            empty, wanted = empty - filled, wanted - len(frame)
            if wanted <= 0 and not empty:
                break
        return pl.concat(found)

    def _values(self, index: int, name: str) -> pl.Series:
        values = self._parts[index][name]
        if not isinstance(values, pl.Series):
            assert self._file
            self._file.seek(values[0])
            values = pl.read_ipc_stream(self._file.read(values[1])).to_series()
        return values.head(self._heights[index])

    def _stored(self, values: _Values) -> tuple[int, int]:
        assert isinstance(values, pl.Series)
        packed = values.to_frame().write_ipc_stream(None, compression="lz4").getbuffer()
        try:
            if self._file is None:
                self._file = tempfile.TemporaryFile()  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            place = self._file.seek(0, os.SEEK_END), self._file.write(packed)
            self._file.flush()
        except OSError as error:
            raise InputError(
                f"a log this long waits in {tempfile.gettempdir()}, which failed ({error.strerror}); "
                "set TMPDIR to a folder with more room"
            ) from error
        return place
