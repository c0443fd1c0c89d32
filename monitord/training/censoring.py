"""Cases that are still open where the log ends. They are not short: their end is unknown."""

from dataclasses import replace

import numpy as np
import polars as pl

from monitord.engine.estimation.forecast import last_activities
from monitord.engine.state.snapshots import Snapshots
from monitord.inference.durations import Mixture, quantiles
from monitord.model import Array, Clocks
from monitord.training.cases import Cases

_COMMON = 20
STRAY_DATES = 9
"""So many of the latest events may be misdated, and say nothing of where a log ends."""


def with_open_cases(cases: Cases) -> Cases:
    """Marks as not `ended` the cases that more likely wait for their next event than are over."""
    if not cases.is_dated or len(cases) < 2 or "remaining" in cases.events.columns:
        return cases
    last, going = cases.bounds[1:] - 1, ~cases.is_last
    silence = _silence(cases, last)
    place = _places(cases) if cases.columns.activity else np.zeros(len(going), np.int64)
    went_on = np.bincount(place[going], minlength=place.max() + 1)
    # The chance of so long a wait from the same place, leaning on all places where that has seen few.
    overall = _outlasting(cases.gaps[going], place[going] * 0, silence, last * 0) / max(going.sum(), 1)
    waiting = (_outlasting(cases.gaps[going], place[going], silence, place[last]) + overall) / (
        went_on[place[last]] + 1
    )
    is_open, stopped = waiting / 2, np.bincount(place[last], minlength=len(went_on))
    for _ in range(30):  # EM, on how often a case ends at each place
        ends = (np.bincount(place[last], 1 - is_open, len(went_on)) / (went_on + stopped).clip(min=1))[
            place[last]
        ]
        is_open = (1 - ends) * waiting / ((1 - ends) * waiting + ends + 1e-12)
    return replace(cases, ended=is_open < 0.5) if (is_open < 0.5).any() else cases


def with_guessed_ends(cases: Cases, clocks: Clocks, traced: Snapshots, seed: int) -> Cases:
    """Draws an end for each open case, from the time that `clocks` give it beyond the silence seen so far.

    Leaving those cases out would leave out the long ones.
    """
    last = (cases.bounds[1:] - 1)[~cases.ended]
    if not len(last) or not clocks.remaining:
        return cases
    levels = np.random.default_rng(seed).uniform(0, 0.99, (len(last), 1))
    symbols, silence = last_activities(traced.records)[last], _silence(cases, last)
    ends = cases.seconds[cases.bounds[1:] - 1]
    ends[~cases.ended] += quantiles(
        Mixture.of(clocks.remaining), traced.beliefs[last], symbols, levels, silence
    )[0][:, 0]
    remaining = np.where(cases.is_last & cases.ended[cases.case], np.nan, ends[cases.case] - cases.seconds)
    return replace(cases, events=cases.events.with_columns(remaining=pl.Series(remaining)))


def _silence(cases: Cases, events: Array) -> Array:
    """Seconds from each of `events` to the log's end, which a few dates far beyond all others do not move."""
    seconds, strays = np.sort(cases.seconds), min(STRAY_DATES, len(cases.seconds) // 100)
    first, last = seconds[strays], seconds[-1 - strays]
    return np.asarray(seconds[seconds <= 2 * last - first][-1] - cases.seconds[events]).clip(min=0)


def _places(cases: Cases) -> Array:
    """[event] Its activity, with the one before where that pair is common."""
    before = np.where(np.diff(cases.case, prepend=-1) > 0, 0, np.roll(cases.symbols, 1) + 1)
    _, pair, counts = np.unique(
        before * len(cases.activities) + cases.symbols, return_inverse=True, return_counts=True
    )
    return np.where(counts[pair] >= _COMMON, len(cases.activities) + pair, cases.symbols)


def _outlasting(gaps: Array, places: Array, silence: Array, at: Array) -> Array:
    """[case] How many `gaps` from the place `at` are longer than its `silence`."""
    span = 2 * max(gaps.max(initial=0), silence.max()) + 1
    stacked = np.sort(places * span + gaps)
    return np.asarray(
        np.searchsorted(stacked, (at + 0.75) * span) - np.searchsorted(stacked, at * span + silence, "right")
    )
