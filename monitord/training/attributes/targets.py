"""What attributes are to foretell, less what a case's own events already do.

These are residuals of a rough additive model, which costs next to nothing, so that hundreds of columns can be tried.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from monitord.events.cases import Cases
from monitord.parameters import Array
from monitord.predictors.outcome.labels import labels_of
from monitord.training.attributes.column import binned, numbered
from monitord.units import DAY, HOUR

TIME, NEXT, OUTCOME, WAIT = "time", "next", "outcome", "wait"
PERIODS = 10
"""Cases in order of start are cut into so many, so that some can stand for the future of the others."""
PRIOR = 8
"""The cases' worth of evidence that a group is like any other."""
_MOST_CLASSES = 12
_COUNTED_ACTIVITIES = 12


class Totals(NamedTuple):
    sums: Array
    """[group, output] Of residuals."""
    rows: Array
    """[group]"""
    cases: Array
    """[group]"""

    def map(self, change: Callable[[Array], Array]) -> "Totals":
        return Totals(*map(change, self))

    def of_other_periods(self) -> "Totals":
        return self.map(lambda each: each.sum(axis=0) - each)

    def of_earlier_periods(self, fading: float = 1.0) -> "Totals":
        """Each weighs `fading` times as much as the one after it."""
        between = np.arange(PERIODS)[:, None] - np.arange(PERIODS) - 1
        weights = np.where(between >= 0, fading ** between.clip(min=0), 0)
        return self.map(lambda each: np.tensordot(weights, each, 1))

    def means(self, prior: float = PRIOR) -> Array:
        """Shrunk toward 0. The evidence is counted in cases, since the events of one case tell much the same."""
        weights = self.cases / np.maximum(self.rows * (self.cases + prior), 1e-9)
        return np.asarray(self.sums * weights[..., None])


@dataclass(frozen=True)
class Target:
    name: str
    events: Array
    """[row]"""
    residuals: Array
    """[row, output]"""
    case: Array
    """[row] Ascending."""
    period: Array
    """[row]"""

    def totals(self, groups: Array, count: int) -> Totals:
        """By `groups` [row], which are below `count`."""
        sums = np.column_stack([np.bincount(groups, each, count) for each in self.residuals.T])
        pairs = np.sort(self.case * count + groups)
        distinct = pairs[np.diff(pairs, prepend=-1) > 0] % count
        return Totals(sums, np.bincount(groups, minlength=count), np.bincount(distinct, minlength=count))

    def by_period(self, groups: Array, count: int) -> Totals:
        """The same, each with a first axis [period]."""
        totals = self.totals(self.period * count + groups, PERIODS * count)
        return totals.map(lambda each: each.reshape(PERIODS, count, *each.shape[1:]))

    def without(self, groups: Array, prior: float = PRIOR) -> Self:
        """Less what the `groups` [event] explain."""
        groups = groups[self.events]
        means = self.totals(groups, groups.max() + 1).means(prior)
        return replace(self, residuals=self.residuals - means[groups])


def activities_of(cases: Cases) -> Array:
    """[event] All 0 for samples."""
    return cases.symbols if cases.columns.activity else np.zeros(len(cases.case), np.int64)


def periods_of(cases: Cases) -> Array:
    """[event]"""
    return np.asarray(cases.case * PERIODS // len(cases))


def crossed(left: Array, right: Array) -> Array:
    """A group for each pair of groups."""
    pairs = left * (right.max() + 1) + right
    return pairs if pairs.max() < len(pairs) else numbered(pairs)


def targets_of(cases: Cases, outcomes: Sequence[str], most_rows: int, waits: bool = False) -> list[Target]:
    """Those that the log has. With `waits`, also the wait for the next event."""
    targets, contexts, random = [], list(_contexts(cases)), np.random.default_rng(0)
    for name, known, truth in _truths(cases, outcomes, waits):
        events = np.sort(random.permutation(np.flatnonzero(known))[:most_rows])
        if not len(events):
            continue
        values = truth[events]
        values = _tamed(values)[:, None] if name in (TIME, WAIT) else _indicators(values)
        target = Target(name, events, values, cases.case[events], periods_of(cases)[events])
        target = target.without(activities_of(cases), prior=0)
        for context in contexts:
            target = target.without(context)
        targets.append(target)
    return targets


def _truths(cases: Cases, outcomes: Sequence[str], with_waits: bool) -> Iterator[tuple[str, Array, Array]]:
    """Each with the events at which it is known, and its value at each event."""
    if cases.columns.time:
        yield TIME, np.isfinite(cases.remaining), np.sqrt(cases.remaining.clip(min=0))
    if cases.columns.activity:
        yield NEXT, ~cases.is_last, np.roll(cases.symbols, -1)
        if outcomes:
            labels = labels_of(cases, outcomes)
            settled = cases.ended | (labels.outcome < len(outcomes))
            yield OUTCOME, labels.undecided(cases) & settled[cases.case], labels.outcome[cases.case]
        if with_waits and cases.columns.time:
            # In logarithms, since attributes tend to multiply waits.
            waits = cases.gaps.clip(min=0)
            yield WAIT, ~cases.is_last, np.log1p(waits / (waits.mean() / 20 + 1e-9))


def _tamed(values: Array) -> Array:
    """A few extremes must not decide."""
    return np.asarray(values.clip(max=np.quantile(values, 0.99, method="higher")))


def _indicators(classes: Array) -> Array:
    """[row, class] Of the commonest classes."""
    counts = np.bincount(classes)
    commonest = np.argsort(-counts, kind="stable")[: min(_MOST_CLASSES, np.count_nonzero(counts))]
    return np.asarray(classes[:, None] == commonest, np.float64)


def _contexts(cases: Cases) -> Iterator[Array]:
    """[event] Groups that need no attribute: the activity, with one more fact each."""
    activity, first = activities_of(cases), cases.bounds[cases.case]
    index = np.arange(len(first)) - first
    facts = [np.where(index > 0, np.roll(activity, 1) + 1, 0), binned(index.astype(float), 8)]
    for common in np.argsort(-np.bincount(activity), kind="stable")[:_COUNTED_ACTIVITIES]:
        before = np.append(0, np.cumsum(activity == common))
        facts.append((before[1:] - before[first]).clip(max=2))
    if cases.columns.time:
        facts += [binned(cases.elapsed), binned(np.roll(cases.gaps, 1), 8)]
    if cases.is_dated:
        facts += [(cases.seconds // DAY % 7).astype(int), (cases.seconds % DAY // (4 * HOUR)).astype(int)]
    # The period comes last, so that a column gets no credit for telling old cases from new ones.
    facts.append(periods_of(cases))
    return (crossed(activity, fact) for fact in facts)
