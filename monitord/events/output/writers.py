"""Frames of estimates or events as JSON Lines, CSV or Parquet."""

import io
import sys
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import polars as pl
import polars.selectors as cs
from polars.io.plugins import register_io_source

from monitord.errors import InputError
from monitord.events.output.estimate_batch import EstimateBatch
from monitord.events.output.estimate_json import estimate_lines
from monitord.events.threads import in_threads
from monitord.files import replacing

_RFC_3339 = "%Y-%m-%dT%H:%M:%S%.fZ"
_FORMULA_START = r"^\s*[=+\-@]|^[\t\r]"
_SIGNED_NUMBER = r"^[-+][0-9]+(\.[0-9]+)?$"

Rows = pl.DataFrame | EstimateBatch


def as_frame(rows: Rows) -> pl.DataFrame:
    return rows.frame() if isinstance(rows, EstimateBatch) else rows


def with_text_times(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(cs.datetime().dt.convert_time_zone("UTC").dt.to_string(_RFC_3339))


def json_lines(rows: Rows) -> bytes:
    """One object a row, each ending in a line feed. Times are RFC 3339 in UTC; NaN and infinity are null."""
    if isinstance(rows, EstimateBatch):
        return b"".join(lines.data.tobytes() for lines in estimate_lines(rows))
    lines = io.BytesIO()
    with_text_times(rows).write_ndjson(lines)
    return lines.getvalue()


def write_frames(frames: Iterable[Rows], path: Path | None) -> None:
    """Writes frames of one schema as they come: to the file that `path` names, else to standard output."""
    if path is None:
        _write_json_lines(frames, sys.stdout.buffer)
        sys.stdout.buffer.flush()
        return
    write = _WRITERS.get(path.suffix.lower())
    if write is None:
        raise InputError(f"cannot tell which format to write to {path}; end it in {', '.join(_WRITERS)}")
    try:
        with replacing(path) as draft, draft.open("wb") as file:
            write(frames, file)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error


def _write_json_lines(frames: Iterable[Rows], file: BinaryIO) -> None:
    file.writelines(in_threads(json_lines, frames))


def write_csv(frames: Iterable[Rows], file: BinaryIO) -> None:
    for index, frame in enumerate(in_threads(_for_csv, frames)):
        frame.write_csv(file, include_header=index == 0)


def _for_csv(rows: Rows) -> pl.DataFrame:
    texts = (cs.string() | cs.enum() | cs.categorical()).cast(pl.String)
    safe = with_text_times(as_frame(rows).with_columns(_defused(texts)))
    safe.columns = pl.select(_defused(pl.lit(pl.Series(safe.columns)))).to_series().to_list()
    return safe


def _defused(texts: pl.Expr) -> pl.Expr:
    """A leading apostrophe keeps a spreadsheet from running the cell as a formula."""
    risky = texts.str.contains(_FORMULA_START) & ~texts.str.contains(_SIGNED_NUMBER)
    return pl.when(risky).then(texts.str.replace("^", "'")).otherwise(texts)


def _without_enums(rows: Rows) -> pl.DataFrame:
    return rows.frame() if isinstance(rows, EstimateBatch) else rows.cast({cs.enum(): pl.String})


def _write_parquet(frames: Iterable[Rows], file: BinaryIO) -> None:
    plain = in_threads(_without_enums, frames)
    head = next(plain, pl.DataFrame())
    # As a source of its own, polars encodes each frame on another core while the next is made.
    source = register_io_source(lambda *_: chain([head], plain), schema=head.schema)
    source.sink_parquet(file, compression="lz4", statistics=False)


_WRITERS = {".jsonl": _write_json_lines, ".csv": write_csv, ".parquet": _write_parquet}
