"""Columns that give away the future: they were written, or written over, after the events that they stand beside.

A cause foretells the future with exceptions. A column that was computed from the future follows from it without any,
so each test asks whether some fact of the finished case decides the column. A telling name loosens the tests.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import polars as pl

from monitord.parameters import Array
from monitord.training.attributes.column import Column, numbered
from monitord.training.attributes.dependence import (
    FEWEST,
    are_ranges,
    doubt_left,
    mostly_rises_with,
    rank_correlation,
    spread,
    variance_left,
)
from monitord.training.attributes.future import DURATION, END_TIME, ENDING, Future, Size
from monitord.units import DAY


class _Limits(NamedTuple):
    doubt: float
    correlation: float


_STRICT, _LOOSE = _Limits(doubt=0.1, correlation=0.99), _Limits(doubt=0.8, correlation=0.6)
_TELLING = re.compile(
    r"variant|final|latest|remaining|duration|outcome|resolution|resolved|finish|closed|closing|closure"
    r"|\b(last|end|ended|completed)\b|^(case )*(status|state|result)$"
)
_FORESEEN = re.compile(r"plan|expect|estimat|promis|schedul|target|\bdue\b|deadline")
_NEARLY_ALL, _MOST = 0.95, 0.7
_MOST_VALUES = 12
_SAME_MOMENT = 60.0
"""Seconds."""


def why_a_leak(column: Column, futures: list[Future], others: Sequence[Column]) -> str | None:
    """The rest of a sentence that begins with the column's name, or None if it gives nothing away."""
    limits = _LOOSE if _TELLING.search(column.words) and not _FORESEEN.search(column.words) else _STRICT
    found = (_given_away(column, each, others, limits) for each in futures if len(each.last) >= FEWEST)
    fact = next(chain.from_iterable(found), None)
    return fact and f"gives away {fact}"


def _given_away(column: Column, future: Future, others: Sequence[Column], limits: _Limits) -> Iterator[str]:
    cases = future.cases
    if column.kind == "date":
        if _follows_the_end(column, future):
            yield END_TIME
        yield from _by_later_events(column, limits)
    if not column.is_of_cases:
        yield from _by_step(column, future, limits)
        return
    if cases.is_last[column.changes].mean() >= _NEARLY_ALL:
        yield "that the case is over"
    if column.kind != "category":
        amounts = column.amounts[future.last]
        yield from _by_size(amounts, future.sizes, limits)
        if variance_left(amounts, np.c_[future.counts, future.durations]) <= 1 - _STRICT.correlation**2:
            yield "a total over the whole case"
    # A value that comes late may be a decision, which the rest of the case rightly follows.
    if np.isfinite(column.held).sum() >= _MOST * np.isfinite(column.held[cases.is_last][cases.case]).sum():
        yield from _by_value(column, future, limits)
        if column.kind == "category":
            yield from _by_other_columns(column, future, others)


def _by_size(values: Array, sizes: list[Size], limits: _Limits) -> Iterator[str]:
    for words, each in sizes:
        if rank_correlation(values, each) >= limits.correlation or mostly_rises_with(values, each):
            yield words


def _by_value(column: Column, future: Future, limits: _Limits) -> Iterator[str]:
    """A case's value may tell, and so may its having one from the start."""
    values, opening = column.held[future.last], future.activity[future.first]
    known, is_category = np.isfinite(values), column.kind == "category"
    views = [(numbered(values[known]), known)]
    if not known.all() and column.present[future.first].sum() >= _MOST * known.sum():
        views += [(numbered(each), np.ones_like(known)) for each in (values, known)]
    for labels, rows in views:
        if len(labels) < FEWEST:
            continue
        for words, facts, at_the_time in future.classes:
            if (
                doubt_left(labels, facts[rows], at_the_time[rows])
                <= (_STRICT if words == END_TIME else limits).doubt
            ):
                yield words
        is_known_anyway = doubt_left(labels, opening[rows], labels * 0) <= _STRICT.doubt
        if not is_known_anyway and _mark_activities(labels, future.counts[rows], is_category):
            yield "which activities the case will have"
        if are_ranges(labels, future.durations[rows]):
            yield DURATION
    # The reverse also holds for some causes, so it must be all but exact.
    ending = future.activity[future.last]
    if is_category and doubt_left(ending, numbered(values), opening) <= _STRICT.doubt / 4:
        yield ENDING


