"""A file of any supported format as a table under the file's own column names."""

import codecs
import gzip
import io
import math
import re
import sys
import zlib
from collections.abc import Sequence
from pathlib import Path

import charset_normalizer
import polars as pl

from monitord.errors import InputError
from monitord.events.columns.names import find
from monitord.events.files.delimited import read_delimited
from monitord.events.files.documents import unwrapped
from monitord.events.files.xes import read_xes
from monitord.events.values.json_objects import read_json

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]
"""In order of preference: text that is valid UTF-8 is never meant as Latin-1."""
_JSON = re.compile(rb'(?P<comments>(?:\s*+(?:#|//)[^\r\n]*+)*+)\s*(\[\s*)?\{\s*["}]')
_FORMATS = "save it as CSV, Excel, JSON Lines, XES or Parquet, plain or gzipped"


def read_table(path: Path) -> pl.DataFrame:
    """The rows in file order. Text formats give text, and null for what is left out. `-` is standard input."""
    try:
        return _parse(sys.stdin.buffer.read() if str(path) == "-" else path.read_bytes())
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except (gzip.BadGzipFile, zlib.error, EOFError, pl.exceptions.ComputeError) as error:
        raise InputError(f"{path} is damaged or cut off ({error}); copy or export it again") from error
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error


def read_tables(paths: Sequence[Path]) -> pl.DataFrame:
    """Several files as one table. Columns that differ only in letter case or spacing are one."""
    tables: list[pl.DataFrame] = []
    for table in map(read_table, paths):
        first = tables[0].columns if tables else ()
        same = {
            name: found
            for name in table.columns
            if (found := find(first, name)) and found not in table.columns
        }
        tables.append(table.rename(same))
    return pl.concat(tables, how="diagonal_relaxed", rechunk=False)


def _parse(content: bytes) -> pl.DataFrame:
    if content.startswith(b"\x1f\x8b"):
        content = gzip.decompress(content)
    if content.startswith(b"PAR1\x15"):
        return pl.read_parquet(io.BytesIO(content))
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return read_delimited(_first_table(content))
    text = _utf8(content)
    if re.fullmatch(rb"\s*", text):
        raise InputError("the file is empty")
    if re.match(rb"\s*<(\?xml|!|(\w+:)?log\b)", text):
        return read_xes(text)
    if found := _JSON.match(text):
        if comments := found["comments"]:  # blank lines in their place keep the line numbers right
            text = b"\n" * comments.count(b"\n") + text[len(comments) :]
        return read_json(unwrapped(text))
    return read_delimited(text)


def _first_table(workbook: bytes) -> bytes:
    """The first sheet that holds more than notes, as CSV, whose reader knows about titles and blank rows."""
    import fastexcel

    try:
        book = fastexcel.read_excel(workbook)
        sheets = (book.load_sheet(name, header_row=None, dtypes="string") for name in book.sheet_names)
        tables = (sheet for sheet in sheets if min(sheet.width, sheet.height) > 1)
        sheet = (next(tables, None) or book.load_sheet(0, header_row=None, dtypes="string")).to_polars()
    except fastexcel.FastExcelError as error:
        raise InputError(f"this is no workbook that can be read; {_FORMATS}") from error
    return sheet.write_csv(include_header=False).encode()


def _utf8(content: bytes) -> bytes:
    # Tables look like noise to the library's test for garbled prose, so no amount of it disqualifies.
    matches = charset_normalizer.from_bytes(
        content, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    match = min(matches, key=lambda match: _ENCODINGS.index(match.encoding))
    text = content.removeprefix(codecs.BOM_UTF8) if match.encoding == "utf_8" else str(match).encode()
    if b"\0" in text[:4096]:
        raise InputError(f"this holds zero bytes, so it is not text; {_FORMATS}")
    return text
