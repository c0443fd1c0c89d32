"""Stages as groups of activities, for logs in which most activities happen once in a case.

Splitting finds sets of activities that recur together. Where little recurs it finds the variants of a process
instead. There the stages are the groups that best explain the order of events, as `Precedence` scores it.
"""

from itertools import combinations

import numpy as np
import polars as pl

from monitord.events.cases import Cases
from monitord.model import Array
from monitord.training.groups import UNGROUPED
from monitord_splitting import Settings
from monitord_splitting.precedence import Precedence, precedence_of
from monitord_splitting.search import joining
from monitord_splitting.traces import positions

# Little recurs below this share of the repeats that chance would give, or in a median case of fewer steps.
_REPEATS, _STEPS = 0.6, 5
_READABLE = 10
# What a stage must add to the score, in nats a case. The order of a case is worth ln 2 at most.
_STAGE_COST = 0.002
_FIRST_STAGES = 40


def little_recurs(work: pl.DataFrame) -> bool:
    """Given the `work_items` of a log. Taking up again the work that was last opened is no repeat."""
    resumes = (pl.col("opens") & pl.col("name").eq_missing(pl.col("name").shift())).over("case")
    steps = work.filter(~pl.col("closes")).filter(~resumes).select("case", "name")
    lengths, counts = (steps.group_by(key).len()["len"].to_numpy() for key in ("case", "name"))
    # A state emits with replacement, so a chain repeats an activity about as often as a Poisson count does.
    rate = counts / len(lengths)
    by_chance = len(lengths) * (rate + np.expm1(-rate)).sum()
    return bool(steps.height - steps.n_unique() < _REPEATS * by_chance or np.median(lengths) < _STEPS)


def stages_of(cases: Cases, work: pl.DataFrame, group: Array, settings: Settings) -> Array:
    """[event] Its stage. Those with a given `group[event]` keep its number, and no other activity joins them."""
    fixed, is_free = group.max() + 1, group == UNGROUPED
    # Closing work that began earlier does not take a case back to that stage.
    moves = ~(is_free & work["closes"].to_numpy())
    item, name = group.copy(), work["name"].to_physical().to_numpy()
    item[is_free & moves] = fixed + _renumbered(name[is_free & moves])
    item = item[moves]
    steps = Cases(
        cases.columns, cases.events.filter(moves), np.append(0, moves.cumsum())[cases.bounds], cases.ended
    )
    most = max(fixed + 1, min(fixed + _READABLE, settings.max_intentions, settings.max_leaves))
    if item.max() >= fixed:
        item = _searched(precedence_of(steps, item), _by_position(steps, item, fixed), fixed, most)[item]
    return np.asarray(item[moves.cumsum() - 1])


def _by_position(cases: Cases, shown: Array, fixed: int) -> Array:
    """[item] Many small stages of items with a like place in their cases, given the item `shown[event]`."""
    events = np.bincount(shown)
    stage = np.arange(len(events))
    if len(events) > fixed + _FIRST_STAGES:
        order = fixed + np.argsort(
            (np.bincount(shown, positions(cases.bounds)) / events)[fixed:], kind="stable"
        )
        passed = events[order].cumsum()
        stage[order] = fixed + (passed - events[order] / 2) * _FIRST_STAGES // passed[-1]
    return _renumbered(stage)


def _searched(precedence: Precedence, stage: Array, fixed: int, most: int) -> Array:
    """[item] Moves items and merges two stages in turn, down to one, and returns the best grouping on the way."""
    found = []
    while True:
        stage = _settled(precedence, stage, fixed)
        size, pooled = stage.max() + 1, precedence.pooled(stage)
        if size <= most:
            found.append((pooled.score() - _STAGE_COST * size, stage))
        merges = [joining(size, *pair) for pair in combinations(range(fixed, size), 2)]
        if not merges:
            return max(found, key=lambda each: each[0])[1]
        stage = max(merges, key=lambda each: pooled.pooled(each).score())[stage]


def _settled(precedence: Precedence, stage: Array, fixed: int) -> Array:
    """[item] Moves items to the stage that suits them, as k-means does, while that raises the score."""
    while True:
        affinity, reached = precedence.affinity(stage), precedence.pooled(stage).score()
        best = fixed + affinity[:, fixed:].argmax(axis=1)
        gain = np.diff(np.take_along_axis(affinity, np.column_stack([stage, best]), axis=1)).ravel()
        movers = fixed + np.argsort(-gain[fixed:], kind="stable")[: np.count_nonzero(gain[fixed:] > 0)]
        # Moves made at once can undo each other, so ever fewer of the best are tried.
        while len(movers):
            moved = stage.copy()
            moved[movers] = best[movers]
            if precedence.pooled(moved := _renumbered(moved)).score() > reached + 1e-9:
                break
            movers = movers[: len(movers) // 2]
        else:
            return stage
        stage = moved


def _renumbered(stage: Array) -> Array:
    return np.unique(stage, return_inverse=True)[1]
