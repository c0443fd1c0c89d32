"""The outcomes of a log's cases. They are numbered as they were named, and the number after the last is `other`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from monitord.errors import InputError, unknown
from monitord.events.cases import Cases
from monitord.events.column_spec import names_of, without_lifecycle
from monitord.parameters import Array
from monitord.units import HOUR

OTHER = "other"
_ROUTINE = 0.1
"""An activity that recurs in this share of its cases is work, and decides nothing."""
_RARE, _MOST_ENDINGS = 0.01, 6


class Labels(NamedTuple):
    outcome: Array
    """[case] The first that it reaches in the log. A case that the log cuts short may yet leave `other`."""
    settled: Array
    """[case] The event that is its outcome, or else its last."""

    def undecided(self, cases: Cases) -> Array:
        """[event] Whether it comes before the event that settles its case."""
        return np.asarray(np.arange(len(cases.case)) < self.settled[cases.case])


def outcome_of(activities: Sequence[str], outcomes: Sequence[str]) -> Array:
    """[activity] A name without a lifecycle stands for any, but gives way to a whole name."""

    def number(activity: str) -> int:
        fitting = [name for name in names_of(activity) if name in outcomes]
        return outcomes.index(max(fitting, key=len)) if fitting else len(outcomes)

    return np.array([number(activity) for activity in activities], np.int64)


def labels_of(cases: Cases, outcomes: Sequence[str]) -> Labels:
    shown = outcome_of(cases.activities, outcomes)[cases.symbols]
    settling = np.flatnonzero((shown < len(outcomes)) | cases.is_last)
    settled = settling[np.searchsorted(settling, cases.bounds[:-1])]
    return Labels(shown[settled], settled)


def check_outcomes(cases: Cases, outcomes: Sequence[str]) -> None:
    """Refuses those that `cases` cannot teach."""
    if outcomes and not (cases.columns.activity and len(cases) > 1):
        raise InputError("--outcome needs a log of activities, with many cases")
    for name in outcomes:
        if name == OTHER:
            raise InputError(f"{OTHER!r} stands for the cases that reach no outcome, so it cannot name one")
        if outcome_of(cases.activities, [name]).all():
            raise InputError(
                f"--outcome: {unknown('activity', name, map(without_lifecycle, cases.activities))}"
            )


def endings(cases: Cases) -> dict[str, float]:
    """The commonest ways to end, with their shares. Routine work just after a decision is passed over."""
    stems, of_symbol = np.unique([without_lifecycle(each) for each in cases.activities], return_inverse=True)
    pairs, counts = np.unique(cases.symbols * len(cases) + cases.case, return_counts=True)
    repeats = np.bincount(pairs // len(cases), counts > 1) / np.bincount(pairs // len(cases))
    decides = repeats[cases.symbols] < _ROUTINE
    if cases.columns.time:
        decides &= cases.seconds[cases.bounds[1:] - 1][cases.case] - cases.seconds <= HOUR
    decisive = np.maximum.reduceat(np.where(decides, np.arange(len(decides)), -1), cases.bounds[:-1])
    last = np.where(decisive > cases.bounds[:-1], decisive, cases.bounds[1:] - 1)[cases.ended]
    shares = np.bincount(of_symbol[cases.symbols[last]], minlength=len(stems)) / max(len(last), 1)
    commonest = np.argsort(-shares, kind="stable")[:_MOST_ENDINGS]
    return {str(stems[each]): round(float(shares[each]), 3) for each in commonest if shares[each] >= _RARE}
