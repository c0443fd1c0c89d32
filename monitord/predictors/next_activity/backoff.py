"""The n-gram back-off: each level of context refines the chances of the level below, and the lowest the chain's."""

from typing import NamedTuple

import numpy as np

from monitord.hmm.filtering import BEGINS
from monitord.kernels.compiled import inlined, kernel, uncounted
from monitord.parameters import Array
from monitord.predictors.next_activity.keys import LEVELS
from monitord.predictors.next_activity.parameters import NGrams

KNOWN_FROM = 2
"""Cases that must have ended with some counts for those to be known."""
_POSSIBLE = 0.005
"""The share of the steps from the last activity that one named by the counts must have."""
_TRUSTED = 8
"""Observations from which a context names the next activity in place of the chain."""
_PLAIN_LEVELS = 2
"""Those whose plain shares are given."""
_NEVER = 0.5
"""How often a step counts, in a plain share, that never followed its context."""


class Backoff(NamedTuple):
    """`NGrams` in the form that the kernel reads."""

    slots: Array
    """An open-addressing hash table of context numbers; -1 is empty."""
    keys: Array
    bounds: Array
    symbols: Array
    shares: Array
    """[entry] Its own part of a chance."""
    escape: Array
    """[context] The weight of the level below."""
    ending: Array
    """[context] The share of the end."""
    next: Array
    """[context] The commonest activity to follow, or -1 if there is too little to go by."""
    next_chance: Array
    known_ending: Array
    """[context]"""
    plain: Array
    """[entry] Its unsmoothed share of the context; for an activity that happened only once, of all steps."""
    unseen: Array
    """[context] The same for a step that has no entry."""
    plain_ending: Array
    """[context] The same for the end."""
    floor: float
    end: int

    @classmethod
    def of(cls, ngrams: NGrams) -> "Backoff":
        size, end, counts = len(ngrams.keys), len(ngrams.counted), ngrams.counts
        owner = np.repeat(np.arange(size), np.diff(ngrams.bounds))
        seen, totals = np.bincount(owner, counts, size), ngrams.totals()
        weight = seen + ngrams.strength[ngrams.level]
        shares = (counts - ngrams.discount[ngrams.level][owner]) / weight[owner]
        goes_on = ngrams.symbols != end
        onward = np.bincount(owner, counts * goes_on, size)
        first = np.flatnonzero(goes_on)[::-1]  # written last, the commonest stays
        best, chance = np.full(size, -1), np.zeros(size)
        best[owner[first]], chance[owner[first]] = (
            ngrams.symbols[first],
            counts[first] / onward[owner[first]],
        )
        return cls(
            _hash_table(ngrams.keys, 2 ** int(3 * size + 1).bit_length()),
            ngrams.keys,
            ngrams.bounds,
            ngrams.symbols,
            shares,
            escape=1 - np.bincount(owner, shares, size),
            ending=np.bincount(owner, shares * ~goes_on, size).astype(float),
            next=np.where(onward >= _TRUSTED, best, -1),
            next_chance=chance,
            known_ending=np.bincount(owner, counts * ~goes_on, size) >= KNOWN_FROM,
            plain=counts / np.where(totals[ngrams.symbols] == 1, totals.sum(), seen[owner]),
            unseen=_NEVER / seen,
            plain_ending=np.bincount(owner, counts * ~goes_on, size).clip(min=_NEVER) / seen,
            floor=ngrams.floor,
            end=end,
        )


@kernel
def _hash_table(keys: Array, size: int) -> Array:
    slots = np.full(size, -1, np.int32)
    for context, key in enumerate(keys):
        slot = key & (size - 1)
        while slots[slot] >= 0:
            slot = (slot + 1) & (size - 1)
        slots[slot] = context
    return slots


def find(table: Backoff, keys: Array) -> Array:
    """[row, level] The context of each key, or -1."""
    found = np.empty(keys.shape, np.int32)
    _find(table, keys, found)
    return found


@uncounted
def _find(table: Backoff, keys: Array, found: Array) -> None:
    slots = table.slots
    for row in range(len(keys)):
        for level in range(LEVELS):
            slot = keys[row, level] & (len(slots) - 1)
            while slots[slot] >= 0 and table.keys[slots[slot]] != keys[row, level]:
                slot = (slot + 1) & (len(slots) - 1)
            found[row, level] = slots[slot]


@inlined
def _shares(table: Backoff, context: int, symbol: int) -> tuple[float, float]:
    """The step's own part of its chance, and its plain share."""
    if context < 0:
        return 0.0, 1.0
    for entry in range(table.bounds[context], table.bounds[context + 1]):
        if table.symbols[entry] == symbol:
            return float(table.shares[entry]), float(table.plain[entry])
    return 0.0, float(table.unseen[context])


def back_off(
    table: Backoff, records: Array, previous: Array, keys: Array, evidence: Array, ends: Array
) -> Array:
    """Refines `next` of the last records, which hold the chain's own.

    Returns chances [6, event]: of the step and of ending after it; both again without the level of counts; and
    their least plain shares after the last one or two activities.
    `evidence` and `ends` [event] are the chain's own two chances.
    """
    chances = np.empty((6, len(previous)), np.float32)
    _back_off(table, records, previous, keys, evidence, ends, np.empty(keys.shape, np.int32), chances)
    return chances


@uncounted
def _back_off(
    table: Backoff,
    records: Array,
    previous: Array,
    keys: Array,
    evidence: Array,
    ends: Array,
    found: Array,
    chances: Array,
) -> None:
    _, _, _, _, _, escape, endings, nexts, next_chances, known_endings, _, _, plain_endings, floor, end = (
        table
    )
    _find(table, keys, found)
    first = len(records) - len(previous)
    for event in range(len(previous)):
        record, before = records[first + event], previous[event]
        chances[4, event] = chances[5, event] = 1
        step = (1 - floor) * evidence[event] + floor / (end + 1)
        ending = (1 - floor) * ends[event] + floor / (end + 1)
        for level in range(LEVELS):
            chances[2, event], chances[3, event] = step, ending
            context = (
                records[before].context[level]
                if before >= 0
                else found[-1, level]
                if before == BEGINS
                else -1
            )
            if context >= 0:
                own, plain = _shares(table, context, record.symbol)
                step = step * escape[context] + own
                if level < _PLAIN_LEVELS:
                    chances[4, event] = min(chances[4, event], plain)
            context = record.context[level] = found[event, level]
            if context >= 0:
                ending = endings[context] + escape[context] * ending
                if level < _PLAIN_LEVELS:
                    chances[5, event] = min(chances[5, event], plain_endings[context])
                overrules = nexts[context] >= 0
                if level == LEVELS - 1:  # counts know no order, and may name a step that cannot come now
                    overrules &= next_chances[context] > record.next_chance
                    last = found[event, 0]
                    overrules &= _shares(table, last, nexts[context])[0] >= _POSSIBLE * (1 - escape[last])
                if overrules:
                    record.next, record.next_chance = nexts[context], next_chances[context]
        record.novel = not record.midway and (context < 0 or not known_endings[context])
        chances[0, event], chances[1, event] = step, ending
