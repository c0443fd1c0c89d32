"""The filter step, for a whole batch of interleaved cases.

`beliefs` has one row for each event, after the rows that earlier batches left. `previous[event]` is the row
of the same case's last event, so the order of other cases' events cannot matter.
"""

from typing import NamedTuple

import numpy as np
import scipy

from monitord.hmm.chain import Hmm
from monitord.kernels.compiled import kernel
from monitord.kernels.vectors import mix_rows, padded
from monitord.parameters import Array

BEGINS, MIDWAY = -1, -2
"""`previous` of a case's first event: at its beginning, or at some point in its life."""
UNKNOWN, REPEAT = -1, -2
"""`index` of an event that the model cannot read, and of a sample that brings no news."""

_NEGLIGIBLE = np.float32(1e-18)  # smaller weights become zero, before they turn denormal and slow
_LONGEST_SECONDS = 4e11  # the years 1 to 9999
_CONTRADICTION = 2.0
"""A sample contradicts a belief if a blind guess at the state makes it this many times likelier."""
_GLITCH = 1e-5
"""Where a case may jump, the chance that a sample says nothing of its state. So it takes more than one to move it."""


class Chain(NamedTuple):
    """An `Hmm`'s dynamics in the form that the kernels read."""

    priors: Array
    """[2, state] float32, indexed by `MIDWAY` and `BEGINS`."""
    transition: Array
    """[from, to] `padded`. Under the time clock, for one `tick`."""
    tick: float
    """Seconds; 0 unless time moves the chain."""
    powers: Array
    """[k, from, to] Where a case is after 2^k ticks, given that it goes on."""
    lasting: Array
    """[k, from] The chance that it does, relative to that from the most lasting state."""
    log_lasting: Array
    """[k] The log of the most lasting state's chance."""
    jump_rate: float = 0.0

    @classmethod
    def of(cls, hmm: Hmm) -> "Chain":
        first = (1 - hmm.midway) * hmm.start + hmm.midway * hmm.occupancy
        priors = _single(np.stack([hmm.occupancy, first]))
        if hmm.clock != "time":
            return cls(
                priors,
                padded(_single(hmm.transition)),
                0.0,
                np.zeros((0, 0, 0)),
                np.zeros((0, 0)),
                np.zeros(0),
            )
        # Within so short a tick, interpolating linearly is exact to about 1e-7.
        tick = float(1e-3 / max(np.abs(hmm.generator).max(), 1e-12))
        step = scipy.linalg.expm(hmm.generator * tick).clip(min=0)
        squarings = _squarings(step, int(np.log2(_LONGEST_SECONDS / tick)) + 1)
        return cls(priors, padded(_single(step)), tick, *squarings, hmm.jump_rate)


def _single(array: Array) -> Array:
    return np.ascontiguousarray(np.where(array < _NEGLIGIBLE, 0, array), dtype=np.float32)


def _squarings(step: Array, count: int) -> tuple[Array, Array, Array]:
    """Squares `step` repeatedly, with each row's mass kept apart as a log so that a year's gap cannot underflow."""
    powers, logs = [step / step.sum(axis=1, keepdims=True)], [np.log(step.sum(axis=1))]
    for _ in range(min(count, 62) - 1):
        with np.errstate(divide="ignore"):
            halfway = np.log(powers[-1]) + logs[-1]
        largest = halfway.max(axis=1)
        square = np.exp(halfway - largest[:, None]) @ powers[-1]
        mass = square.sum(axis=1)
        powers.append(np.where(square < 1e-100, 0, square / mass[:, None]))
        logs.append(logs[-1] + largest + np.log(mass))
    best = np.max(logs, axis=1)
    return np.array(powers), np.exp(np.maximum(np.array(logs) - best[:, None], -200)), best


@kernel
def _flow(chain: Chain, beliefs: Array, row: int, seconds: float, onward: Array, scratch: Array) -> float:
    """Fills `onward` with the belief `seconds` later, given that the case goes on. Returns that chance's log."""
    ticks = min(seconds / chain.tick, 2.0 ** len(chain.powers) - 1)
    whole = np.int64(ticks)
    mix_rows(beliefs, row, chain.transition, onward)
    now, then = scratch[0], scratch[1]
    for state in range(len(now)):
        now[state] = beliefs[row, state] + (ticks - whole) * (onward[state] - beliefs[row, state])
    log_going = 0.0
    for k in range(len(chain.powers)):
        if (whole >> k) & 1:
            mass = 0.0
            for state in range(len(now)):
                then[state], now[state] = now[state] * chain.lasting[k, state], 0
                mass += then[state]
            log_going += np.log(mass) + chain.log_lasting[k]
            for source in range(len(now)):
                weight = then[source] / mass
                if weight > 1e-100:
                    for target in range(len(now)):
                        now[target] += weight * chain.powers[k, source, target]
    mass = now.sum()
    for state in range(len(now)):
        onward[state] = now[state] / mass if now[state] > _NEGLIGIBLE else 0
    return float(log_going + np.log(mass))


