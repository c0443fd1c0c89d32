"""A file of any supported format as a table under the file's own column names."""

import re
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import polars as pl

from monitord.errors import InputError
from monitord.events.failures import Failure, attempt
from monitord.events.files.archives import is_archive, unpacked
from monitord.events.files.delimited import read_delimited
from monitord.events.files.documents import read_document
from monitord.events.files.encodings import as_utf8, as_utf8_in_blocks
from monitord.events.files.ocel import is_flat_ocel, read_flat_ocel, with_ocel_columns
from monitord.events.files.parquet import has_binary, read_parquet
from monitord.events.files.sqlite import read_sqlite
from monitord.events.files.table import Request, Table
from monitord.events.files.text import Text
from monitord.events.files.workbooks import read_workbook
from monitord.events.files.xes import read_xes

_JSON = re.compile(rb'(?P<comments>(?:\s*+(?:#|//)[^\r\n]*+)*+)(\s*(null|\[\s*\]))*+\s*(\[\s*)?\{\s*["}]')
_XML = re.compile(rb"(\xef\xbb\xbf|\xff\xfe|\xfe\xff)?\s*<(\?xml|!|(\w+:)?log\b)")
_PARQUET, _WORKBOOKS, _SQLITE = b"PAR1\x15", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"), b"SQLite format 3\0"
_HEAD_BYTES = 1 << 20


def read_table(path: Path, request: Request | None = None) -> Table:
    """`-` is standard input."""
    try:
        table = attempt(lambda: _read(path, request or Request()), expected=(InputError, _UnreadableError))
    except _UnreadableError as error:
        raise InputError(f"cannot read {path}: {error}") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    if isinstance(table, Failure):
        raise InputError(f"{path} is damaged, cut off or too large ({table.error}); copy or export it again")
    return table


class _UnreadableError(Exception):
    """The system's reason."""


def _read(path: Path, request: Request) -> Table:
    try:
        if request.in_parts and str(path) != "-" and path.is_file() and (table := _in_parts(path, request)):
            return table
        content = sys.stdin.buffer.read() if str(path) == "-" else path.read_bytes()
    except OSError as error:
        if error.strerror:
            raise _UnreadableError(error.strerror) from error
        raise
    return _parse_files(unpacked(content), replace(request, in_parts=False))


def _in_parts(path: Path, request: Request) -> Table | None:
    """None for a file that can only be read whole."""
    request = with_ocel_columns(request)
    with path.open("rb") as file:
        is_parquet = file.peek().startswith(_PARQUET)
    if is_parquet:
        table = None if has_binary(path) else read_parquet(path, request)
    else:
        table = _delimited_in_parts(Text.in_file(path), request)
    return None if table is None or is_flat_ocel(table) else table


def _delimited_in_parts(content: Text, request: Request) -> Table | None:
    head = content.head(_HEAD_BYTES)
    if is_archive(head) or head.startswith((_PARQUET, *_WORKBOOKS, _SQLITE)) or _is_xml(head):
        return None
    if (found := as_utf8_in_blocks(content, request)) is None:
        return None
    text, notes = found
    if not (head := text.head(_HEAD_BYTES)).strip() or _JSON.match(head):
        return None
    table = read_delimited(text, request)
    return replace(table, notes=[*notes, *table.notes])


def _is_xml(content: bytes) -> bool:
    return bool(_XML.match(content[:4096].replace(b"\0", b"")))


def _parse_files(files: dict[str, bytes], request: Request) -> Table:
    """The files of an archive are one log if only numbers tell their names apart, and they have the same columns."""
    if len(files) == 1:
        return _parse(files.popitem()[1], request)
    several = InputError(
        f"this archive holds {len(files):,} files that are not plainly parts of one log "
        f"({', '.join(map(repr, list(files)[:5]))}); unzip it and name those to read"
    )
    if len({re.sub(r"\d+", "0", name) for name in files}) > 1:
        raise several
    parts = []
    for name in sorted(files, key=lambda name: list(map(int, re.findall(r"\d+", name)))):
        try:
            parts.append(_parse(files.pop(name), request))
        except InputError as error:
            raise InputError(f"in {name!r}, {error}") from error
    if any(part.whole_cases or part.frame.schema != parts[0].frame.schema for part in parts):
        raise several
    notes = [
        f"read the archive's {len(parts):,} files as one log",
        *(note for part in parts for note in part.notes),
    ]
    return replace(
        parts[0],
        frame=pl.concat([part.frame for part in parts], rechunk=False),
        left_out=sum((part.left_out for part in parts), Counter()),
        notes=list(dict.fromkeys(notes)),
    )


def _parse(content: bytes, request: Request) -> Table:
    table = _parse_format(content, with_ocel_columns(request))
    return read_flat_ocel(table, request) if is_flat_ocel(table) else table


def _parse_format(content: bytes, request: Request) -> Table:
    if content.startswith(_PARQUET):
        return read_parquet(content, request)
    if content.startswith(_WORKBOOKS):
        return read_workbook(content, request)
    if content.startswith(_SQLITE):
        return read_sqlite(content, request)
    if _is_xml(content):  # XML names its own encoding
        return read_xes(content, request)
    text, notes = as_utf8(content, request)
    table = _parse_text(text, request)
    return replace(table, notes=[*notes, *table.notes])


def _parse_text(text: bytes, request: Request) -> Table:
    if re.fullmatch(rb"\s*", text):
        raise InputError("the file is empty")
    if found := _JSON.match(text):
        if comments := found["comments"]:  # blank lines in their place keep the line numbers right
            text = b"\n" * comments.count(b"\n") + text[len(comments) :]
        return read_document(text, request)
    return read_delimited(text, request)
