"""The features that a read-out may choose from."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from monitord.events.batch import measured
from monitord.events.cases import Cases
from monitord.predictors.features.feature import DURATION_FORECASTS, Feature, Present, Remembered, Term
from monitord.predictors.features.values import BLEND, GAP

if TYPE_CHECKING:
    from monitord.model import Model

MOST_FEATURES = 32
"""That one forest may read, since each takes room in every open case."""
_MOST_SYMBOLS = 40
_MOST_SIGNALS = 64
BY_DURATIONS = [Feature("clock", str(forecast)) for forecast in range(DURATION_FORECASTS)]


def candidates(model: Model, cases: Cases) -> list[Feature]:
    columns, groups = cases.columns, len(model.hmm.intentions)
    present: list[Present] = ["index"]
    flags: list[Remembered] = ["count", "steps"]
    if columns.time:
        present += ["elapsed", "hour", "weekday", "week"] if cases.is_dated else ["elapsed"]
        flags += ["ago", "first"]
    found = [Feature(kind) for kind in present] + [Feature("belief", str(group)) for group in range(groups)]
    if model.calendar.holidays and cases.is_dated:
        # Days off in place of weekdays, so that every weekend teaches what a holiday does.
        found = [each for each in found if each.kind not in ("weekday", "week")]
        found += [Feature("off", str(ahead)) for ahead in (0, 1, 2, 3, 4, 5, 7, 14)]
    if columns.time:
        found.append(Feature("last", GAP))
    if columns.activity:
        found += [
            Feature(kind, "activity", symbol)
            for symbol in _common(cases.events["activity"])
            for kind in flags
        ]
    if model.readout and model.readout.blend:
        found += [Feature(kind, BLEND) for kind in ("last", "fast", "slow", "early", "rise", "trend")]
    for name in columns.sensors[:_MOST_SIGNALS]:
        column = cases.events[measured(name)]
        is_flag = name not in columns.numeric or column.is_in([0.0, 1.0]).all()
        kinds: list[Remembered] = ["last"]
        kinds += [*flags, "fast", "slow"] if is_flag else ["fast", "slow", "rise", "trend"]
        if column.n_unique() > 1:
            symbols = [None] if name in columns.numeric else _common(column)[:16]
            found += [Feature(kind, column.name, symbol) for symbol in symbols for kind in kinds]
    for name, attribute in model.attributes.items():
        found += attribute.features(measured(name))
    return found


def fit_blend(cases: Cases) -> tuple[Term, ...]:
    """The sum of numeric sensors that best follows the nearing of the end.

    Differences between cases count half: most are how a unit was built, and some are how worn it is.
    """
    sensors = [name for name in cases.columns.sensors if name in cases.columns.numeric]
    events = cases.events.filter(np.isfinite(cases.remaining))
    columns = [events[measured(name)] for name in sensors]
    varied = {
        name: column
        for name, column in zip(sensors, columns, strict=True)
        if column.drop_nulls().n_unique() > 2
    }
    if not varied:
        return ()
    scales = np.array([column.std() for column in varied.values()], float)
    centres = [
        (pl.col(each.name).mean() + pl.col(each.name).mean().over("case")) / 2 for each in varied.values()
    ]
    centred = [
        (pl.col(each.name) - centre).fill_null(0)
        for each, centre in zip(varied.values(), centres, strict=True)
    ]
    readings = events.select(centred).to_numpy() / scales
    left = cases.remaining[np.isfinite(cases.remaining)]
    target = -np.exp(-left / (0.7 * left.mean() + 1e-6))
    ridge = 0.005 * len(left) * np.eye(len(varied))
    weights = np.linalg.solve(readings.T @ readings + ridge, readings.T @ (target - target.mean())) / scales
    means = np.array([column.mean() for column in varied.values()], float)
    return tuple(Term(*term) for term in zip(varied, weights.tolist(), means.tolist(), strict=True))


def _common(column: pl.Series) -> list[str]:
    counts = column.drop_nulls().rename("symbol").value_counts()
    return counts.sort("count", "symbol", descending=True)["symbol"].head(_MOST_SYMBOLS).to_list()
