"""What the time left is learned from: cases at their events, and at moments drawn evenly in time."""

from typing import NamedTuple

import numpy as np

from monitord.events.cases import Cases
from monitord.parameters import Array

_MOST_EVENTS = 60_000
_MOST_MOMENTS = 30_000
_PER_WAIT = 2
"""Moments within one wait tell much the same, so together they weigh as about this many events."""


class Moments(NamedTuple):
    """[moment] A case that goes on, at some time."""

    event: Array
    """Its last so far."""
    waited: Array
    """Seconds since then."""
    left: Array
    """Seconds to its end, or to the log's if that comes first."""
    ends: Array
    """False where it is the log that ends."""
    weight: Array


def draw_moments(cases: Cases, random: np.random.Generator) -> Moments:
    """A case that may still be open counts twice, each by its chance: as ended, and as open until the log ends."""
    last, events = (cases.bounds[1:] - 1)[cases.case], len(cases.case)
    is_open, silence = cases.open_chance[cases.case], cases.silence_after(last)
    to_last = cases.seconds[last] - cases.seconds
    chances = np.concatenate([(1 - is_open) * ~cases.is_last, is_open])
    waits = np.concatenate([cases.gaps, np.where(cases.is_last, silence, cases.gaps)])
    left = np.concatenate([to_last, to_last + silence])

    at_events = systematic(chances, min(_MOST_EVENTS, round(chances.sum())), random)
    between = systematic(chances * waits, min(_MOST_MOMENTS, _PER_WAIT * len(at_events)), random)
    weight = min(1, _PER_WAIT * len(np.unique(between)) / len(between))
    drawn = np.concatenate([at_events, between])
    waited = np.concatenate([np.zeros(len(at_events)), random.random(len(between)) * waits[between]])
    weights = np.concatenate([np.ones(len(at_events)), np.full(len(between), weight)])
    return Moments(drawn % events, waited, left[drawn] - waited, drawn < events, weights)


def systematic(weights: Array, count: int, random: np.random.Generator) -> Array:
    """Systematic sampling: `count` indices, each about as often as its weight asks."""
    totals = np.cumsum(weights)
    return np.asarray(np.searchsorted(totals, (np.arange(count) + random.random()) / count * totals[-1]))
