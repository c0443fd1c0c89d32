"""Facts about some finished cases that nobody could know while they ran. Each comes with its words."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from monitord.events.cases import Cases
from monitord.events.life_table import is_cut
from monitord.parameters import Array
from monitord.training.attributes.targets import activities_of
from monitord.units import DAY

DURATION, ENDING, END_TIME = "how long the case takes", "how the case ends", "when the case ends"
_LENGTH, _PATH = "how many events the case has", "the path that the case takes"
_MOST_ACTIVITIES = 40
_LONG_WAIT = 0.97
"""The quantile of cases' longest waits that no edge of the log should be able to hide."""
_ENOUGH = 100


class Size(NamedTuple):
    words: str
    values: Array


class Class(NamedTuple):
    words: str
    labels: Array
    known: Array
    """What could be known in its place at the time."""


class Future:
    def __init__(self, cases: Cases, whole: Array) -> None:
        """`whole` [case] says which to go by."""
        self.cases, self.activity = cases, activities_of(cases)
        self._whole = whole
        self.first, self.last = cases.bounds[:-1][self._whole], cases.bounds[1:][self._whole] - 1
        """[whole case] Its events."""
        self.events = np.flatnonzero(self._whole[cases.case])
        """Those of the whole cases."""
        self._index = np.arange(len(cases.case)) - cases.bounds[cases.case]
        self._commonest = np.argsort(-np.bincount(self.activity), kind="stable")[:_MOST_ACTIVITIES]

    # Of each whole case

    @cached_property
    def durations(self) -> Array:
        """All 0 in a log without times."""
        return self.cases.elapsed[self.last] if self.cases.columns.time else np.zeros(len(self.last))

    @cached_property
    def counts(self) -> Array:
        """[whole case, activity] Of the commonest activities."""
        counts = [np.bincount(self.cases.case, self.activity == each) for each in self._commonest]
        return np.column_stack(counts)[self._whole]

    @cached_property
    def sizes(self) -> list[Size]:
        return [Size(_LENGTH, self._index[self.last]), *(self._times() if self.cases.columns.time else ())]

    @cached_property
    def classes(self) -> list[Class]:
        opening = self.activity[self.first]
        classes = [
            Class(ENDING, self.activity[self.last], opening),
            Class(_LENGTH, self._index[self.last], opening),
            Class(_PATH, self._prefixes[self.last], opening),
        ]
        for unit in ("%H", "%u", "%V", "%m", "%Y%m", "%Y%m%d") if self.cases.is_dated else ():
            began, ended = (each.dt.strftime(unit).cast(int).to_numpy() for each in self._local_times)
            classes.append(Class(END_TIME, ended, began))
        return classes

    def _times(self) -> Iterator[Size]:
        cases, starts, gaps = self.cases, self.cases.bounds[:-1], self._index[self.last]
        yield from (Size(DURATION, each) for each in (self.durations, self.durations // DAY))
        if cases.is_dated:
            began, ended = (each.dt.date().to_numpy() for each in self._local_times)
            yield Size(DURATION, (ended - began).astype(float))
            yield Size(DURATION, np.busday_count(began, ended))
            yield Size(END_TIME, cases.seconds[self.last])
        longest = np.maximum.reduceat(cases.gaps, starts)[self._whole]
        for waits in (longest, self.durations / gaps.clip(min=1), self.durations / (gaps + 1)):
            yield Size("how long the case waits", waits)
        for activity in self._commonest if cases.columns.activity else ():
            reached = np.fmin.reduceat(np.where(self.activity == activity, cases.elapsed, np.nan), starts)
            yield Size(f"when the case reaches {cases.activities[activity]!r}", reached[self._whole])

    @cached_property
    def _local_times(self) -> tuple[pl.Series, pl.Series]:
        times = self.cases.events["time"].dt.convert_time_zone(self.cases.columns.timezone)
        return times.gather(self.first), times.gather(self.last)

    # Of each of `events`

    @cached_property
    def waits(self) -> list[Size]:
        cases = self.cases
        if not cases.columns.time:
            return []
        return [
            Size("the time left", (cases.elapsed[self._ends] - cases.elapsed)[self.events]),
            Size("the wait for the next event", np.where(cases.is_last, np.nan, cases.gaps)[self.events]),
        ]

    @cached_property
    def step_sizes(self) -> list[Size]:
        done, whole = self._index[self.events] + 1, self._index[self._ends][self.events] + 1
        sizes = [Size("how many events are left", each) for each in (whole - done, done / whole)]
        sizes += [*self.waits, *(Size(words, seconds // DAY) for words, seconds in self.waits)]
        if self.cases.columns.time:
            shares = self.cases.elapsed / self.cases.elapsed[self._ends].clip(min=1e-6)
            sizes.append(Size("the time left", shares[self.events]))
        return sizes

    @cached_property
    def step_classes(self) -> list[Class]:
        coming = np.where(self.cases.is_last, -1, np.roll(self.activity, -1))
        place_on_path = self._prefixes[self._ends] + self._index
        return [
            Class("the next activity", coming[self.events], self.activity[self.events]),
            Class(_PATH, place_on_path[self.events], self._prefixes[self.events]),
        ]

    @cached_property
    def _ends(self) -> Array:
        """[event] The last of its case."""
        return np.asarray(self.cases.bounds[self.cases.case + 1] - 1)

    @cached_property
    def _prefixes(self) -> Array:
        """[event] A hash of its case's activities so far. The sums may wrap around."""
        steps = pl.DataFrame([self.activity, self._index]).hash_rows().to_numpy().view(np.int64)
        sums = np.append(0, steps.cumsum())
        return np.asarray(sums[1:] - sums[self.cases.bounds[self.cases.case]])


def futures_of(cases: Cases) -> list[Future]:
    """That of the ended cases; and where the log cuts cases short, that of those which it surely did not.

    A column may have been computed from events beyond the log's edge, and then does not follow from those within.
    """
    is_cut_short = cases.is_dated and cases.ended.any() and is_cut(cases)
    return [
        Future(cases, whole) for whole in (cases.ended, *([_far_from_edges(cases)] if is_cut_short else ()))
    ]


def _far_from_edges(cases: Cases) -> Array:
    """[case] Or failing that, the furthest."""
    first, last = cases.bounds[:-1], cases.bounds[1:] - 1
    margin = np.minimum(cases.seconds[first] - cases.seconds.min(), cases.silence_after(last))
    furthest = np.sort(margin[cases.ended])[-max(_ENOUGH, len(cases) // 5) :][0]
    long_wait = np.quantile(np.maximum.reduceat(cases.gaps, first), _LONG_WAIT)
    return np.asarray(cases.ended & (margin >= min(long_wait, furthest)))
