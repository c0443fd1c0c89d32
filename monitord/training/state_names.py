"""Ordering the states as a case meets them, and naming them after what they typically show."""

from collections.abc import Iterator

import numpy as np

from monitord.events.column_spec import ACTIVITY_SEPARATOR
from monitord.hmm.chain import PATH_SEPARATOR, Path
from monitord.model import Array
from monitord.training.emitters import Emitter

_LONGEST = 40


def named(
    paths: tuple[Path, ...], mass: Array, position: Array, emitter: Emitter, labels: tuple[str, ...]
) -> dict[int, Path]:
    """The new path of each leaf, in the new order, given `mass[row, leaf]` and its mean `position[leaf]`.

    With `labels`, a path starts with the number of its label.
    """
    share = mass.sum(axis=0) + 1e-9

    def walk(leaves: list[int], depth: int, above: Path) -> Iterator[tuple[int, Path]]:
        siblings: dict[str, list[int]] = {}
        for leaf in leaves:
            siblings.setdefault(paths[leaf][depth], []).append(leaf)
        groups = sorted(siblings.values(), key=lambda each: np.average(position[each], weights=share[each]))
        taken: set[str] = set()
        for group, words in zip(
            groups, _own_words([mass[:, each].sum(axis=1) for each in groups], emitter), strict=True
        ):
            name = unique(_name(words), taken)
            if labels and not depth:
                name = labels[int(paths[group[0]][0])]
            taken.add(name)
            if len(group) == 1:
                yield group[0], (*above, name)
            else:
                yield from walk(group, depth + 1, (*above, name))

    return dict(walk(list(range(len(paths))), 0, ()))


def _own_words(masses: list[Array], emitter: Emitter) -> list[list[str]]:
    """The typical words of each sibling, without those that head a larger one, if that leaves any."""
    words = [emitter.typical(mass) for mass in masses]
    heads: set[str] = set()
    for sibling in np.argsort([-mass.sum() for mass in masses], kind="stable"):
        words[sibling] = [word for word in words[sibling] if _stem(word) not in heads] or words[sibling]
        heads.add(_stem(words[sibling][0]))
    return words


def _stem(word: str) -> str:
    return word.split(ACTIVITY_SEPARATOR)[0] or word


def _name(typical: list[str]) -> str:
    """The first two words if they fit, else one. Variants of one activity go by what they share."""
    words = typical if len(typical) == 1 else list(dict.fromkeys(map(_stem, typical)))
    # In alphabetical order, so that a near tie does not rename it.
    both = " & ".join(sorted(words[:2]))
    return shortened(both if len(both) <= _LONGEST else words[0])


def shortened(name: str) -> str:
    """Fit to be part of a path."""
    if len(name) > _LONGEST:
        name = f"{name[: _LONGEST // 2]}…{name[1 - _LONGEST // 2 :]}"
    return name.replace(PATH_SEPARATOR, "-").strip() or "unnamed"


def unique(name: str, taken: set[str]) -> str:
    """With a number, if the name is taken."""
    numbered = (f"{name} ({number})" for number in range(2, len(taken) + 2))
    return next(each for each in (name, *numbered) if each not in taken)
