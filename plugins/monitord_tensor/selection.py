"""Choosing the number of states: one that fits the counts, and whose states survive perturbing them."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from monitord.model import Array
from monitord_tensor.factorization import Factors, factorize
from monitord_tensor.moments import Moments

STABLE = 0.6
"""The least silhouette of a state that counts as found again in each run."""
_SIGNIFICANT = 2.0  # times the gain that noise alone would give
_MISFIT = 3.0  # times the noise, which understates that of overlapping windows
_PRECISION = 1e-3  # of the gain that noise alone would give
# Every run gets the first sweeps, and only the leading fifth the rest.
_HEAT, _FINAL = 100, 2_000


class Candidate(NamedTuple):
    size: int
    emission: Array
    """[symbol, state] The centroids."""
    joint: Array
    """[from, to]"""
    silhouettes: Array
    """[state]"""
    objective: float
    """The lowest on the unperturbed counts."""

    @property
    def is_stable(self) -> bool:
        return bool(self.silhouettes.min() >= STABLE)


class Choice(NamedTuple):
    chosen: Candidate
    doubt: str | None
    """Why the data does not identify the size, if it does not."""


def candidate(moments: Moments, size: int, ensemble: int, seed: int, pool: Executor) -> Candidate:
    best = sorted(race(moments, size, ensemble, seed, pool), key=lambda run: run.objective)[: ensemble // 10]
    objective = min(pool.map(lambda run: _solve(moments, run, _FINAL).objective, best))
    return Candidate(size, *centroids(best), objective)


def race(moments: Moments, size: int, ensemble: int, seed: int, pool: Executor) -> list[Factors]:
    """A factorization for each member of the ensemble."""
    counts, starts = zip(*(member(moments, size, seed, run) for run in range(ensemble)), strict=True)
    runs = list(pool.map(_solve, counts, starts))
    leading = np.argsort([run.objective for run in runs], kind="stable")[: ensemble // 5]
    finished = dict(
        zip(leading, pool.map(lambda at: _solve(counts[at], runs[at], _FINAL), leading), strict=True)
    )
    return [finished.get(at, run) for at, run in enumerate(runs)]


def _solve(moments: Moments, start: Factors, sweeps: int = _HEAT) -> Factors:
    return factorize(moments, start, sweeps, _PRECISION * moments.chance_gain(len(start.joint)))


def member(moments: Moments, size: int, seed: int, run: int) -> tuple[Moments, Factors]:
    """The counts and the starting point of one run of the ensemble."""
    rng = np.random.default_rng([seed, size, run])
    return moments.perturbed(rng), Factors.random(moments.symbols, size, rng)


def centroids(runs: list[Factors]) -> tuple[Array, Array, Array]:
    """The emission, joint and silhouettes of clusters that each take one state from every run."""
    centre = runs[0].emission.T
    for _ in range(5):
        orders = [linear_sum_assignment(cdist(centre, run.emission.T, "cosine"))[1] for run in runs]
        states = np.array([run.emission.T[order] for run, order in zip(runs, orders, strict=True)])
        centre = states.mean(axis=0)
    joint = np.mean(
        [run.joint[np.ix_(order, order)] for run, order in zip(runs, orders, strict=True)], axis=0
    )
    return centre.T, joint / joint.sum(), silhouettes(states)


def silhouettes(states: Array) -> Array:
    """[cluster] The mean silhouette by cosine distance, from `states[run, cluster, symbol]`."""
    runs, size, symbols = states.shape
    if size == 1:
        return np.ones(1)
    points = states.reshape(-1, symbols)
    total = cdist(points, points, "cosine").reshape(runs, size, runs, size).sum(axis=2)  # [run, own, other]
    within = total.diagonal(axis1=1, axis2=2) / (runs - 1)
    nearest = np.where(np.eye(size, dtype=bool), np.inf, total / runs).min(axis=2)
    return np.asarray(((nearest - within) / np.maximum(nearest, within).clip(min=1e-9)).mean(axis=0))


def survey(moments: Moments, most: int, fit: Callable[[int], Candidate]) -> Iterator[Candidate]:
    """The sizes from 1, until two in a row gain nothing."""
    found: list[Candidate] = []
    for size in range(1, most + 1):
        found.append(fit(size))
        yield found[-1]
        if _gaining(moments, found)[-1].size <= size - 2:
            return


def choose(moments: Moments, candidates: list[Candidate]) -> Choice:
    """The largest stable size that fits better than the smaller ones by more than chance."""
    gaining = _gaining(moments, candidates)
    chosen = [each for each in gaining if each.is_stable][-1]
    doubt = None
    if chosen.objective > _MISFIT * moments.noise + 1e-12:
        doubt = (
            "larger models fit better, but their states change from run to run"
            if chosen is not gaining[-1]
            else "even the best size tried misfits the counts by more than their noise"
        )
    elif chosen.size == 1 and moments.symbols > 1:
        doubt = "the order of the observations shows nothing beyond sampling noise"
    return Choice(chosen, doubt)


def _gaining(moments: Moments, candidates: list[Candidate]) -> list[Candidate]:
    kept = candidates[:1]
    for each in candidates[1:]:
        chance = sum(map(moments.chance_gain, range(kept[-1].size + 1, each.size + 1)))
        if kept[-1].objective - each.objective > _SIGNIFICANT * chance:
            kept.append(each)
    return kept
