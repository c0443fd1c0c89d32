"""Finding a part in many texts without regard to capitals, as `str.casefold` has it."""

from functools import cache

import numpy as np

from monitord.events.texts import Texts
from monitord.kernels.compiled import inlined, kernel
from monitord.parameters import Array

_CASED = 0x1F000
"""No character from here on has capitals."""
_GROWTH = 3
"""Folding makes a text at most so many times as long."""


def containing(texts: Texts, part: str) -> tuple[Array, Array]:
    """[text] Whether it holds `part`, and whether that is all of it."""
    return _containing(texts, Texts.of([part.casefold()]).data, _folds())


@cache
def _folds() -> Texts:
    """[code point]"""
    return Texts.of([chr(point).casefold() for point in range(_CASED)])


@kernel
def _containing(texts: Texts, part: Array, folds: Texts) -> tuple[Array, Array]:
    data, bounds = texts
    holds, whole = np.zeros(len(bounds) - 1, np.bool_), np.zeros(len(bounds) - 1, np.bool_)
    folded = np.empty(_GROWTH * len(data), np.uint8)  # only the pages that are written take memory
    for text in range(len(holds)):
        length = _fold(data, bounds[text], bounds[text + 1], folds.data, folds.bounds, folded)
        for start in range(length - len(part) + 1):
            same = 0
            while same < len(part) and folded[start + same] == part[same]:
                same += 1
            if same == len(part):
                holds[text], whole[text] = True, length == len(part)
                break
    return holds, whole


@inlined
def _fold(data: Array, start: int, end: int, folds: Array, bounds: Array, folded: Array) -> int:
    """Writes the UTF-8 `data[start:end]` to `folded`, and returns its length there."""
    length = 0
    while start < end:
        lead = np.int64(data[start])
        if lead < 0x80:
            folded[length] = folds[lead]
            start, length = start + 1, length + 1
            continue
        size = 2 if lead < 0xE0 else 3 if lead < 0xF0 else 4
        point = lead & (0x7F >> size)
        for place in range(start + 1, start + size):
            point = point << 6 | data[place] & 0x3F
        first, last = (bounds[point], bounds[point + 1]) if point < _CASED else (start, start + size)
        for place in range(first, last):
            folded[length] = folds[place] if point < _CASED else data[place]
            length += 1
        start += size
    return length
