"""Which intention a case will be in after a time, if it is still under way.

The chain and its waits by state make a semi-Markov process, whose renewal equation is solved on a grid of times.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import scipy

from monitord.hmm.chain import Hmm
from monitord.parameters import Array
from monitord.predictors.base import Silence
from monitord.predictors.remaining.parameters import Durations

if TYPE_CHECKING:
    from monitord.model import Model

_WAITING = "waiting"
"""In `Silence.shared`, what all horizons share: [row, state] that a case went on there, and that it still waits."""
_STEPS = 16
_SLIGHT = 1e-9
"""Keeps a case in its intention where the durations say that it cannot still be under way."""


def intentions_after(model: Model, silence: Silence, within: float) -> Array | None:
    """[row, intention] None where changes of readings move the chain, since no model knows how often they come."""
    hmm, present = model.hmm, silence.snapshots
    if not model.durations or hmm.clock == "changes":
        return None
    members = np.eye(len(hmm.intentions))[hmm.intention_of]
    if hmm.clock == "time":
        staying, moving = np.zeros(len(present)), present.beliefs @ (_flowed(hmm, within) @ members)
    else:
        gap = model.durations.gap
        if _WAITING not in silence.shared:
            beliefs = silence.at_event.beliefs * (1 - hmm.end)
            silence.shared[_WAITING] = beliefs, beliefs * _outlasting(gap, silence.seconds)
        beliefs, now = silence.shared[_WAITING]
        then = beliefs * _outlasting(gap, silence.seconds + within)
        staying, moving = then.sum(axis=1), (now - then) @ _after_next_event(hmm, gap, members, within)
    shares = moving.clip(min=0)
    shares[np.arange(len(present)), present["intention"]] += staying + _SLIGHT
    return np.asarray(shares / shares.sum(axis=1, keepdims=True))


def _flowed(hmm: Hmm, seconds: float) -> Array:
    """[from, to] Up to a factor: taking out the slowest decay keeps a long time from underflowing."""
    slowest = np.linalg.eigvals(hmm.generator).real.max()
    return np.asarray(scipy.linalg.expm((hmm.generator - slowest * np.eye(hmm.size)) * seconds))


def _outlasting(gap: Durations, seconds: Array) -> Array:
    """[row, state] The chance that the next event takes longer than `seconds` [row]."""
    chances = gap.outlasting_by_state(seconds)
    chances[seconds <= gap.grid[0]] = 1  # a wait that has only just begun may yet be one of the shortest
    return chances


def _after_next_event(hmm: Hmm, gap: Durations, members: Array, within: float) -> Array:
    """[state, intention] Where a case is under way after `within` seconds, if it leaves the state meanwhile."""
    waits = _waits_in_steps(gap, within / _STEPS)
    outlasting = (1 - waits.cumsum(axis=0)).clip(min=0)
    going = hmm.transition.sum(axis=1)
    onward = hmm.transition / going.clip(min=1e-300)[:, None]
    # Waits of no steps put the unknown on both sides of the equation.
    at_once = np.linalg.inv(np.eye(hmm.size) - (1 - 1e-9) * waits[0, :, None] * hmm.transition)
    entered = np.zeros(
        (_STEPS + 1, *members.shape)
    )  # [steps since the next event, state before it, intention]
    for step in range(_STEPS + 1):
        moved = np.einsum("ks,ksi->si", waits[step:0:-1], entered[:step])
        entered[step] = onward @ at_once @ (going[:, None] * (outlasting[step, :, None] * members + moved))
    return np.asarray(entered.mean(axis=0))


def _waits_in_steps(gap: Durations, step: float) -> Array:
    """[steps, state] Each wait is shared between the two nearest whole numbers of steps, which keeps its mean."""
    middles = (gap.grid + np.append(gap.grid[0], gap.grid[:-1])) / 2
    shares = (1 - np.abs(middles / step - np.arange(_STEPS + 1)[:, None])).clip(min=0)
    return np.asarray(shares @ np.diff(gap.by_state, prepend=0).T)
