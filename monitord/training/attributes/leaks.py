"""Columns that give away the future: they were written, or written over, after the events that they stand beside.

A cause foretells the future with exceptions. A column that was computed from the future follows from it without any,
so each test asks whether some fact of the finished case decides the column. A telling name loosens the tests.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from monitord.events.cases import Cases
from monitord.parameters import Array
from monitord.training.attributes.column import Column, numbered
from monitord.training.attributes.dependence import doubt_left, rank_correlation, variance_left, words_of
from monitord.training.attributes.targets import activities_of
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
_FEWEST = 20
_NEARLY_ALL = 0.95
_MOST_ACTIVITIES, _MOST_VALUES = 40, 12
_SAME_MOMENT = 60.0
"""Seconds."""


class Future:
    """What became of some cases, to hold columns against."""

    def __init__(self, cases: Cases, columns: Sequence[Column]) -> None:
        self._cases, self._columns, self._activity = cases, columns, activities_of(cases)
        ended = np.flatnonzero(cases.ended)
        self._first, self._last = cases.bounds[ended], cases.bounds[ended + 1] - 1
        """[ended case] Its events."""

    def why_a_leak(self, column: Column) -> str | None:
        """The rest of a sentence that begins with the column's name, or None if it gives nothing away."""
        words = words_of(column.name)
        limits = _LOOSE if _TELLING.search(words) and not _FORESEEN.search(words) else _STRICT
        fact = next(self._given_away(column, limits), None) if len(self._last) >= _FEWEST else None
        return fact and f"gives away {fact}"

    def _given_away(self, column: Column, limits: _Limits) -> Iterator[str]:
        cases = self._cases
        if column.kind == "date":
            yield from self._by_date(column, limits)
        values_of_case = np.bincount(cases.case[column.changes], minlength=len(cases))
        if (values_of_case == 1).sum() >= _NEARLY_ALL * (values_of_case > 0).sum():
            if cases.is_last[column.changes].mean() >= _NEARLY_ALL:
                yield "that the case is over"
            if column.kind != "category":
                yield from self._by_size(column.amounts[self._last], limits)
            # A value that comes midway may be a decision, which the rest of the case rightly follows.
            if column.present[self._first].sum() >= _NEARLY_ALL * np.isfinite(column.held[self._last]).sum():
                yield from self._by_value(column, limits)
        else:
            yield from self._by_step(column, limits)

    # Facts of whole cases

    def _by_size(self, values: Array, limits: _Limits) -> Iterator[str]:
        for fact, sizes in self._sizes:
            if rank_correlation(values, sizes) >= limits.correlation:
                yield fact
        totals = np.column_stack([self._counts, np.nan_to_num(self._durations)])
        if variance_left(values, totals) <= 1 - _STRICT.correlation**2:
            yield "a total over the whole case"

    def _by_value(self, column: Column, limits: _Limits) -> Iterator[str]:
        values, opening = column.given[self._first], self._activity[self._first]
        labels = numbered(values)
        for fact, classes, at_start in self._classes:
            for each in (labels, np.isnan(values)):
                if doubt_left(each, classes, at_start) <= limits.doubt:
                    yield fact
        if self._tell_activities(labels, column.kind == "category"):
            yield "which activities the case will have"
        if self._cuts_durations(labels):
            yield "how long the case takes"
        if column.kind == "category":
            if doubt_left(self._activity[self._last], labels, opening) <= _STRICT.doubt / 3:
                yield "how the case ends"
            for other in self._columns:
                early, late = (values == other.held[each] for each in (self._first, self._last))
                if late.sum() >= _NEARLY_ALL * np.isfinite(values).sum() and (late & ~early).sum() >= _FEWEST:
                    yield f"the last value of {other.name!r}"

    @cached_property
    def _durations(self) -> Array:
        """[ended case]"""
        return np.asarray(
            self._cases.elapsed[self._last] if self._cases.columns.time else self._last * np.nan
        )

    @cached_property
    def _counts(self) -> Array:
        """[ended case, activity] Of the commonest activities."""
        commonest = np.argsort(-np.bincount(self._activity), kind="stable")[:_MOST_ACTIVITIES]
        counts = [np.bincount(self._cases.case, self._activity == each) for each in commonest]
        return np.column_stack(counts)[self._cases.ended]

    @cached_property
    def _dates(self) -> tuple[pl.Series, pl.Series]:
        """[ended case] When it began and ended, by the local clock."""
        times = self._cases.events["time"].dt.convert_time_zone(self._cases.columns.timezone)
        return times.gather(self._first), times.gather(self._last)

    @cached_property
    def _sizes(self) -> list[tuple[str, Array]]:
        """Each [ended case]."""
        cases, taken = self._cases, "how long the case takes"
        sizes = [(taken, self._durations), ("how many events the case has", self._last - self._first)]
        if cases.is_dated:
            began, ended = (each.dt.date().to_numpy() for each in self._dates)
            days = (self._durations // DAY, (ended - began).astype(float), np.busday_count(began, ended))
            sizes += [(taken, each) for each in days]
        if cases.columns.time and cases.columns.activity:
            for common in np.argsort(-np.bincount(self._activity), kind="stable")[:_MOST_ACTIVITIES]:
                elapsed = np.where(self._activity == common, cases.elapsed, np.nan)
                reached = np.fmin.reduceat(elapsed, cases.bounds[:-1])[cases.ended]
                sizes.append((f"when the case reaches {cases.activities[common]!r}", reached))
        return sizes

    @cached_property
    def _classes(self) -> list[tuple[str, Array, Array]]:
        """Each [ended case], with what is known of it from the case's first event."""
        cases, opening = self._cases, self._activity[self._first]
        steps = pl.DataFrame({"case": cases.case, "activity": self._activity})
        paths = steps.group_by("case", maintain_order=True).agg("activity")["activity"].hash().to_numpy()
        classes = [
            ("how the case ends", self._activity[self._last], opening),
            ("how many events the case has", self._last - self._first, opening),
            ("the path that the case takes", paths[cases.ended], opening),
        ]
        for unit in ("%u", "%m", "%H") if cases.is_dated else ():
            began, ended = (each.dt.strftime(unit).cast(int).to_numpy() for each in self._dates)
            classes.append(("when the case ends", ended, began))
        return classes

    def _tell_activities(self, labels: Array, are_categories: bool) -> bool:
        """Whether most values, or a number's commonest, each mark just the cases that have or repeat an activity."""
        counts = np.bincount(labels)
        commonest = np.argsort(-counts, kind="stable")[: _MOST_VALUES if are_categories else 1]
        marks, facts = labels[:, None] == commonest, np.hstack([self._counts > 0, self._counts > 1])
        both = marks.T.astype(float) @ facts
        differing = counts[commonest, None] + facts.sum(axis=0) - 2 * both
        exceptions = np.minimum(differing, len(labels) - differing).min(axis=1)
        rarer = np.minimum(counts, len(labels) - counts)[commonest]
        telling = (rarer >= _FEWEST) & (exceptions <= (1 - _NEARLY_ALL) * rarer)
        is_known_anyway = doubt_left(labels, self._activity[self._first], labels * 0) <= _STRICT.doubt
        covered = counts[commonest[telling]].sum() / len(labels)
        return not is_known_anyway and bool(covered >= 0.8 if are_categories else covered > 0)

    def _cuts_durations(self, labels: Array) -> bool:
        """Whether each value has its own range of durations, with borders that cut through the thick of them.

        The durations that a cause sets lie in humps, and thin out toward the border between two.
        """
        known = np.flatnonzero(self._durations > 0)
        durations, chosen = np.unique(self._durations[known], return_index=True)
        in_time, ordered, reach = (
            labels[np.sort(known[chosen])],
            labels[known[chosen]],
            len(chosen) // 200 + 2,
        )
        borders, usual = np.flatnonzero(np.diff(ordered)), np.count_nonzero(np.diff(in_time))
        if usual < _FEWEST or not 0 < len(borders) <= _STRICT.doubt * usual:
            return False
        logs = np.pad(np.log(durations), reach, mode="edge")
        spacing = logs[2 * reach :] - logs[: -2 * reach]
        within = max(np.median(spacing[ordered == each]) for each in set(ordered[[*borders, -1]]))
        return bool(np.median(spacing[borders]) <= 2 * within)

    # Facts of single events

    def _by_step(self, column: Column, limits: _Limits) -> Iterator[str]:
        cases = self._cases
        events = np.flatnonzero(cases.ended[cases.case])
        first, last = cases.bounds[cases.case[events]], cases.bounds[cases.case[events] + 1] - 1
        values = (column.given - (cases.seconds if column.kind == "date" else 0))[events]
        if column.kind != "category":
            sizes = [
                ("how many events are left", each)
                for each in (last - events, (events - first + 1) / (last - first + 1))
            ]
            if cases.columns.time:
                elapsed, total = cases.elapsed[events], cases.elapsed[last]
                sizes += [
                    ("the time left", each) for each in (total - elapsed, elapsed / total.clip(min=1e-6))
                ]
                sizes.append(
                    ("the wait for the next event", np.where(events < last, cases.gaps[events], np.nan))
                )
            for fact, each in sizes:
                if rank_correlation(values, each) >= limits.correlation:
                    yield fact
        # A column that only some activities have may be their decision.
        if np.isfinite(values[events < last]).sum() >= _NEARLY_ALL * (events < last).sum():
            coming = np.where(cases.is_last, -1, np.roll(self._activity, -1))
            for fact, each in (
                ("the next activity", coming[events]),
                ("how many events are left", last - events),
            ):
                if doubt_left(numbered(values), each, self._activity[events]) <= _STRICT.doubt:
                    yield fact

    # Dates

    def _by_date(self, column: Column, limits: _Limits) -> Iterator[str]:
        cases, dates = self._cases, column.given[self._first]
        known = np.isfinite(dates)
        if known.sum() >= _FEWEST:
            after_start, after_end = (
                (dates - cases.seconds[each])[known] for each in (self._first, self._last)
            )
            low, high = np.quantile(after_end, [1 - _NEARLY_ALL, _NEARLY_ALL])
            is_day = len(np.unique(dates[known] % DAY)) <= 3  # midnights, in summer and in winter
            # A closing date lags the end by a time of its own. The slack of a due date depends on the case.
            is_lagging = (
                low >= -DAY * is_day - _SAME_MOMENT
                and _spread(after_end) < _spread(after_start) / 2
                and rank_correlation(after_end, self._durations[known]) < 0.2
            )
            if is_lagging or (is_day and high - low <= DAY < _spread(after_start) * 1.5):
                yield "when the case ends"
        ahead = np.flatnonzero(column.changes & (column.given > cases.seconds + _SAME_MOMENT))
        if len(ahead) >= _FEWEST:
            if limits is _LOOSE:
                yield "a time that had not yet come"
            events = pl.DataFrame({"case": cases.case, "at": cases.seconds}).sort("at")
            foretold = pl.DataFrame({"case": cases.case[ahead], "date": column.given[ahead]}).sort("date")
            met = foretold.join_asof(
                events, left_on="date", right_on="at", by="case", strategy="nearest", check_sortedness=False
            )
            if ((met["date"] - met["at"]).abs() < _SAME_MOMENT).sum() >= (1 - limits.doubt) * len(ahead):
                yield "the time of a later event"


def _spread(values: Array) -> float:
    return float(np.ptp(np.quantile(values, [0.1, 0.9])))
