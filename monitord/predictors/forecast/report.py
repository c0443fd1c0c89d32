"""A forecast's counts with their intervals, as plain data."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from monitord.predictors.forecast.counts import Count
from monitord.predictors.forecast.parameters import dispersion_of
from monitord.predictors.forecast.totals import Totals

if TYPE_CHECKING:
    from monitord.model import Model


def counts_of(model: Model, total: Totals, within: float, intentions: Iterable[str] = ()) -> dict[str, Any]:
    """Intervals are rounded outward to whole cases."""
    dispersion = dispersion_of(model)
    shared, most = dispersion.within(within), float(total.open.bounds(dispersion.open)[1])

    def fields(name: str, count: Count, deviation: float, whole: float = most) -> dict[str, float]:
        mean, low, high = (round(float(each), 1) for each in (count.mean, *count.bounds(deviation, whole)))
        return {name: mean, f"{name}_p10": math.floor(low), f"{name}_p90": math.ceil(high)}

    return {
        "unclosed": total.unclosed,
        **fields("open", total.open, dispersion.open, math.inf),
        **fields("finishing", total.finishing, shared.finishing),
        **fields("missing_deadline", total.missing_deadline, dispersion.deadline),
        "intentions": [
            {"name": name, **fields("open", total.intentions[name], shared.intention)}
            for name in intentions
            if name in total.intentions
        ],
        "outcomes": [{"name": name, "cases": round(each.mean, 1)} for name, each in total.outcomes.items()],
    }
