"""Quantiles of a duration whose distribution depends on the hidden state."""

from typing import NamedTuple

import numpy as np

from monitord.kernels.compiled import uncounted
from monitord.kernels.vectors import mix_likely_rows, padded
from monitord.parameters import Array
from monitord.predictors.remaining.parameters import Durations


class Mixture(NamedTuple):
    """`Durations` in the form that the kernel reads: survival functions, whose tails stay precise in float32."""

    grid: Array
    by_state: Array
    by_activity: Array
    activity_weight: float

    @classmethod
    def of(cls, durations: Durations) -> "Mixture":
        by_activity = np.zeros((0, 0)) if durations.by_activity is None else durations.by_activity
        by_state, by_activity = (padded(1 - cdf) for cdf in (durations.by_state, by_activity))
        return cls(
            durations.grid, by_state, by_activity, durations.activity_weight if len(by_activity) else 0.0
        )


def quantiles(
    mixture: Mixture, beliefs: Array, symbols: Array, levels: Array, beyond: Array
) -> tuple[Array, Array]:
    """Seconds at `levels` [row, level], given that the duration exceeds `beyond` [row] where that is positive.

    Also returns the chance of that condition. `symbols` [row] is the last activity, negative if unknown.
    """
    found = np.empty(levels.shape), np.empty(len(beliefs))
    _quantiles(mixture, beliefs, symbols, levels, beyond, *scratch_for(mixture), *found)
    return found


def scratch_for(mixture: Mixture) -> tuple[Array, Array]:
    """The last two arguments of `mix`."""
    states, points = mixture.by_state.shape
    return np.empty(states, np.uint64), np.empty(points, np.float32)


@uncounted
def mix(mixture: Mixture, beliefs: Array, row: int, symbol: int, likely: Array, survival: Array) -> None:
    """Fills `survival` [point] for one row."""
    share = np.float32(mixture.activity_weight if symbol >= 0 else 0)
    mix_likely_rows(beliefs, row, mixture.by_state, likely, survival)
    if share > 0:
        for point in range(len(survival)):
            survival[point] += share * (mixture.by_activity[symbol, point] - survival[point])


@uncounted
def survival_at(grid: Array, survival: Array, seconds: float) -> float:
    point = 0
    for edge in grid:
        point += edge < seconds
    if point == 0 or point == len(grid):
        return 1.0 if point == 0 else 0.0
    part = (seconds - grid[point - 1]) / (grid[point] - grid[point - 1])
    return float(survival[point - 1] + part * (survival[point] - survival[point - 1]))


@uncounted
def seconds_at(grid: Array, survival: Array, chance: float) -> float:
    """The inverse of `survival_at`."""
    target, above = np.float32(chance), np.int32(0)
    for other in range(len(survival)):
        above = np.int32(above + (survival[other] > target))
    point = min(int(above), len(grid) - 1)
    found = grid[point]
    if point > 0 and survival[point] < target:
        part = (target - survival[point]) / (survival[point - 1] - survival[point])
        found -= part * (grid[point] - grid[point - 1])
    return float(found)


@uncounted
def _quantiles(
    mixture: Mixture,
    beliefs: Array,
    symbols: Array,
    levels: Array,
    beyond: Array,
    likely: Array,
    survival: Array,
    seconds: Array,
    outlasting: Array,
) -> None:
    for row in range(len(beliefs)):
        mix(mixture, beliefs, row, symbols[row], likely, survival)
        outlasting[row] = survival_at(mixture.grid, survival, beyond[row]) if beyond[row] > 0 else 1.0
        for column in range(levels.shape[1]):
            level = levels[row, column]
            if outlasting[row] < 1e-7:
                # Longer than anything seen: assume a Pareto tail, whose median is twice the wait so far.
                seconds[row, column] = beyond[row] / (1 - level)
            else:
                found = seconds_at(mixture.grid, survival, outlasting[row] * (1 - level))
                seconds[row, column] = max(found, beyond[row])
