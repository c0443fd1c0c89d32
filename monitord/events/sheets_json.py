"""A sheet as JSON. Each word is escaped once, by msgspec, however many rows hold it."""

from collections.abc import Iterator

import msgspec
import numpy as np

from monitord.events.sheets import COUNT, MILLION, MOMENT, NULL, TEXT, Sheet
from monitord.inference.compiled import inlined, kernel
from monitord.inference.copying import copy_bytes
from monitord.model import Array

_AT_ONCE = 2**17
"""Bytes. So few are still in the processor's cache when the caller reads them."""
_WIDEST = 32
"""Bytes of a number or a time."""
_ZERO, _MINUS, _POINT, _QUOTE, _COLON, _COMMA, _T, _Z, _OPEN, _CLOSE, _LINE_FEED = b'0-.":,TZ{}\n'
_encode_lines = msgspec.json.Encoder().encode_lines


def sheet_lines(sheet: Sheet) -> Iterator[bytes]:
    """One object a row, each ending in a line feed, some whole lines at a time. Times are RFC 3339 in UTC."""
    vocabularies = [[None, *sheet.kinds], *(sheet.words.get(name, ()) for name in sheet.kinds)]
    text = np.frombuffer(b"".join(map(_encode_lines, vocabularies)), np.uint8)
    starts = np.append(0, np.flatnonzero(text == _LINE_FEED) + 1)
    firsts = np.cumsum(list(map(len, vocabularies)))
    kinds = np.array(list(sheet.kinds.values()))
    longest_line = starts[firsts[0]] + len(kinds) * (_WIDEST + np.diff(starts).max())
    lines, row = np.empty(_AT_ONCE + longest_line, np.uint8), 0
    while row < len(sheet):
        row, size = _write(sheet.cells, row, kinds, firsts, text, starts, lines)
        yield lines[:size].tobytes()


@kernel
def _write(
    cells: Array, row: int, kinds: Array, firsts: Array, text: Array, starts: Array, out: Array
) -> tuple[int, int]:
    """Returns the next row, and the bytes written.

    `text` has a line for each word, at `starts`: null, the columns' names, then each column's from `firsts`.
    """
    at = 0
    while row < cells.shape[1] and at < _AT_ONCE:
        for column in range(len(kinds)):
            cell, kind = cells[column, row], kinds[column]
            out[at] = _COMMA if column else _OPEN
            at = _word(out, at + 1, text, starts, 1 + column)
            out[at] = _COLON
            if kind == TEXT or cell == NULL:
                at = _word(out, at + 1, text, starts, firsts[column] + cell if kind == TEXT else 0)
            elif kind == MOMENT:
                at = _moment(out, at + 1, cell)
            else:
                at = _number(out, at + 1, cell, kind == COUNT)
        out[at], out[at + 1] = _CLOSE, _LINE_FEED
        row, at = row + 1, at + 2
    return row, at


@inlined
def _word(out: Array, at: int, text: Array, starts: Array, word: int) -> int:
    length = starts[word + 1] - starts[word] - 1
    copy_bytes(out, at, text, starts[word], length)
    return at + length  # type: ignore[no-any-return]


@kernel
def _digits(out: Array, at: int, value: int, width: int) -> int:
    rest = np.uint64(value)
    for place in range(at + width - 1, at - 1, -1):
        out[np.uint64(place)] = _ZERO + rest % np.uint64(10)
        rest //= np.uint64(10)
    return at + width


@kernel
def _number(out: Array, at: int, cell: int, counts: bool) -> int:
    out[at] = _MINUS
    whole, part = (abs(cell), 0) if counts else divmod(abs(cell), MILLION)
    width, limit = 1, 10
    while whole >= limit and width < 18:
        width, limit = width + 1, limit * 10
    at = _digits(out, at + (cell < 0), whole, width + (whole >= limit))
    if not counts:
        out[at] = _POINT
        shortest, at = at + 2, _digits(out, at + 1, part, 6)
        while at > shortest and out[at - 1] == _ZERO:
            at -= 1
    return at


@kernel
def _moment(out: Array, at: int, cell: int) -> int:
    seconds, part = divmod(cell, MILLION)
    days, seconds = divmod(seconds, 86_400)
    # Years are counted from 1 March of year 0, so that leap days come last, in cycles of 400 years.
    cycle, day = divmod(days + 719_468, 146_097)
    year = (day - day // 1460 + day // 36_524 - day // 146_096) // 365
    day -= 365 * year + year // 4 - year // 100
    month = (5 * day + 2) // 153
    day -= (153 * month + 2) // 5
    fields = (
        (_QUOTE, 400 * cycle + year + (month >= 10), 4),
        (_MINUS, (month + 2) % 12 + 1, 2),
        (_MINUS, day + 1, 2),
        (_T, seconds // 3600, 2),
        (_COLON, seconds // 60 % 60, 2),
        (_COLON, seconds % 60, 2),
        (_POINT, part, 6),
    )
    for mark, value, width in fields:
        out[at] = mark
        at = _digits(out, at + 1, value, width)
    at -= 7 if part == 0 else 3 if part % 1000 == 0 else 0
    out[at], out[at + 1] = _Z, _QUOTE
    return at + 2
