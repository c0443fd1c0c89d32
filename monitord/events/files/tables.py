"""A file of any supported format as a table under the file's own column names."""

import codecs
import gzip
import math
import re
import sys
from pathlib import Path

import charset_normalizer

from monitord.errors import InputError
from monitord.events.failures import Failure, attempt
from monitord.events.files.delimited import read_delimited
from monitord.events.files.documents import read_document
from monitord.events.files.parquet import read_parquet
from monitord.events.files.sqlite import read_sqlite
from monitord.events.files.table import Request, Table
from monitord.events.files.workbooks import read_workbook
from monitord.events.files.xes import read_xes

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]
"""In order of preference: text that is valid UTF-8 is never meant as Latin-1."""
_JSON = re.compile(rb'(?P<comments>(?:\s*+(?:#|//)[^\r\n]*+)*+)\s*(\[\s*)?\{\s*["}]')
_XML = re.compile(rb"(\xef\xbb\xbf|\xff\xfe|\xfe\xff)?\s*<(\?xml|!|(\w+:)?log\b)")
_FORMATS = "save it as CSV, Excel, JSON Lines, XES or Parquet, plain or gzipped"


def read_table(path: Path, request: Request | None = None) -> Table:
    """`-` is standard input."""
    try:
        content = sys.stdin.buffer.read() if str(path) == "-" else path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    try:
        table = attempt(lambda: _parse(content, request or Request()), expected=(InputError,))
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    if isinstance(table, Failure):
        raise InputError(f"{path} is damaged, cut off or too large ({table.error}); copy or export it again")
    return table


def _parse(content: bytes, request: Request) -> Table:
    if content.startswith(b"\x1f\x8b"):
        content = gzip.decompress(content)
    if content.startswith(b"PAR1\x15"):
        return read_parquet(content, request)
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return read_workbook(content, request)
    if content.startswith(b"SQLite format 3\0"):
        return read_sqlite(content, request)
    if _XML.match(content[:4096].replace(b"\0", b"")):  # XML names its own encoding
        return read_xes(content, request)
    text = _utf8(content)
    if re.fullmatch(rb"\s*", text):
        raise InputError("the file is empty")
    if found := _JSON.match(text):
        if comments := found["comments"]:  # blank lines in their place keep the line numbers right
            text = b"\n" * comments.count(b"\n") + text[len(comments) :]
        return read_document(text, request)
    return read_delimited(text, request)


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
