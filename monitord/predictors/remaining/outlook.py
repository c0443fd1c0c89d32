"""The time left of cases at their present moments and at any later ones, for the predictors that build on it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from monitord.hmm.filtering import flow
from monitord.parameters import Array
from monitord.predictors.base import Setup, Silence, Snapshots, Step
from monitord.predictors.remaining.forecast import Forecaster
from monitord.predictors.remaining.time_left import TimeLeft

OUTLOOK = "outlook"
"""In `Step.shared` and `Silence.shared`, an `Outlook` on their rows, if the model knows of times."""
PRESENT = "present"
"""Beside it, what `time_left` calls. It spares the predictors and forecasts after the first from running the trees."""


@dataclass(frozen=True)
class Outlook:
    setup: Setup
    forecaster: Forecaster
    at_event: Snapshots
    values: Callable[[], Array]
    """[feature, row] At those events. Not every question needs them."""
    stretch: float

    def __call__(self, rows: Array, waited: Array, finished: Array | None = None) -> TimeLeft:
        """`waited` [row] seconds after their last events. `finished` may be given if it is known."""
        cases, features = self.at_event.take(rows), self.setup.features
        return self.forecaster.after(
            cases,
            lambda: features.after(self.values().take(rows, axis=1), cases["latest"], waited),
            waited,
            self._finished(cases, waited) if finished is None else finished,
            self.stretch,
        )

    def finished(self, rows: Array, waited: Array) -> Array:
        """That part of the answer alone, which takes no trees."""
        return self._finished(self.at_event.take(rows), waited)

    def _finished(self, cases: Snapshots, waited: Array) -> Array:
        finished, silent = cases["finished"].astype(np.float64), (waited > 0).nonzero()[0]
        hmm = self.setup.model.hmm
        if hmm.clock == "time":
            finished[silent] = 1 - flow(self.setup.chain, cases.beliefs[silent], waited[silent])
        elif hmm.activities:
            finished[silent] = self.forecaster.finished(cases, waited)[silent]
        return finished


def time_left(moment: Step | Silence) -> TimeLeft | None:
    """Of all its rows but the closed ones of a silence, at their own moments."""
    present: Callable[[], TimeLeft] | None = moment.shared.get(PRESENT)
    return present() if present else None
