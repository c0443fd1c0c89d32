"""The hierarchy laid out: a card for each intention, one below the other, with its leaves inside.

Moves that skip ahead curve down the left side, and moves back curve up the right.
"""

import textwrap
from typing import NamedTuple

from monitord.hmm.chain import PATH_SEPARATOR
from monitord.model import Hmm
from monitord.web.report.outline import Intention

_LEFT, _WIDTH = 170, 700
_GAP, _HEAD, _MARGIN = 40, 44, 14
_LETTER, _MOST_LEAVES = 6.65, 12
_TITLE_LETTERS, _TITLE_LINE = 40, 19
_CHIP_LETTERS, _CHIP_LINE = 96, 14
_MAIN = 0.1
"""The least chance of a move that is worth an arrow."""


class Chip(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    lines: list[str]
    title: str
    is_leaf: bool


class Card(NamedTuple):
    intention: Intention
    y: float
    height: float
    lines: list[str]
    """Its name."""
    chips: list[Chip]


class Arrow(NamedTuple):
    source: Intention
    target: Intention
    chance: float
    path: str
    x: float
    """Where its label goes."""
    y: float

    @property
    def returns(self) -> bool:
        return self.target.number < self.source.number


class Diagram(NamedTuple):
    cards: list[Card]
    arrows: list[Arrow]
    height: float
    left: int = _LEFT
    width: int = _WIDTH
    title_line: int = _TITLE_LINE
    chip_line: int = _CHIP_LINE


def diagram(hmm: Hmm, intentions: list[Intention]) -> Diagram:
    cards, y = [], 4.0
    for intention in intentions:
        lines = _wrapped(intention.name, _TITLE_LETTERS)
        head = _HEAD + _TITLE_LINE * (len(lines) - 1)
        chips = _chips(hmm, intention, head)
        height = max((chip.y + chip.height + _MARGIN for chip in chips), default=head)
        cards.append(Card(intention, y, height, lines, chips))
        y += cards[-1].height + _GAP
    moves = [(source, target) for source in cards for target in cards if _is_main(source, target, cards)]
    arrows: list[Arrow] = []
    for source, target in moves:
        arrow = _arrow(source, target, len(cards))
        while any(abs(arrow.x - other.x) < 36 and abs(arrow.y - other.y) < 16 for other in arrows):
            arrow = arrow._replace(y=arrow.y + 8)  # its label would cover another
        arrows.append(arrow)
    return Diagram(cards, arrows, y - _GAP + 4)


def _wrapped(name: str, letters: int) -> list[str]:
    return textwrap.wrap(name, letters) or [name]


def _chance(source: Card, target: Card) -> float:
    return source.intention.onward[target.intention.number - 1]


def _is_main(source: Card, target: Card, cards: list[Card]) -> bool:
    """The two likeliest ways out of an intention, and the busiest way into it from above."""
    above = cards[: target.intention.number - 1]
    way_in = max(above, key=lambda card: card.intention.reach * _chance(card, target), default=None)
    chance = _chance(source, target)
    way_out = chance >= max(_MAIN, min(sorted(source.intention.onward)[-2:]))
    return way_out or (source is way_in and chance > 0 and target.intention.begins < _MAIN)


def _chips(hmm: Hmm, intention: Intention, top: float) -> list[Chip]:
    """The commonest leaves, in rows. Those of a deeper level follow their parent's name."""
    shares = {
        leaf: hmm.occupancy[hmm.leaf_of == index].sum()
        for index, leaf in enumerate(hmm.leaves)
        if leaf[0] == intention.name and len(leaf) > 1
    }
    shown = set(sorted(shares, key=lambda leaf: -shares[leaf])[:_MOST_LEAVES])
    rows: dict[str, list[tuple[str, str, bool]]] = {}
    for leaf in filter(shown.__contains__, shares):
        parent = PATH_SEPARATOR.join(leaf[1:-1])
        row = rows.setdefault(parent, [(f"{parent}:", parent, False)] if parent else [])
        row.append((leaf[-1], PATH_SEPARATOR.join(leaf), True))
    if len(shares) > len(shown):
        row.append((f"and {len(shares) - len(shown)} more", "Rarer leaves", False))
    chips, y, below = [], top, top
    for row in rows.values():
        x = float(_WIDTH)
        for name, title, is_leaf in row:
            lines = _wrapped(name, _CHIP_LETTERS)
            width, height = max(map(len, lines)) * _LETTER + 14, _CHIP_LINE * len(lines) + 7
            if x + width > _WIDTH - _MARGIN:
                x, y = _MARGIN + 4, below
            chips.append(Chip(round(x), y, round(width), height, lines, title, is_leaf))
            x, below = x + width + 6, max(below, y + height + 5)
    return chips


def _arrow(source: Card, target: Card, count: int) -> Arrow:
    span = target.intention.number - source.intention.number
    ends = (source.intention, target.intention, _chance(source, target))
    if span == 1:
        x, y = _LEFT + _WIDTH / 2, source.y + source.height
        return Arrow(*ends, f"M{x} {y}V{target.y - 9}", x + 28, y + _GAP / 2)
    x, side = (_LEFT, -1) if span > 0 else (_LEFT + _WIDTH, 1)
    # Longer arcs lie further out and hold their cards further apart, so that they nest.
    far = abs(span) / count
    leaves, arrives = 0.75 - 0.2 * far, 0.45 - 0.3 * far
    top = source.y + source.height * (leaves if span > 0 else 1 - leaves)
    bottom = target.y + target.height * (arrives if span > 0 else 1 - arrives)
    bulge = side * (40 + 160 * far)
    path = (
        f"M{x} {top:.0f}C{x + bulge:.0f} {top:.0f} {x + bulge:.0f} {bottom:.0f} {x + side * 9} {bottom:.0f}"
    )
    return Arrow(*ends, path, round(x + 0.75 * bulge), round((top + bottom) / 2))
