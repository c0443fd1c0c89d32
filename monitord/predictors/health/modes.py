"""From the chain's states to modes. A chain also cuts through drift and noise, and such pieces are joined again."""

import numpy as np
import polars as pl

from monitord.events.cases import Cases
from monitord.parameters import Array

_APART = 4.5
"""Standard deviations between two modes. The halves of a steady drift lie 3.5 apart."""
_RECURS, _FAR_APART = 4, 12.0
"""A mode with fewer visits may be a swing of slow noise, and must lie further from all others."""
_FEWEST = 30
"""Samples in a mode."""
_BRIEFEST = 3
"""Samples in its median visit."""


def visits(labels: Array, case: Array) -> Array:
    """[visit + 1] The bounds of the runs of one label within one case."""
    return np.flatnonzero(np.r_[True, (labels[1:] != labels[:-1]) | (case[1:] != case[:-1]), True])


def comparable(cases: Cases, readings: Array) -> Array:
    """[event, sensor] The `readings` that stand at each event, standardised and without their machine's own level."""
    each, frame = pl.exclude("case"), pl.DataFrame(readings, nan_to_null=True, orient="row")
    filled = frame.with_columns(case=cases.case).with_columns(
        each.forward_fill().backward_fill().over("case")
    )
    if not cases.ended.any():  # the middle of its range depends little on how much a machine is used
        filled = filled.with_columns(each - ((each.quantile(0.02) + each.quantile(0.98)) / 2).over("case"))
    standardised = pl.when(each.max() > each.min()).then((each - each.mean()) / each.std())
    return filled.select(standardised.fill_null(0)).to_numpy()


def join_states(state: Array, states: int, readings: Array, case: Array) -> Array:
    """[state] Its mode, given the likeliest `state` [sample] and standardised `readings` [sample, sensor]."""
    mode_of = np.arange(states)
    while len(used := np.unique(labels := mode_of[state])) > 1:
        distances = _distances([readings[labels == each] for each in used])
        bounds = visits(labels, case)
        lengths, visited = np.diff(bounds), labels[bounds[:-1]]
        slight = [
            lengths[visited == each].sum() < _FEWEST or np.median(lengths[visited == each]) < _BRIEFEST
            for each in used
        ]
        is_rare = np.bincount(np.searchsorted(used, visited)) < _RECURS
        too_close = distances < np.where(is_rare, _FAR_APART, _APART)[:, None]
        distances[~too_close if too_close.any() else np.logical_not(slight)] = np.inf
        if np.isinf(distances.min()):
            break
        one, other = np.unravel_index(distances.argmin(), distances.shape)
        mode_of[mode_of == used[one]] = used[other]
    return np.asarray(np.searchsorted(used, mode_of).clip(max=len(used) - 1))


def _distances(groups: list[Array]) -> Array:
    """[group, group] In spreads, by the sensor that tells two apart best. Infinite on the diagonal.

    Among many sensors together, some direction would keep any two groups apart.
    """
    low, middle, high = np.array([np.quantile(each, [0.1, 0.5, 0.9], axis=0) for each in groups]).transpose(
        1, 0, 2
    )
    variances = ((high - low) / 2.56) ** 2 + 1e-4
    distances = (np.abs(middle[:, None] - middle) / np.sqrt((variances[:, None] + variances) / 2)).max(axis=2)
    np.fill_diagonal(distances, np.inf)
    return np.asarray(distances)