def _mark_activities(labels: Array, counts: Array, are_categories: bool) -> bool:
    """Whether most values, or a number's commonest, each mark just the cases that have or repeat an activity."""
    sizes = np.bincount(labels)
    commonest = np.argsort(-sizes, kind="stable")[: _MOST_VALUES if are_categories else 1]
    marks, facts = labels[:, None] == commonest, np.hstack([counts > 0, counts > 1])
    differing = sizes[commonest, None] + facts.sum(axis=0) - 2 * marks.T.astype(float) @ facts
    exceptions = np.minimum(differing, len(labels) - differing).min(axis=1)
    rarer = np.minimum(sizes, len(labels) - sizes)[commonest]
    telling = (rarer >= FEWEST) & (exceptions <= (1 - _NEARLY_ALL) * rarer)
    covered = sizes[commonest[telling]].sum() / len(labels)
    return bool(covered > (0.8 if are_categories else 0))


def _by_other_columns(column: Column, future: Future, others: Sequence[Column]) -> Iterator[str]:
    values = column.held[future.last]
    for other in (each for each in others if not each.is_of_cases):
        early, late = (values == other.held[each] for each in (future.first, future.last))
        if late.sum() >= _NEARLY_ALL * np.isfinite(values).sum() and (late & ~early).sum() >= FEWEST:
            yield f"the last value of {other.name!r}"


def _by_step(column: Column, future: Future, limits: _Limits) -> Iterator[str]:
    cases = future.cases
    values = (column.given - (cases.seconds if column.kind == "date" else 0))[future.events]
    if column.kind != "category":
        yield from _by_size(values, future.step_sizes, limits)
    # A column that only some activities have may be their decision.
    going_on = ~cases.is_last[future.events]
    if np.isfinite(values[going_on]).sum() >= _MOST * going_on.sum():
        labels = numbered(values)
        for words, facts, at_the_time in future.step_classes:
            if doubt_left(labels, facts, at_the_time) <= _STRICT.doubt:
                yield words
        yield from (words for words, each in future.waits if are_ranges(labels, each))


def _follows_the_end(column: Column, future: Future) -> bool:
    dates, seconds = column.held[future.last], future.cases.seconds
    known = np.isfinite(dates)
    if known.sum() < FEWEST or not column.is_of_cases:
        return False
    after_start, after_end = ((dates - seconds[each])[known] for each in (future.first, future.last))
    low, high = np.quantile(after_end, [1 - _NEARLY_ALL, _NEARLY_ALL])
    is_day = len(np.unique(dates[known] % DAY)) <= 3  # midnights, in summer and in winter
    # A closing date lags the end by a time of its own. The slack of a due date depends on the case.
    lags = (
        low >= -DAY * is_day - _SAME_MOMENT
        and spread(after_end) < spread(after_start) / 2
        and rank_correlation(after_end, future.durations[known]) < 0.2
    )
    return bool(lags or (is_day and high - low <= DAY < 1.5 * spread(after_start)))


def _by_later_events(column: Column, limits: _Limits) -> Iterator[str]:
    cases = column.cases
    is_ahead = (column.given > cases.seconds + _SAME_MOMENT) & (column.given <= cases.seconds.max())
    ahead = np.flatnonzero(column.changes & is_ahead)
    if len(ahead) < FEWEST:
        return
    events = pl.DataFrame({"case": cases.case, "at": cases.seconds}).sort("at")
    dates = pl.DataFrame({"case": cases.case[ahead], "date": column.given[ahead]}).sort("date")
    nearest = dates.join_asof(
        events, left_on="date", right_on="at", by="case", strategy="nearest", check_sortedness=False
    )
    if ((nearest["date"] - nearest["at"]).abs() < _SAME_MOMENT).sum() >= (1 - _STRICT.doubt) * len(ahead):
        yield "the time of a later event"
    if limits is _LOOSE:
        yield "a time that had not yet come"
