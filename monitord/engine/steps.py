"""The cases under way at each step, which is their last activity, and how long they have waited there."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import scipy

from monitord.engine.partition import Partition
from monitord.engine.present import is_open
from monitord.events.batch import SECOND
from monitord.kernels.compiled import kernel
from monitord.model import Array
from monitord.model.steps import usual_waits
from monitord.predictors.base import activity_words
from monitord.predictors.base.snapshots import PROBABLY

_SHORTEST, _GROWTH, _BUCKETS = 0.001, 1.04, 750
"""A geometric histogram of seconds, up to centuries. It adds up over workers, and gives a median to within 2%."""
_USUAL_SHARE, _BOTTLENECK_SHARE = 0.1, 0.3
"""Of long waits."""
_BY_CHANCE = 1e-4
"""Every step is tested at every look, so this is small."""


class StepCounts(NamedTuple):
    """Of the cases under way at one step."""

    step: str | None
    """None for an activity that the model does not know, and for the samples of sensors."""
    by_intention: dict[str, int]
    long_by_intention: dict[str, int]
    """Those that have waited longer than nine in ten usually have."""
    waits: dict[int, int]
    """By bucket."""

    @property
    def cases(self) -> int:
        return sum(self.by_intention.values())

    @property
    def long_waits(self) -> int:
        return sum(self.long_by_intention.values())

    @property
    def median_wait(self) -> float:
        buckets, counts = zip(*sorted(self.waits.items()), strict=True)
        middle = np.quantile(buckets, 0.5, weights=counts, method="inverted_cdf")
        return round(float(_SHORTEST * _GROWTH ** (middle - 0.5)), 3) if middle else 0.0

    @property
    def is_bottleneck(self) -> bool:
        """Whether long waits are far commoner than usual, and too many to be chance."""
        if self.long_waits < _BOTTLENECK_SHARE * self.cases:
            return False
        return bool(scipy.special.bdtrc(self.long_waits - 1, self.cases, _USUAL_SHARE) < _BY_CHANCE)


def count_steps(partition: Partition) -> Iterator[StepCounts]:
    """Once for each model in use. What is usual comes from the model of new cases."""
    usual = usual_waits(partition.model)
    for group in partition.groups:
        steps, intentions, records = activity_words(group.model), group.model.hmm.intentions, group.records
        limits = np.array([usual[step].long if step in usual else np.inf for step in steps])
        entries = group.cache.entries(records)
        cases, long, waits = _count(records, entries, limits, len(intentions), partition.watermark.now)
        for at in np.flatnonzero(cases.any(axis=1)).tolist():
            yield StepCounts(
                steps[at],
                {intentions[each]: count for each, count in _nonzero(cases[at]).items()},
                {intentions[each]: count for each, count in _nonzero(long[at]).items()},
                _nonzero(waits[at]),
            )


def merged(parts: Iterable[StepCounts]) -> list[StepCounts]:
    """One for each step."""
    totals: dict[str | None, tuple[Counter[str], Counter[str], Counter[int]]] = {}
    for part in parts:
        cases, long, waits = totals.setdefault(part.step, (Counter(), Counter(), Counter()))
        cases.update(part.by_intention)
        long.update(part.long_by_intention)
        waits.update(part.waits)
    return [
        StepCounts(step, dict(cases), dict(long), dict(waits))
        for step, (cases, long, waits) in totals.items()
    ]


def _nonzero(counts: Array) -> dict[int, int]:
    places = np.flatnonzero(counts)
    return dict(zip(places.tolist(), counts[places].tolist(), strict=True))


@kernel
def _count(
    records: Array, entries: Array, limits: Array, intentions: int, now: int
) -> tuple[Array, Array, Array]:
    cases, long = np.zeros((len(limits), intentions), np.int64), np.zeros((len(limits), intentions), np.int64)
    waits = np.zeros((len(limits), _BUCKETS), np.int64)
    for row, record in enumerate(records):
        entry = entries[row]
        if is_open(record) and not entry.finished > PROBABLY:
            step, waited = max(record.symbol + 1, 0), (max(now, record.latest) - record.latest) / SECOND
            cases[step, entry.intention] += 1
            long[step, entry.intention] += waited > limits[step]
            bucket = np.ceil(np.log(max(waited / _SHORTEST, 1.0)) / np.log(_GROWTH))
            waits[step, min(int(bucket), _BUCKETS - 1)] += 1
    return cases, long, waits
