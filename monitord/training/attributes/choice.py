"""Choosing attributes among a log's spare columns, and saying why."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from monitord.events.batch import measured
from monitord.events.cases import Cases
from monitord.events.files.log import Log
from monitord.events.files.spare import Spare
from monitord.events.reuse import with_distinct_ids
from monitord.training.attributes.column import Column
from monitord.training.attributes.future import futures_of
from monitord.training.attributes.gains import Trial, glance, needed_certainty, select
from monitord.training.attributes.ids import why_an_id
from monitord.training.attributes.leaks import why_a_leak
from monitord.training.attributes.report import NO_HELP, Finding, Report
from monitord.training.attributes.targets import targets_of
from monitord.training.censoring import with_open_cases

_EVENT = "event"
"""The column that leads from `Cases.events` back to `Log.events`."""
_FEWEST_CASES = 40
_SHORTLIST = 10
_CELLS_PER_EVENT = 8


class _Effort(NamedTuple):
    """Bounds on the sample."""

    events: int
    cells: int
    """Events times columns. A longer log trains for longer, and so affords `_CELLS_PER_EVENT` more."""
    fewest_cases: int


_THOROUGH = _Effort(events=150_000, cells=10_000_000, fewest_cases=1000)
# These only lead to a suggestion, which must not slow training down.
_QUICK = _Effort(events=50_000, cells=200_000, fewest_cases=1000)
_GLANCE = _Effort(events=25_000, cells=200_000, fewest_cases=200)


def cases_with_attributes(log: Log, outcomes: Sequence[str]) -> tuple[Cases, Report]:
    """The log's cases, with the spare columns that help if such are wanted. If not, those are only suggested."""
    events = with_distinct_ids(log.events, log.columns.ends).with_row_index(_EVENT)
    cases = Cases.of(events, log.columns)
    report = _examine(cases, log.spare, outcomes) if log.spare else Report()
    names = [each.column for each in report.taken if each.column not in log.columns.attributes]
    columns = log.spare.read(names, cases.events[_EVENT].to_numpy()) if log.spare else []
    numeric = [name for name, column in zip(names, columns, strict=True) if column.dtype.is_float()]
    return replace(
        cases,
        events=cases.events.drop(_EVENT).hstack(columns),
        columns=log.columns.replace(
            attributes=(*log.columns.attributes, *names), numeric=(*log.columns.numeric, *numeric)
        ),
    ), report


class _Sample:
    """Some of the cases, with the named attributes and the spare columns `names`."""

    def __init__(
        self, cases: Cases, spare: Spare, names: list[str], outcomes: Sequence[str], effort: _Effort
    ) -> None:
        named = cases.columns.attributes
        cells = effort.cells + _CELLS_PER_EVENT * cases.events.height
        rows = min(effort.events, cells // (len(names) + len(named)))
        count = max(effort.fewest_cases, len(cases) * rows // cases.events.height)
        chosen = np.random.default_rng(0).permutation(len(cases)) < count
        cases = with_open_cases(cases if chosen.all() else cases.select(chosen))
        values = spare.read(names, cases.events[_EVENT].to_numpy())
        self.named = [Column.of(cases, name, cases.events[measured(name)]) for name in named]
        self.spare = [Column.of(cases, name, each) for name, each in zip(names, values, strict=True)]
        self.targets = targets_of(cases, outcomes, rows)
        self._futures = futures_of(cases)

    def objection(self, column: Column) -> str | None:
        if not _varies(column):
            return "is empty or always the same"
        return why_an_id(column) or why_a_leak(column, self._futures, self.named + self.spare)


def _examine(cases: Cases, spare: Spare, outcomes: Sequence[str]) -> Report:
    names, named = spare.table.columns, cases.columns.attributes
    if len(cases) < _FEWEST_CASES:
        too_few = f"cannot be judged on fewer than {_FEWEST_CASES} cases"
        return Report(
            [Finding(name) for name in named], [Finding(name, why=too_few) for name in names if spare.wanted]
        )
    certainty = needed_certainty(len(names) + len(named))
    if not spare.wanted and len(names) > _SHORTLIST:
        names = _shortlist(_Sample(cases, spare, names, outcomes, _GLANCE), certainty * 0.6)
    if not (names or named):
        return Report()
    sample = _Sample(cases, spare, names, outcomes, _THOROUGH if spare.wanted else _QUICK)

    taken, targets = [], sample.targets
    for column in sample.named:
        trial = Trial.of(column, targets, certainty)
        taken.append(Finding(column.name, trial.shares, sample.objection(column)))
        targets = trial.explain(targets)

    reasons = {column.name: sample.objection(column) for column in sample.spare}
    trials = [Trial.of(column, targets, certainty) for column in sample.spare if not reasons[column.name]]
    for trial in trials:
        reasons[trial.column.name] = "adds too little to those taken" if trial.worth else NO_HELP
    chosen = [Finding(each.column.name, each.shares) for each in select(trials, targets)]
    for each in chosen:
        del reasons[each.column]
    if not spare.wanted:
        return Report(taken, suggested=chosen)
    return Report(taken + chosen, [Finding(name, why=why) for name, why in reasons.items()])


def _shortlist(sample: _Sample, certainty: float) -> list[str]:
    """The columns that deserve a larger sample."""
    found = [(glance(column, sample.targets), column) for column in sample.spare if _varies(column)]
    promising = (column for each, column in sorted(found, key=lambda each: -each[0]) if each >= certainty)
    return list(islice((column.name for column in promising if not sample.objection(column)), _SHORTLIST))


def _varies(column: Column) -> bool:
    return bool(column.present.any() and (not column.present.all() or np.ptp(column.given) > 0))
