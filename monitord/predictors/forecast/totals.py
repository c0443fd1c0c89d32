"""Sums over open cases. They add up, so each partition and worker can make its own."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from monitord.parameters import Array
from monitord.predictors.base import Silence
from monitord.predictors.forecast.counts import Count
from monitord.predictors.forecast.intentions import intentions_after
from monitord.predictors.outcome.parameters import outcome_names
from monitord.predictors.remaining import TimeLeft, time_left

if TYPE_CHECKING:
    from monitord.model import Model


class Totals(NamedTuple):
    unclosed: int = 0
    open: Count = Count()
    """Those that have not had their last event."""
    finishing: Count = Count()
    missing_deadline: Count = Count()
    intentions: dict[str, Count] = {}  # noqa: RUF012 - never changed
    outcomes: dict[str, Count] = {}  # noqa: RUF012
    """Of the cases under way that have reached none."""


def chances(model: Model, left: TimeLeft, within: float) -> tuple[Array, Array]:
    """[row] That a case is under way now, and that it still is after `within` seconds."""
    going = 1 - left.finished if model.limits.ends else np.ones(len(left.finished))
    return going, going * np.nan_to_num(left.outlasting(np.full(len(going), within)), nan=1)


def totals_of(model: Model, silence: Silence, within: float, unclosed: int) -> Totals:
    """`silence` holds the `unclosed` cases, or a random sample of them."""
    if not (unclosed and (left := time_left(silence))):
        return Totals()
    weight, (going, lasting) = unclosed / len(silence.seconds), chances(model, left, within)
    shares = intentions_after(model, silence, within)
    by_intention = () if shares is None else zip(model.hmm.intentions, shares.T, strict=True)
    return Totals(
        unclosed,
        Count.of(going, weight),
        Count.of(going - lasting, weight),
        Count.of(np.nan_to_num(silence.snapshots["risk"].astype(np.float64)), weight),
        {name: Count.of(lasting * share, weight) for name, share in by_intention},
        {
            name: Count.of(each, weight)
            for name, each in zip(outcome_names(model), _to_come(silence), strict=True)
        },
    )


def _to_come(silence: Silence) -> Array:
    """[outcome, row] The chance that a case goes on to it."""
    cases = silence.snapshots
    chances = cases["outcome_chances"].T.astype(np.float64)
    chances[-1:] -= cases["finished"]
    return np.asarray(chances.clip(min=0) * ~cases["reached"])


def merged(parts: Iterable[Totals]) -> Totals:
    total = Totals()
    for part in parts:
        total = Totals(
            total.unclosed + part.unclosed,
            total.open.plus(part.open),
            total.finishing.plus(part.finishing),
            total.missing_deadline.plus(part.missing_deadline),
            _added(total.intentions, part.intentions),
            _added(total.outcomes, part.outcomes),
        )
    return total


def _added(these: dict[str, Count], those: dict[str, Count]) -> dict[str, Count]:
    return these | {name: each.plus(these.get(name, Count())) for name, each in those.items()}
