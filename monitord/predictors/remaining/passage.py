"""The time until a case reaches some activities or ends, from the chain and its waits, with no training of its own.

It is the wait for the next event, which silence prolongs, and then the rest of the way, which is simulated once.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from monitord.kernels.compiled import kernel
from monitord.parameters import Array
from monitord.predictors.base import Snapshots
from monitord.predictors.remaining.forecast import last_activities
from monitord.predictors.remaining.parameters import Durations
from monitord.predictors.remaining.quantiles import Mixture, survival_at

if TYPE_CHECKING:
    from monitord.model import Model

_WALKS, _MOST_STEPS, _POINTS = 400, 500, 48
_UNLIKELY, _UNSEEN = 1e-3, 1e-4


class Passage:
    def __init__(self, model: Model, waits: Durations, targets: Array, pauses: Array) -> None:
        """`targets` and `pauses` are [activity] masks. The wait after a pause takes no time."""
        self._wait = Mixture.of(waits)
        seconds = _walk(model, waits, targets, pauses)
        levels = (np.arange(_POINTS) + 0.5) / _POINTS
        self._points = np.unique([0, *(np.quantile(seconds[seconds > 0], levels) if seconds.any() else ())])
        nearest = np.searchsorted((self._points[1:] + self._points[:-1]) / 2, seconds)
        self._rest = np.array([np.bincount(each, minlength=len(self._points)) / _WALKS for each in nearest])

    def outlasting(self, at_event: Snapshots, rows: Array, waited: Array, due: Array) -> Array:
        """[row] The chance that it takes over `due` seconds from the last event, if it goes on after `waited`."""
        symbols = last_activities(at_event.records)
        return _outlasting(self._wait, self._points, self._rest, at_event.beliefs, symbols, rows, waited, due)


def _walk(model: Model, waits: Durations, targets: Array, pauses: Array) -> Array:
    """[state, walk] Seconds from the next event on."""
    hmm, random = model.hmm, np.random.default_rng(0)
    assert hmm.activities

    def draw(chances: Array, rows: Array) -> Array:
        """A column for each of `rows`. Each row is lifted by its number, so that one search serves all."""
        totals = (chances + 1e-12).cumsum(axis=1)
        lifted = (totals / totals[:, -1:] + np.arange(len(totals))[:, None]).ravel()
        return np.asarray(np.searchsorted(lifted, rows + random.random(len(rows))) % chances.shape[1])

    def draw_waits(reached: Array, rows: Array) -> Array:
        points = draw(np.diff(reached, axis=1, prepend=0).clip(min=0), rows) - random.random(len(rows))
        return np.asarray(np.interp(points, np.arange(len(waits.grid)), waits.grid))

    seconds, states = np.zeros(hmm.size * _WALKS), np.arange(hmm.size).repeat(_WALKS)
    going = np.arange(len(states))
    for _ in range(_MOST_STEPS):
        states = draw(hmm.transition, states)
        shown = draw(hmm.activities.probabilities, states)
        onward = ~targets[shown] & (random.random(len(states)) >= hmm.end[states])
        going, states, shown = going[onward], states[onward], shown[onward]
        if not len(going):
            break
        gaps = draw_waits(waits.by_state, states)
        if waits.by_activity is not None:
            by_activity = random.random(len(states)) < waits.activity_weight
            gaps = np.where(by_activity, draw_waits(waits.by_activity, shown), gaps)
        seconds[going] += gaps * ~pauses[shown]
    return seconds.reshape(hmm.size, _WALKS)


@kernel
def _outlasting(
    wait: Mixture,
    points: Array,
    rest: Array,
    beliefs: Array,
    symbols: Array,
    rows: Array,
    waited: Array,
    due: Array,
) -> Array:
    chances, survival, shares = np.zeros(len(rows)), np.empty(len(wait.grid)), np.empty(len(points))
    for at, row in enumerate(rows):
        survival[:], shares[:] = 0, 0
        for state, belief in enumerate(beliefs[row]):
            if belief > _UNLIKELY:
                for point in range(len(survival)):
                    survival[point] += belief * wait.by_state[state, point]
                for point in range(len(shares)):
                    shares[point] += belief * rest[state, point]
        if symbols[row] >= 0 and wait.activity_weight > 0:
            for point in range(len(survival)):
                survival[point] += wait.activity_weight * (
                    wait.by_activity[symbols[row], point] - survival[point]
                )
        so_far = survival_at(wait.grid, survival, waited[at]) if waited[at] > 0 else 1.0
        for point, share in enumerate(shares):
            allowed = due[at] - points[point]
            if allowed <= waited[at]:
                chances[at] += share
            elif so_far < _UNSEEN:  # longer than any wait in training: a Pareto tail, as for the quantiles
                chances[at] += share * waited[at] / allowed
            elif share > 0:
                chances[at] += share * survival_at(wait.grid, survival, allowed) / so_far
    return chances
