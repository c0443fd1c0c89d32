"""The files in a gzip or zip archive, within a limit on their size."""

import gzip
import io
import re
import shutil
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO

from monitord.errors import InputError

MOST_BYTES = 4 << 30
MOST_TIMES = 200
"""Logs pack to about a fiftieth of their size at best."""
ALWAYS_ALLOWED = 256 << 20
_KEPT_UNMEASURED = 64 << 20
_BLOCK = 1 << 20
_GZIP, _ZIP = b"\x1f\x8b", b"PK\x03\x04"
_WORKBOOK_PARTS = {"[Content_Types].xml", "xl/workbook.xml", "content.xml"}
_NO_LOG = re.compile(r"(^|/)(\.[^./]|__MACOSX/|(readme|licen[cs]e)[^/]*$)|(/|\.md|\.pdf)$", re.IGNORECASE)
_Opener = Callable[[], IO[bytes] | gzip.GzipFile]


def unpacked(content: bytes) -> dict[str, bytes]:
    """The files by their names in a zip archive, where each may be gzipped. Any other file has the name ""."""
    limit = _limit(len(content))
    files = _read(_members(content, limit), limit) or {"": content}
    gzipped: dict[str, _Opener] = {
        name: partial(_gunzip, each) for name, each in files.items() if each.startswith(_GZIP)
    }
    files |= _read(gzipped, limit)
    if any(each.startswith(_GZIP) or _members(each, limit) for each in files.values()):
        raise InputError("this archive holds another archive; unpack it first")
    return files


@contextmanager
def opened(path: Path) -> Iterator[Callable[[int], bytes]]:
    """What reads on in a file, and unpacks it on the way if it is gzipped."""
    with path.open("rb") as file:
        if not file.peek().startswith(_GZIP):
            yield file.read
            return
        stream, limit = gzip.GzipFile(fileobj=file), _limit(path.stat().st_size)

        def read(size: int) -> bytes:
            block = stream.read(size)
            _check_size(stream.tell(), limit)
            return block

        yield read


def is_archive(head: bytes) -> bool:
    return head.startswith((_GZIP, _ZIP))


def _limit(packed: int) -> int:
    return min(MOST_BYTES, max(ALWAYS_ALLOWED, MOST_TIMES * packed))


def _gunzip(content: bytes) -> gzip.GzipFile:
    return gzip.GzipFile(fileobj=io.BytesIO(content))


def _members(content: bytes, limit: int) -> dict[str, _Opener]:
    """None unless this is a zip archive, and no workbook."""
    if not (content.startswith(_ZIP) and zipfile.is_zipfile(io.BytesIO(content))):
        return {}
    archive = zipfile.ZipFile(io.BytesIO(content))
    _check_size(sum(each.file_size for each in archive.infolist()), limit)
    if _WORKBOOK_PARTS.intersection(archive.namelist()):
        return {}
    members = [each for each in archive.infolist() if not _NO_LOG.search(each.filename)]
    if not members:
        raise InputError("this zip archive holds no log")
    if len({each.filename for each in members}) < len(members):
        raise InputError("this zip archive holds two files of one name; unzip it and name the log")
    for each in members:
        # zipfile unpacks its other methods without a bound on memory.
        if each.flag_bits & 1 or each.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InputError(f"{each.filename!r} is encrypted or packed in an unusual way; unzip it first")
    return {each.filename: partial(archive.open, each) for each in members}


def _read(files: dict[str, _Opener], limit: int) -> dict[str, bytes]:
    """A stated size may be false. So large files are unpacked twice: to measure them, and then to keep them."""
    kept, size = {name: io.BytesIO() for name in files}, 0
    for name, opener in files.items():
        with opener() as stream:
            while block := stream.read(_BLOCK):
                _check_size(size := size + len(block), limit)
                if size <= _KEPT_UNMEASURED:
                    kept[name].write(block)
    if size > _KEPT_UNMEASURED:
        for name, opener in files.items():
            kept[name].seek(0)
            with opener() as stream:
                shutil.copyfileobj(stream, kept[name], _BLOCK)
    return {name: each.getvalue() for name, each in kept.items()}


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise InputError(
            f"this unpacks to more than {limit >> 20:,} MiB, the limit for an archive of its size; "
            "if it is a log, unpack it first"
        )
