"""Estimates as JSON, with times in RFC 3339 and UTC. msgspec escapes each word once, however many rows hold it."""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec
import numpy as np
import polars as pl

from monitord.events.output.estimate_batch import (
    COUNT,
    MILLION,
    MOMENT,
    NULL,
    TEXT,
    EstimateBatch,
    Words,
    listed,
)
from monitord.events.texts import FEW, Texts
from monitord.kernels.compiled import inlined, uncounted
from monitord.parameters import Array

_AT_ONCE = 2**18
"""Bytes. So few are still in the processor's cache when the caller reads them."""
_MOST_LINES = 1024
_SHORT = 64
"""Bytes that hold any number or time."""
_BLOCK_BYTES = 32
_BLOCK = np.dtype([("bytes", f"S{_BLOCK_BYTES}")])
_MINUS, _POINT, _QUOTE, _COLON, _T, _Z, _CLOSE, _LINE_FEED = b'-.":TZ}\n'
_TRIPLES = [b"%03d" % number for number in range(1000)]
_DIGITS = np.array(_TRIPLES, "S4").view("<u4")
_TRAILING_ZEROS = np.array([3 - len(each.rstrip(b"0")) for each in _TRIPLES], np.int8)
_DAY = 86_400 * MILLION
_MARCH_OF_YEAR_0 = -719_468 * _DAY


class _Words(NamedTuple):
    """Null, the columns' labels, and then each column's words."""

    blocks: Array
    starts: Array
    """[word + 1] A line feed ends each."""
    firsts: Array
    """[column] The number of its first word."""


class _Lines(NamedTuple):
    """The output, written several bytes at a time. What that leaves beyond a piece, the next piece overwrites."""

    blocks: Array
    quads: Array
    bounds: Array


def estimate_lines(batch: EstimateBatch) -> Iterator[Texts]:
    """One object a row, each ending in a line feed, some at a time. The next overwrites them."""
    labels = [b",%s:\n" % msgspec.json.encode(name) for name in batch.kinds]
    vocabularies = [batch.words.get(name, ()) for name in batch.kinds]
    pieces = [b"null\n{", labels[0][1:], *labels[1:], *map(_encoded, vocabularies), bytes(_BLOCK_BYTES)]
    text = np.frombuffer(b"".join(pieces), np.uint8)
    starts = np.append(0, np.flatnonzero(text == _LINE_FEED) + 1)
    words = _Words(_overlapping(text, _BLOCK), starts, np.cumsum([1 + len(labels), *map(len, vocabularies)]))
    kinds = np.array(list(batch.kinds.values()))
    longest_line = starts[words.firsts[0]] + len(kinds) * (_SHORT + np.diff(starts).max())
    data, bounds = np.empty(_AT_ONCE + longest_line, np.uint8), np.zeros(_MOST_LINES + 1, np.int64)
    lines, row = _Lines(_overlapping(data, _BLOCK), _overlapping(data, _DIGITS.dtype), bounds), 0
    while row < len(batch):
        count = _write(batch.cells, row, kinds, words, lines)
        yield Texts(data[: bounds[count]], bounds[: count + 1])
        row += count


def _encoded(words: Words) -> bytes:
    """Each on a line of its own."""
    if isinstance(words, pl.Series) and len(words) > FEW:
        whole = msgspec.json.encode(words.str.join("\n")[0])
        if whole.count(b"\\") == len(words) - 1:  # nothing is escaped but the line feeds between them
            return whole.replace(b"\\n", b'"\n"') + b"\n"
    return msgspec.json.Encoder().encode_lines(listed(words))


def _overlapping(data: Array, dtype: np.dtype) -> Array:
    """[byte] A view of the item that begins there."""
    return np.ndarray(len(data) - dtype.itemsize + 1, dtype, data, strides=1)


