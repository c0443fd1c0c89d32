"""How much a column helps on later cases, and the columns that help most together."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from monitord.parameters import Array
from monitord.training.attributes.column import Column
from monitord.training.attributes.targets import PERIODS, PRIOR, Target, activities_of, crossed

_MOST_TAKEN = 12
_LEAST_SHARE, _LEAST_WORTH = 0.002, 0.005
"""For one target, and for all together."""
_LATEST, _FADING = 2, 0.5
"""The periods that count as lately, and the weight of each period before them against the next."""
_BESIDE = 2.0
"""Standard errors by which a column that clearly helps by itself must still help beside others."""
_PROMISING = 1.0
"""Standard errors. A column that shows less by itself is not tried beside others."""
_AS_CODES = 1.5
"""Whole numbers are taken for codes if they then help so many times as much."""


class Gain(NamedTuple):
    share: float = 0.0
    """Of the squared error."""
    certainty: float = 0.0
    """In standard errors."""


class Trial:
    """A column's groups, alone and by activity, as predictors of what is left to explain."""

    def __init__(self, column: Column, targets: Sequence[Target], needed: float) -> None:
        """A gain is clear from `needed` standard errors on."""
        self.column, groups = column, column.groups()
        self._groupings, self._needed = (groups, crossed(groups, activities_of(column.cases))), needed
        self.measure(targets)
        if self.worth:
            self._needed = _BESIDE

    @classmethod
    def of(cls, column: Column, targets: Sequence[Target], needed: float) -> "Trial":
        """Of the reading that helps more."""
        plain, *as_codes = (cls(each, targets, needed) for each in column.readings())
        return next((each for each in as_codes if each.worth > _AS_CODES * plain.worth), plain)

    def measure(self, targets: Sequence[Target]) -> None:
        self.shares: dict[str, float] = {}
        """Of the targets that it clearly helps."""
        self.certainty = 0.0
        for target in targets:
            gains = [gain for groups in self._groupings for gain in _gains(target, groups)]
            self.certainty = max(self.certainty, *(gain.certainty for gain in gains))
            share = max((gain.share for gain in gains if gain.certainty >= self._needed), default=0)
            if share >= _LEAST_SHARE:
                self.shares[target.name] = share

    @property
    def worth(self) -> float:
        """0 where the gain would not make up for one more thing that can drift."""
        total = sum(self.shares.values())
        return total if total >= _LEAST_WORTH else 0

    @property
    def size(self) -> int:
        """The number of its groups."""
        return int(self._groupings[0].max()) + 1

    @property
    def is_promising(self) -> bool:
        return self.certainty >= _PROMISING

    def explain(self, targets: Sequence[Target]) -> list[Target]:
        """What is left to explain beside it."""
        alone, by_activity = self._groupings
        return [_rest(_rest(each, alone), by_activity) for each in targets]


def glance(column: Column, targets: Sequence[Target]) -> float:
    """A rough `Trial.certainty` for a fraction of the work: every other case is foretold from the rest."""
    certainty = 0.0
    for reading in column.readings():
        alone = reading.groups()
        for groups, target in product((alone, crossed(alone, activities_of(column.cases))), targets):
            groups, is_known = groups[target.events], target.case % 2
            sums = np.column_stack([np.bincount(groups, each * is_known) for each in target.residuals.T])
            means = sums / (np.bincount(groups, is_known) + PRIOR)[:, None]
            certainty = max(certainty, _gain(target, means[groups] * (1 - is_known)[:, None], 0).certainty)
    return certainty


def needed_certainty(columns: int) -> float:
    """The standard errors that the luckiest of so many useless columns rarely reaches."""
    return float(np.sqrt(2 * np.log(6 * max(columns, 1))) + 0.6)


def select(trials: list[Trial], targets: list[Target]) -> list[Trial]:
    """Forward selection. Each is left with what it gains beside those before it."""
    taken: list[Trial] = []
    trials = [each for each in trials if each.is_promising]
    while trials and len(taken) < _MOST_TAKEN:
        for trial in trials:
            trial.measure(targets)
        best = max(trials, key=lambda each: each.worth)
        if not best.worth:
            break
        taken.append(best)
        targets, trials = best.explain(targets), [each for each in trials if each is not best]
    return taken


def _rest(target: Target, groups: Array) -> Target:
    """Each period is explained from the others. Many small groups would else explain all of it by chance."""
    groups = groups[target.events]
    guesses = target.by_period(groups, groups.max() + 1).of_other_periods().means()[target.period, groups]
    scale = max((guesses * target.residuals).sum(), 0) / ((guesses**2).sum() + 1e-12)
    return replace(target, residuals=target.residuals - scale * guesses)


def _gains(target: Target, groups: Array) -> Iterator[Gain]:
    """Each period is foretold from those before it. A column helps throughout and lately, or has begun to lately."""
    groups = groups[target.events]
    totals = target.by_period(groups, groups.max() + 1)
    throughout = totals.of_earlier_periods().means()[target.period, groups]
    lately = totals.of_earlier_periods(_FADING).means()[target.period, groups]
    if _gain(target, throughout, PERIODS // 2).share:
        yield _gain(target, throughout, 1)
    yield _gain(target, lately, PERIODS - _LATEST)


def _gain(target: Target, guesses: Array, since: int) -> Gain:
    """Of `guesses` [row, output], from that period on."""
    rows = slice(np.searchsorted(target.period, since), None)
    guesses, residuals = guesses[rows], target.residuals[rows]
    agreement = np.einsum("ro,ro->r", guesses, residuals)
    if (total := agreement.sum()) <= 0:
        return Gain()
    # The squared correlation is the share gained at the best scale, which the trees will find.
    share = total**2 / (np.vdot(guesses, guesses) * np.vdot(residuals, residuals))
    return Gain(float(share), float(total / np.linalg.norm(np.bincount(target.case[rows], agreement))))
