"""Joining intentions that the score keeps apart and a reader would not."""

from collections.abc import Callable

import numpy as np

from monitord.hmm.smoothing import Counts
from monitord.model import Array
from monitord_splitting.fitting import pooled

FEW_INTENTIONS = 3
# Twins share this much of what they show, and this many of the entries to one come from the other.
_ALIKE, _LINKED = 0.8, 0.5
# Events in an average visit. Anything shorter is a step, not an intention.
_BRIEF = 1.3


def without_twins(counts: Counts, groups: Array) -> Array:
    """[leaf] A phase of steady length fits best as a chain of copies, which belong in one intention."""
    return _joined(counts, groups, _twins)


def without_steps(counts: Counts, groups: Array) -> Array:
    """[leaf] While more than a few are left, a one-event intention that is no ending joins a neighbour."""
    return _joined(counts, groups, _briefest)


def _joined(counts: Counts, groups: Array, choose: Callable[[Counts, Array, Array], Array | None]) -> Array:
    """`choose` picks two groups, from their counts, `moves[from, to]` and `entries[group]`."""
    while True:
        total = pooled(counts, groups)
        moves = total.transition * (1 - np.eye(len(total.start)))
        pair = choose(total, moves, total.start + moves.sum(axis=0) + 1e-9)
        if pair is None:
            return groups
        groups = np.unique(np.where(groups == pair[0], pair[1], groups), return_inverse=True)[1]


def _twins(counts: Counts, moves: Array, entries: Array) -> Array | None:
    shown = counts.mass / (counts.mass.sum(axis=0) + 1e-9)
    linked = np.argwhere(moves > _LINKED * entries)
    return next((pair for pair in linked if shown[:, pair].min(axis=1).sum() > _ALIKE), None)


def _briefest(counts: Counts, moves: Array, entries: Array) -> Array | None:
    links = moves + moves.T
    closest = links.argmax(axis=1)
    # Joined to a stage that most cases leave for another, an ending would look like a case under way.
    is_ending = (counts.end > entries / 2) & (links.max(axis=1) + counts.end[closest] < entries[closest] / 2)
    length = np.where((links.max(axis=1) >= 1) & ~is_ending, counts.mass.sum(axis=0) / entries, np.inf)
    if len(length) <= FEW_INTENTIONS or length.min() > _BRIEF:
        return None
    return np.array([length.argmin(), closest[length.argmin()]])
