"""Where each activity occurs in each case, and how often one comes before another."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from monitord.events.cases import Cases
from monitord.events.column_spec import names_of, without_lifecycle
from monitord.kernels.compiled import kernel
from monitord.model import Array


class Pairs(NamedTuple):
    """[a, b] Counts of cases. The diagonal counts those that have the activity."""

    both: Array
    preceded: Array
    """The first `a` comes before the first `b`."""
    followed: Array
    """The last `a` comes before the last `b`."""


class Occurrences:
    """Of activities as a rule names them: without a lifecycle, and so that no name stands for another."""

    def __init__(self, cases: Cases) -> None:
        self.cases = cases
        plain = {without_lifecycle(activity) for activity in cases.activities}
        named = [next(name for name in names_of(each) if name in plain) for each in cases.activities]
        self.names = sorted(set(named))
        self.name_of = np.searchsorted(self.names, named)
        """[activity of `cases`] Index into `names`."""
        self.symbols = self.name_of[cases.symbols]
        """[event] Index into `names`."""

    @cached_property
    def events(self) -> list[Array]:
        """[name] The numbers of its events, in order."""
        return np.split(np.argsort(self.symbols, kind="stable"), np.bincount(self.symbols).cumsum()[:-1])

    def pairs(self, chosen: Array) -> Pairs:
        """Among the cases where the mask `chosen` is true."""
        counts = np.zeros((len(self.names), len(self.names), 3), np.int64)
        _count_pairs(self.symbols, self.cases.bounds, np.flatnonzero(chosen), counts)
        return Pairs(*counts.transpose(2, 0, 1))

    def waits(self, after: int, until: int) -> tuple[Array, Array]:
        """Seconds from each event `after` to its case's next `until`, and the events `after` that have none."""
        begun, ends = self.events[after], self.events[until]
        answers = ends[np.searchsorted(ends, begun).clip(max=len(ends) - 1)]
        answered = (answers > begun) & (self.cases.case[answers] == self.cases.case[begun])
        seconds = self.cases.seconds
        return seconds[answers[answered]] - seconds[begun[answered]], begun[~answered]


@kernel
def _count_pairs(symbols: Array, bounds: Array, cases: Array, counts: Array) -> None:
    last, present = np.full(len(counts), -1), np.empty(len(counts), np.int64)
    for case in cases:
        size = 0
        for event in range(bounds[case], bounds[case + 1]):
            if last[symbols[event]] < bounds[case]:
                present[size] = symbols[event]
                size += 1
            last[symbols[event]] = event
        for one in range(size):
            for other in range(size):
                a, b = present[one], present[other]
                counts[a, b, 0] += 1
                counts[a, b, 1] += one < other
                counts[a, b, 2] += last[a] < last[b]
