"""How long cases wait for their next event, counting the waits that the log's end cuts short."""

import numpy as np

from monitord.events.cases import Cases
from monitord.parameters import Array

_STEP = 2**0.5
"""Each bin of waits ends this much later than the one before."""
_MOST_BINS = 40
_BEYOND = 8
"""Bins past the longest wait or silence."""
_PRIOR = 2.0
"""Waits' worth of the rate over all places that each place starts with."""
_FEW = 2
"""With no more waits than this beyond it, a bin is so empty that any silence there could pass for a wait."""
_LEAST_RATE = 1 - _STEP**-1
"""The share of waits that must end in such a bin: as under a Pareto tail, whose median is twice the wait so far."""
_LATEST = 50
"""The fewest of the last cases whose pace of arrival tells whether arrivals have stopped."""
_SEEN = 1 / 4
"""In a log cut at some moment, waits longer than this share of it are too seldom seen whole to be counted."""
_UNSEEN_RATE = 1 - _STEP**-0.6
"""They are given a heavier Pareto tail, so that the few seen stand for the many still under way."""


class LifeTable:
    def __init__(self, cases: Cases, place: Array, places: int) -> None:
        """`place` [event] numbers the points of the process whose waits differ. Some time must pass in `cases`."""
        last, going = cases.bounds[1:] - 1, ~cases.is_last
        gaps, silence = cases.gaps[going], cases.silence_after(last)
        longest = max(gaps.max(), silence.max())
        shortest = max(np.quantile(gaps[gaps > 0], 0.1), longest / _STEP**_MOST_BINS)
        self.grid = np.append(
            0, shortest * _STEP ** np.arange(np.log(longest / shortest) / np.log(_STEP) + _BEYOND)
        )
        """[bin + 1] Seconds."""
        self._shape, self._at = (places, len(self.grid) - 1), place[last]
        self._went_on = self._tally(place[going], np.searchsorted(self.grid, gaps, "right") - 1)
        self._reached = _from_each_bin_on(self._went_on)
        self._empty = np.column_stack([np.full(places, np.inf), self._reached[:, :-1]]) <= _FEW
        # Where no wait comes near that long, the log has seen them all, and a longer silence is an ending.
        outgrown = np.bincount(place[going], gaps > _SEEN * longest, places) > 0
        self._unseen = np.outer(outgrown, self.grid[1:] > _SEEN * longest) & is_cut(cases)
        self._part, whole = np.modf(np.interp(silence, self.grid, np.arange(len(self.grid))))
        self._bin = whole.astype(np.int64)

    def survival(self, open_chance: Array) -> Array:
        """[place, bin + 1] The chance that a wait outlasts each point of the grid, given `open_chance` [case]."""
        silent = _from_each_bin_on(self._tally(self._at, self._bin, open_chance))
        at_risk = self._reached + silent - self._tally(self._at, self._bin, open_chance * (1 - self._part))
        overall = (self._went_on.sum(axis=0) + _PRIOR * _LEAST_RATE) / (at_risk.sum(axis=0) + _PRIOR)
        rate = (self._went_on + _PRIOR * overall) / (at_risk + _PRIOR)
        rate = np.where(self._unseen, _UNSEEN_RATE, np.where(self._empty, rate.clip(min=_LEAST_RATE), rate))
        return np.pad(np.cumprod(1 - rate, axis=1), ((0, 0), (1, 0)), constant_values=1)

    def outlasting_silence(self, open_chance: Array) -> Array:
        """[case] The chance that a wait after its last event would last until the log's end."""
        survival = self.survival(open_chance)
        start, end = survival[self._at, self._bin], survival[self._at, self._bin + 1]
        return np.asarray(start + self._part * (end - start))

    def _tally(self, places: Array, bins: Array, weights: Array | None = None) -> Array:
        cells = np.ravel_multi_index((places, bins), self._shape)
        return np.bincount(cells, weights, np.prod(self._shape)).reshape(self._shape)


def _from_each_bin_on(counts: Array) -> Array:
    return counts[:, ::-1].cumsum(axis=1)[:, ::-1]


def is_cut(cases: Cases) -> bool:
    """Whether cases begin until the log ends. If they stop before, its cases were chosen and then followed up."""
    ages = np.sort(cases.silence_after(cases.bounds[:-1]))[: max(len(cases) // 4, _LATEST)]
    return bool(cases.is_dated and ages[0] <= 2 * np.diff(ages).max(initial=0))
