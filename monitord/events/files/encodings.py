"""Bytes as UTF-8 text."""

import codecs
import math
import re

import polars as pl

from monitord.errors import InputError
from monitord.events.files.table import Request
from monitord.events.files.text import Text

_UNICODE = ["utf_8", "utf_16", "utf_32"]
_WESTERN = "cp1252"
"""Latin-1 has the same letters in the same places."""
_UTF8_AS_WESTERN = r"[ÂÃ][\xa0-¿ŒœŠšŸŽžƒ\u02c6-\u2122]|â€"
_NOT_WESTERN = "|".join(
    [
        # A sign for a letter.
        r"\pL[£¥¯³¹¼¾¿¶÷ŠŽŸ„\u201a]\p{Ll}|[£¥¯³¼¾]\p{Ll}{3}|\p{Ll}[¹Ÿ]|[ƒ‡\u02c6]",
        # Another script.
        r"[¡-ÿŠŒŽšœž]{4}|[À-ÿ]{3}\PL",
        # A letter where no Western language has it.
        r"[Èìù]\p{Ll}|è[aeiouí]|aè|[aeiou]ø|æ[au]|ñ[b-df-hj-np-tv-z]|\p{Ll}þ|ý\pL*ý|õ[^e\PL]",
    ]
)
_CONTROLS = re.compile(rb"[\0-\x08\x0e-\x19]+")
_SAVE_IT = "save it as CSV, Excel, JSON Lines, XES or Parquet"
_NAME_IT = "name its encoding with --encoding, such as windows-1250, windows-1251 or shift-jis"


def as_utf8(content: bytes, request: Request) -> tuple[bytes, list[str]]:
    """The text, and notes on what was assumed."""
    notes = []
    if request.given.encoding:
        text = _recoded(content, request.given.encoding)
    elif (encoding := _encoding(content, request.remembered.encoding)) in ("ascii", "utf_8"):
        text = content
    else:
        text = _recoded(content, encoding)
        if encoding == _WESTERN:
            _check_western(text, content)
        if encoding not in _UNICODE:
            notes.append(f"the text is not UTF-8, and is read as {encoding}; --encoding changes that")
    if len(_CONTROLS.findall(head := text[:4096])) > 4 + len(head) // 20:
        raise InputError(f"this is not text; {_SAVE_IT}, or {_NAME_IT}")
    if b"\0" in text:
        notes.append(f"passed over zero bytes, the first in line {_line_at(text, text.index(0))}")
        text = text.replace(b"\0", b"")
    # Files that were joined have a byte-order mark at the start of each. One byte is far quicker to look for.
    return (text.replace(codecs.BOM_UTF8, b"") if codecs.BOM_UTF8[0] in text else text), notes


def as_utf8_in_blocks(content: Text, request: Request) -> tuple[Text, list[str]] | None:
    """None unless each block can be read alone, and all in the same way."""
    found: set[tuple[str, ...]] = set()
    for block in content:
        if b"\0" in block:  # as in UTF-16, whose lines end otherwise
            return None
        try:
            notes = as_utf8(block, request)[1]
        except InputError:
            return None
        if not block.isascii():
            found.add(tuple(notes))
    if len(found) > 1:
        return None
    if not (found or request.given.encoding):
        return content, []
    return content.map(lambda block: as_utf8(block, request)[0]), list(next(iter(found), ()))


def _recoded(content: bytes, encoding: str) -> bytes:
    try:
        return content.decode(encoding).encode()
    except LookupError as error:
        raise InputError(f"--encoding names {encoding!r}, which is unknown; try windows-1250") from error
    except UnicodeDecodeError as error:
        raise InputError(
            f"line {_line_at(content, error.start)} is not text in {encoding}; --encoding names another"
        ) from error


def _encoding(content: bytes, remembered: str | None) -> str:
    """Unicode shows in the bytes. Code pages do not: on a table's few words, detectors often name the wrong one."""
    if content.isascii() and b"\0" not in content:
        return "ascii"
    import charset_normalizer  # most logs need not wait for it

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


def _check_western(text: bytes, content: bytes) -> None:
    """Nearly any bytes can be read as Windows-1252, so a wrong reading shows only in the words."""
    whole = pl.Series([text]).cast(pl.String).str
    if whole.contains(_UTF8_AS_WESTERN).item():
        line = content.decode(errors="replace").partition("\ufffd")[0].count("\n") + 1
        raise InputError(
            f"line {line} is not UTF-8, though other parts seem to be; save it all in one encoding, or {_NAME_IT}"
        )
    if whole.contains(_NOT_WESTERN).item():
        words = whole.extract(rf"\pL*({_NOT_WESTERN})\pL*", 0).item()
        raise InputError(
            f"this is not UTF-8, and as windows-1252 line {_line_at(text, text.index(words.encode()))} "
            f"holds {words[:40]!r}; {_NAME_IT}"
        )


def _line_at(text: bytes, offset: int) -> int:
    return text.count(b"\n", 0, offset) + 1
