"""Bytes as UTF-8 text."""

import codecs
import math
import re

import charset_normalizer
import polars as pl

from monitord.errors import InputError
from monitord.events.files.table import Request

_UNICODE = ["utf_8", "utf_16", "utf_32"]
_WESTERN = "cp1252"
"""Latin-1 has the same letters in the same places."""
_UTF8_LETTER = re.compile(rb"[\xc2\xc3][\x80-\xbf]|\xe2\x80[\x80-\xbf]")
_NOT_WESTERN = "|".join(
    [
        r"\pL[£¥¯³¹¼¾¿¶÷ŠŽŸ„\u201a]\p{Ll}|[£¥¯³¼¾]\p{Ll}{3}|\p{Ll}[¹Ÿ]|[ƒ‡\u02c6]",  # a sign for a letter
        r"[¡-ÿŠŒŽšœž]{4}|[À-ÿ]{3}\b",  # another script
        r"[Èìù]\p{Ll}|è[aeiouí]|aè|[aeiou]ø|æ[au]|ñ[b-df-hj-np-tv-z]|\p{Ll}þ|ý\pL*ý|õ[^e\P{L}]",  # a letter out of place
    ]
)
_CONTROLS = re.compile(rb"[\0-\x08\x0e-\x19]+")
_SAVE_IT = "save it as CSV, Excel, JSON Lines, XES or Parquet"
_NAME_IT = "name its encoding with --encoding, such as windows-1250, windows-1251 or shift-jis"


def as_utf8(content: bytes, request: Request) -> tuple[bytes, list[str]]:
    """The text, and notes on what was assumed."""
    encoding = request.given.encoding or _encoding(content, request.remembered.encoding)
    try:
        decoded = content.decode(encoding)
    except LookupError as error:
        raise InputError(f"--encoding names {encoding!r}, which is unknown; try windows-1250") from error
    except UnicodeDecodeError as error:
        raise InputError(
            f"line {_line_at(content, error.start)} is not text in {encoding}; --encoding names another"
        ) from error
    text = content if encoding in ("ascii", "utf_8") else decoded.encode()
    if len(_CONTROLS.findall(head := text[:4096])) > 4 + len(head) // 20:
        raise InputError(f"this is not text; {_SAVE_IT}, or {_NAME_IT}")
    notes = []
    if not request.given.encoding and encoding not in ("ascii", *_UNICODE):
        if encoding == _WESTERN:
            _check_western(decoded, content)
        notes.append(f"the text is not UTF-8, and is read as {encoding}; --encoding changes that")
    if b"\0" in text:
        notes.append(f"passed over zero bytes, the first in line {_line_at(text, text.index(0))}")
        text = text.replace(b"\0", b"")
    # Files that were joined have a byte-order mark at the start of each.
    return (text.replace(codecs.BOM_UTF8, b"") if "\ufeff" in decoded else text), notes


def _encoding(content: bytes, remembered: str | None) -> str:
    """Unicode shows in the bytes. Code pages do not: on a table's few words, detectors often name the wrong one."""
    code_page = (
        remembered if remembered and not codecs.lookup(remembered).name.startswith("utf") else _WESTERN
    )
    # Tables look like noise to the library's test for garbled prose, so that gets next to nothing to judge.
    match = charset_normalizer.from_bytes(
        content,
        cp_isolation=[*_UNICODE, code_page],
        steps=1,
        chunk_size=1,
        threshold=math.inf,
        preemptive_behaviour=False,
    ).best()
    if match is None:
        raise InputError(f"this is not text in UTF-8 or {code_page}; {_NAME_IT}, or {_SAVE_IT}")
    return match.encoding


def _check_western(decoded: str, content: bytes) -> None:
    """Any bytes can be read as Windows-1252, so a wrong reading shows only in the words."""
    if _UTF8_LETTER.search(content):
        line = content.decode(errors="replace").partition("\ufffd")[0].count("\n") + 1
        raise InputError(
            f"line {line} is not UTF-8, though other parts seem to be; save it all in one encoding, or {_NAME_IT}"
        )
    if sign := pl.Series([decoded]).str.extract(_NOT_WESTERN, 0).item():
        at = decoded.index(sign)
        raise InputError(
            f"this is not UTF-8, and as windows-1252 line {_line_at(content, at)} "
            f"reads {decoded[max(at - 8, 0) : at + 12]!r}; {_NAME_IT}"
        )


def _line_at(text: bytes, offset: int) -> int:
    return text.count(b"\n", 0, offset) + 1
