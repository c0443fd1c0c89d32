"""A model as a map: its intentions, the steps in each, the main flows between them, and the usual waits."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from monitord.hmm.chain import Hmm
from monitord.model.description import in_flow_order, in_process_order, traffic
from monitord.model.model import Model
from monitord.parameters import Array
from monitord.predictors.waiting_times import wait_counts_of, waits_so_far

MOST_DRAWN = 9
"""Steps in one intention."""
_RAREST_DRAWN = 0.01
"""Of an intention's events."""
_SLIGHT, _NOTABLE = 0.1, 0.25
"""Shares of what passes through a node. A slight flow is never drawn, and a notable one always."""
_TINY = 1e-300


class Flow(NamedTuple):
    source: str
    target: str
    weight: float
    """Relative to the strongest that is drawn with it."""


class Outline(NamedTuple):
    """Of one intention."""

    steps: list[str]
    """Its commonest activities, in process order. A sensor model has none."""
    flows: list[Flow]
    exits: list[Flow]
    """From a step to another intention."""


class Layout(NamedTuple):
    intentions: dict[str, Outline]
    """In process order."""
    flows: list[Flow]


class UsualWait(NamedTuple):
    """Seconds that the cases seen waiting after a step have waited so far, in a process that runs as in training."""

    median: float
    long: float
    """One in ten has waited longer."""


def layout_of(model: Model) -> Layout:
    hmm = model.hmm
    outlines = _outlines(model) if hmm.activities else dict.fromkeys(hmm.intentions, Outline([], [], []))
    flow = traffic(hmm)[1]
    return Layout(
        {name: outlines[name] for name in in_process_order(hmm)},
        _named(_pruned(flow), hmm.intentions, hmm.intentions),
    )


def usual_waits(model: Model) -> dict[str, UsualWait]:
    """By activity, but for those after which no case has waited."""
    if not (model.durations and model.hmm.activities):
        return {}
    counts = wait_counts_of(model)
    seconds = counts.so_far if counts and counts.so_far is not None else _waits_by_gaps(model)
    usual = zip(model.hmm.activities.symbols, map(UsualWait._make, seconds.tolist()), strict=True)
    return {name: wait for name, wait in usual if wait.long > 0}


def commonest_steps(hmm: Hmm, most: int) -> list[str]:
    if not hmm.activities:
        return []
    order = np.argsort(-hmm.occupancy @ hmm.activities.probabilities, kind="stable")
    return [hmm.activities.symbols[each] for each in order[:most]]


def _waits_by_gaps(model: Model) -> Array:
    """[activity, level] For a model that did not count its waits."""
    hmm = model.hmm
    assert model.durations
    assert hmm.activities
    gap, shown = model.durations.gap, hmm.activities.probabilities
    states = shown.T * (hmm.occupancy * (1 - hmm.end))  # [activity, state]
    reached = states @ gap.by_state
    if gap.by_activity is not None:  # it leaves out the first event of each case
        later = hmm.occupancy @ hmm.transition @ shown > hmm.occupancy @ shown / 2
        reached[later] = gap.by_activity[later]
    # Smoothing lends each activity some of the others' waits, and one long wait would outweigh all its own.
    seen = model.training.get("events", np.inf) * (hmm.occupancy @ shown + _TINY)
    reached = np.minimum(reached, reached[:, -1:] * (1 - 1 / seen.clip(min=2))[:, None])
    return np.array([waits_so_far(gap.grid, masses) for masses in np.diff(reached, prepend=0).clip(min=0)])


def _outlines(model: Model) -> dict[str, Outline]:
    hmm = model.hmm
    assert hmm.activities
    shown, symbols = hmm.activities.probabilities, hmm.activities.symbols
    members = np.eye(len(hmm.intentions))[hmm.intention_of]  # [state, intention]
    moves = hmm.occupancy[:, None] * hmm.transition
    starts = hmm.start * max(hmm.occupancy @ hmm.end, 1e-6)
    correction, outlines = _correction(model, shown.T @ moves @ shown), {}
    for number, name in enumerate(hmm.intentions):
        own = shown * members[:, [number]]  # [state, activity]
        visits = hmm.occupancy @ own
        drawn = np.argsort(-visits, kind="stable")[:MOST_DRAWN]
        drawn = drawn[visits[drawn] >= min(_RAREST_DRAWN * visits.sum(), visits.max())]
        onward = own[:, drawn].T @ moves  # [step, state]
        within = onward @ own[:, drawn] * correction[np.ix_(drawn, drawn)]
        entering = (starts + (1 - members[:, number]) @ moves) @ own[:, drawn]
        np.fill_diagonal(within, 0)
        leaving = onward @ members
        leaving[:, number] = 0
        leaving[leaving < _NOTABLE * leaving.max()] = 0
        flow = _pruned(np.pad(np.hstack([within, leaving]), [(0, len(hmm.intentions)), (0, 0)]))
        steps = [symbols[each] for each in drawn]
        outlines[name] = Outline(
            [steps[each] for each in in_flow_order(entering, within)],
            _named(flow[:, : len(steps)], steps, steps),
            _named(flow[:, len(steps) :], steps, hmm.intentions),
        )
    return outlines


def _correction(model: Model, expected: Array) -> Array:
    """[activity, next] Factors from the chain's successions to those counted. The chain allows some that never were."""
    if not model.ngrams:
        return np.ones_like(expected)
    counted = model.ngrams.successions()[:-1, :-1]
    return np.asarray(counted / max(counted.sum(), 1) * expected.sum() / (expected + 1e-12))


def _pruned(flow: Array) -> Array:
    """[from, to] Each node's strongest way in and out, and any other notable way out. The strongest becomes 1."""
    through = np.maximum(flow.sum(axis=0), flow.sum(axis=1))
    strongest = (flow == flow.max(axis=0)) | (flow == flow.max(axis=1, keepdims=True))
    kept = strongest & (flow >= _SLIGHT * np.minimum.outer(through, through))
    kept |= flow >= _NOTABLE * through[:, None]
    return np.asarray(flow * kept / max(flow.max(), _TINY))


def _named(flow: Array, sources: Sequence[str], targets: Sequence[str]) -> list[Flow]:
    return [Flow(sources[a], targets[b], round(float(flow[a, b]), 4)) for a, b in np.argwhere(flow > 0)]