@kernel
def flow(chain: Chain, beliefs: Array, seconds: Array) -> Array:
    """Moves each belief on by its `seconds`, in place. Returns the chances that the cases still go on."""
    onward, scratch = np.empty_like(chain.transition[0]), np.empty((2, beliefs.shape[1]))
    going = np.empty(len(beliefs))
    for row in range(len(beliefs)):
        going[row] = np.exp(_flow(chain, beliefs, row, seconds[row], onward, scratch))
        for state in range(beliefs.shape[1]):
            beliefs[row, state] = onward[state]
    return going


@kernel
def _recover(
    chain: Chain, table: Array, seen: int, before: int, onward: Array, beliefs: Array, row: int
) -> None:
    """After an event that makes no sense, keeps four explanations alive until the next event picks one."""
    states = beliefs.shape[1]
    explanations, skipped = np.empty((4, states), np.float32), np.empty_like(onward)
    mix_rows(onward.reshape(1, -1), 0, chain.transition, skipped)
    for state in range(states):
        likelihood = 0 if seen == UNKNOWN else table[seen, state]
        explanations[0, state] = beliefs[before, state] if before >= 0 else onward[state]  # an extra event
        explanations[1, state] = onward[state]  # in place of the right one
        explanations[2, state] = skipped[state] * likelihood  # after a skipped step
        explanations[3, state] = chain.priors[MIDWAY, state] * likelihood  # after a jump
        beliefs[row, state] = 0
    for explanation in explanations:
        mass = explanation.sum() + 1e-30
        for state in range(states):
            beliefs[row, state] += explanation[state] / mass
    mass = beliefs[row].sum()
    for state in range(states):
        beliefs[row, state] /= mass


@kernel
def _contradicts(chain: Chain, table: Array, seen: int, chance: float) -> bool:
    """`chance`: that of the sample under the belief."""
    blind = 0.0
    for state in range(table.shape[1]):
        blind += chain.priors[MIDWAY, state] * table[seen, state]
    return blind > _CONTRADICTION * chance


@kernel
def _weigh_with_jumps(
    chain: Chain, table: Array, seen: int, seconds: float, onward: Array, beliefs: Array, row: int
) -> None:
    """Puts a little belief in every state, from which readings that go on contradicting the rest can build."""
    jumped, total = -np.expm1(-chain.jump_rate * seconds), 0.0
    for state in range(beliefs.shape[1]):
        prior = (1 - jumped) * onward[state] + jumped * chain.priors[MIDWAY, state]
        beliefs[row, state] = prior * (table[seen, state] + _GLITCH)
        total += beliefs[row, state]
    for state in range(beliefs.shape[1]):
        weight = beliefs[row, state] / total
        beliefs[row, state] = weight if weight > _NEGLIGIBLE else 0


@kernel
def filter_events(
    chain: Chain, table: Array, index: Array, previous: Array, gaps: Array, doubt: float, beliefs: Array
) -> Array:
    """Fills the last rows of `beliefs` [row, state] with P(state | the case's events so far).

    `table[index[event], state]` is the likelihood of an event, and `gaps` are seconds since the previous.
    Returns each event's chance given its case's past. One at or below `doubt` is not taken at face value.
    """
    states = beliefs.shape[1]
    first, priors, transition = len(beliefs) - len(index), chain.priors, chain.transition
    onward, scratch = np.empty_like(transition[0]), np.empty((2, states))
    evidence = np.ones(len(index), np.float32)
    for event in range(len(index)):
        row, before, seen = first + event, previous[event], index[event]
        if seen == REPEAT:
            for state in range(states):
                beliefs[row, state] = beliefs[before, state]
            continue
        if before < 0:
            for state in range(states):
                onward[state] = priors[before, state]
        elif chain.tick > 0:
            _flow(chain, beliefs, before, gaps[event], onward, scratch)
        else:
            mix_rows(beliefs, before, transition, onward)
        total = np.float32(0)
        if seen != UNKNOWN:
            for state in range(states):
                total += onward[state] * table[seen, state]
        evidence[event] = total
        if (
            chain.jump_rate > 0
            and before >= 0
            and seen != UNKNOWN
            and _contradicts(chain, table, seen, float(total))
        ):
            _weigh_with_jumps(chain, table, seen, gaps[event], onward, beliefs, row)
        elif total > doubt and total > _NEGLIGIBLE:
            scale = np.float32(1) / total
            for state in range(states):
                weight = onward[state] * table[seen, state] * scale
                beliefs[row, state] = weight if weight > _NEGLIGIBLE else np.float32(0)
        else:
            _recover(chain, table, seen, before, onward, beliefs, row)
    return evidence
