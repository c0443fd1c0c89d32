"""Ordering the states as a case meets them, and naming them after what they typically show."""

from collections.abc import Iterator

import numpy as np

from monitord.model import Array
from monitord.model.columns import ACTIVITY_SEPARATOR
from monitord.model.hmm import PATH_SEPARATOR, Path
from monitord_splitting.emitters import Emitter

_LONGEST = 48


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
        taken: set[str] = set()
        for group in sorted(
            siblings.values(), key=lambda each: np.average(position[each], weights=share[each])
        ):
            name = _unique(_name(emitter.typical(mass[:, group].sum(axis=1))), taken)
            if labels and not depth:
                name = labels[int(paths[group[0]][0])]
            taken.add(name)
            if len(group) == 1:
                yield group[0], (*above, name)
            else:
                yield from walk(group, depth + 1, (*above, name))

    return dict(walk(list(range(len(paths))), 0, ()))


def _name(typical: list[str]) -> str:
    """The two commonest activities if they fit, else one. Variants of one activity go by what they share."""
    stems = list(dict.fromkeys(word.split(ACTIVITY_SEPARATOR)[0] or word for word in typical))
    words = typical if len(typical) == 1 else stems
    both = " & ".join(words[:2])
    name = both if len(both) <= _LONGEST else words[0]
    if len(name) > _LONGEST:
        name = f"{name[: _LONGEST // 2]}…{name[1 - _LONGEST // 2 :]}"
    return name.replace(PATH_SEPARATOR, "-").strip() or "unnamed"


def _unique(name: str, taken: set[str]) -> str:
    numbered = (f"{name} ({number})" for number in range(2, len(taken) + 2))
    return next(each for each in (name, *numbered) if each not in taken)