@uncounted
def _write(cells: Array, first: int, kinds: Array, words: _Words, lines: _Lines) -> int:
    """Fills `lines` with some rows from `first` on, and returns how many.

    Indices are unsigned throughout, to spare each a test for a negative one.
    """
    out, count, at = lines.quads, 0, 0
    while count < min(cells.shape[1] - first, _MOST_LINES) and at < _AT_ONCE:
        for column in range(len(kinds)):
            cell, kind = cells[column, np.uint64(first + count)], kinds[column]
            at = _word(lines, at, words, 1 + column)
            if kind == TEXT or cell == NULL:
                at = _word(lines, at, words, words.firsts[column] + cell if kind == TEXT else 0)
            elif kind == MOMENT:
                at = _moment(out, at, cell)
            elif kind == COUNT:
                at = _whole(out, _sign(out, at, cell), abs(cell))
            else:
                at = _decimal(out, _sign(out, at, cell), abs(cell))
        count, at = count + 1, _mark(out, _mark(out, at, _CLOSE), _LINE_FEED)
        lines.bounds[count] = at
    return count


@inlined
def _word(lines: _Lines, at: int, words: _Words, word: int) -> int:
    start, done = words.starts[np.uint64(word)], 0
    length: int = words.starts[np.uint64(word + 1)] - start - 1
    while done < length:
        lines.blocks[np.uint64(at + done)] = words.blocks[np.uint64(start + done)]
        done += _BLOCK_BYTES
    return at + length


@inlined
def _mark(out: Array, at: int, mark: int) -> int:
    out[np.uint64(at)] = mark
    return at + 1


@inlined
def _sign(out: Array, at: int, cell: int) -> int:
    return _mark(out, at, _MINUS) - (cell >= 0)


@inlined
def _digits(out: Array, at: int, value: int, width: int) -> int:
    """The last `width` of the three digits of a `value` below 1000."""
    out[np.uint64(at)] = _DIGITS[np.uint64(value)] >> 8 * (3 - width)
    return at + width


@uncounted
def _whole(out: Array, at: int, value: int) -> int:
    leading, unit = value, 1
    while leading >= 1000:
        leading, unit = leading // 1000, unit * 1000
    at = _digits(out, at, leading, 1 + (leading >= 10) + (leading >= 100))
    while unit > 1:
        unit //= 1000
        at = _digits(out, at, value // unit % 1000, 3)
    return at


@uncounted
def _decimal(out: Array, at: int, millionths: int) -> int:
    high, low = millionths // 1000 % 1000, millionths % 1000
    at = _mark(out, _whole(out, at, millionths // MILLION), _POINT)
    zeros: int = _TRAILING_ZEROS[low] + (low == 0) * _TRAILING_ZEROS[high]
    return _digits(out, _digits(out, at, high, 3), low, 3) - min(zeros, 5)


@uncounted
def _moment(out: Array, at: int, cell: int) -> int:
    # Years are counted from 1 March of year 0, so that leap days come last, in cycles of 400 years.
    # This is `civil_from_days` of Howard Hinnant's date algorithms.
    since = max(cell - _MARCH_OF_YEAR_0, 0)  # what cannot be negative is divided faster
    days, seconds, part = since // _DAY, since // MILLION % 86_400, since % MILLION
    cycle, day = days // 146_097, days % 146_097
    year = (day - day // 1460 + day // 36_524 - day // 146_096) // 365
    day -= 365 * year + year // 4 - year // 100
    month = (5 * day + 2) // 153
    day -= (153 * month + 2) // 5
    year += 400 * cycle + (month >= 10)
    at = _digits(out, _digits(out, _mark(out, at, _QUOTE), year // 1000 % 10, 1), year % 1000, 3)
    fields = (
        (_MINUS, (month + 2) % 12 + 1),
        (_MINUS, day + 1),
        (_T, seconds // 3600),
        (_COLON, seconds // 60 % 60),
        (_COLON, seconds % 60),
    )
    for mark, value in fields:
        at = _digits(out, _mark(out, at, mark), value, 2)
    at = _digits(out, _digits(out, _mark(out, at, _POINT), part // 1000, 3), part % 1000, 3)
    at -= 7 if part == 0 else 3 if part % 1000 == 0 else 0
    return _mark(out, _mark(out, at, _Z), _QUOTE)
