"""The outcomes of a log's cases. They are numbered as they were named, and the number after the last is `other`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from monitord.events.cases import Cases
from monitord.events.column_spec import ACTIVITY_SEPARATOR
from monitord.parameters import Array

OTHER = "other"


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
        fitting = [
            each
            for each in outcomes
            if f"{activity}{ACTIVITY_SEPARATOR}".startswith(each + ACTIVITY_SEPARATOR)
        ]
        return outcomes.index(max(fitting, key=len)) if fitting else len(outcomes)

    return np.array([number(activity) for activity in activities], np.int64)


def labels_of(cases: Cases, outcomes: Sequence[str]) -> Labels:
    shown = outcome_of(cases.activities, outcomes)[cases.symbols]
    settling = np.flatnonzero((shown < len(outcomes)) | cases.is_last)
    settled = settling[np.searchsorted(settling, cases.bounds[:-1])]
    return Labels(shown[settled], settled)
