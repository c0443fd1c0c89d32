"""How long things typically take in each intention."""

from typing import NamedTuple

import numpy as np
import polars as pl

from monitord.model import Array, Durations, Hmm, Model
from monitord.predictors.base.log_logistic import LEVELS
from monitord.web.report.outline import Intention
from monitord.web.report.timelines import visit_seconds

_FEW = 0.01
"""Where a smaller share of events is followed by another, the model knows little but its prior."""


class Times(NamedTuple):
    """Each in seconds, at the 10th, 50th and 90th percentile."""

    intention: Intention
    visit: list[float] | None
    """Known from a log only."""
    mean_visit: float | None
    """The chain knows the mean well, but not how visits vary."""
    elapsed: list[float]
    remaining: list[float] | None
    """None where cases hardly ever go on."""


def durations(model: Model, intentions: list[Intention], visits: pl.DataFrame | None) -> list[Times]:
    if not (durations := model.durations):
        return []
    if visits is not None and not model.limits.ends:  # the log cuts a stream's last visit short
        visits = visits.filter(~pl.col("case").is_last_distinct())
    found, going_on = [], _going_on(model.hmm)
    for intention in intentions:
        weights = intention.states * (model.hmm.occupancy + 1e-12)
        onward, remaining = weights * going_on, None
        if durations.remaining and onward.sum() >= _FEW * weights.sum():
            remaining = _quantiles(durations.remaining, onward)
        visit, mean = _visit(intention, visits), _mean_visit(model.hmm, durations.gap, intention.states)
        found.append(Times(intention, visit, mean, _quantiles(durations.elapsed, weights), remaining))
    return found


def _visit(intention: Intention, visits: pl.DataFrame | None) -> list[float] | None:
    if visits is None or (own := visits.filter(intention=intention.name)).is_empty():
        return None
    return list(np.quantile(own.select(visit_seconds()).to_numpy(), LEVELS))


def _mean_visit(hmm: Hmm, gap: Durations, within: Array) -> float | None:
    """The time spent `within` [state], over the number of times that cases leave."""
    leaving = hmm.occupancy[within] @ (hmm.transition[np.ix_(within, ~within)].sum(axis=1) + hmm.end[within])
    if hmm.clock == "changes" or leaving <= 0:  # a step from one change to the next has no known length
        return None
    middles = np.append(gap.grid[0], (gap.grid[1:] + gap.grid[:-1]) / 2)
    seconds = 1.0 if hmm.clock == "time" else (1 - hmm.end) * (np.diff(gap.by_state, prepend=0) @ middles)
    return float((hmm.occupancy * seconds)[within].sum() / leaving)


def _going_on(hmm: Hmm) -> Array:
    """[state] The chance that an event is not its case's last. Only where each is a step does the chain tell."""
    return 1 - hmm.end if hmm.clock == "events" else np.ones(hmm.size)


def _quantiles(durations: Durations, weights: Array) -> list[float]:
    return list(np.interp(LEVELS, weights @ durations.by_state / weights.sum(), durations.grid))
