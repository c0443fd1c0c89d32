"""A log's cases between their events, for scoring what a model says of them then."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from monitord.events.cases import Cases
from monitord.parameters import Array
from monitord.predictors.base.kaplan_meier import redistributed
from monitord.predictors.base.snapshots import CLOSE, Snapshots
from monitord.predictors.base.steps import Silence

_MOMENTS = 20_000
_FOLDS = 5
_BANDS = 10
"""Of the wait, in a lookup table."""
_FEWEST_CASES = 5
"""In a cell of a lookup table."""


@dataclass(frozen=True)
class Waiting:
    cases: Cases
    """With dates, and with those that the log cuts short marked."""
    traced: Snapshots
    """[event]"""
    advance: Callable[[Snapshots, Array], Silence]
    deadline_after: float | None = None
    """Seconds from a case's start to its deadline, if the user names them."""
    within: float | None = None
    """Seconds that a forecast looks ahead, likewise."""

    @cached_property
    def followed(self) -> Array:
        """[event] Seconds to the log's end."""
        return self.cases.silence_after(np.arange(len(self.traced)))

    @cached_property
    def known(self) -> Array:
        """[event] Whether the log holds its case's end."""
        return np.asarray(self.cases.ended[self.cases.case])

    @cached_property
    def left(self) -> Array:
        """[event] Seconds to its case's end where that is `known`, and else to the log's."""
        return np.where(self.known, np.nan_to_num(self.cases.remaining), self.followed)

    @cached_property
    def under_way(self) -> Array:
        """[event] The seconds for which the log shows its case waiting for the next."""
        return np.minimum(np.where(self.cases.is_last, self.left, self.cases.gaps), self.followed)

    @cached_property
    def unclosed(self) -> Array:
        """[event] The seconds for which it is the latest of a case that the engine holds open, finished or not."""
        latest = np.where(self.cases.is_last, self.followed, self.under_way)
        return np.asarray(np.minimum(latest, self.traced["close_after"]))

    def durations(self, levels: Array) -> Array:
        """[level] Quantiles of how long a case takes."""
        first = self.cases.bounds[:-1]
        weights = redistributed(self.left[first], self.cases.ended)
        return np.asarray(np.quantile(self.left[first], levels, weights=weights, method="inverted_cdf"))

    def after(self, events: Array, waits: Array, deadlines: Array | None = None) -> Silence:
        """Cases as the engine has them `waits` seconds after `events`, with other `deadlines` if given."""
        rows = self.traced.take(events)
        records, closed = rows.records, waits > rows["close_after"]
        records["timer"][closed], records["waited"][closed] = CLOSE, records["close_after"][closed]
        if deadlines is not None:
            records["deadline"], records["running"] = deadlines, deadlines != 0
        return self.advance(rows, waits)

    def truths(self, events: Array, waits: Array) -> pl.DataFrame:
        """[moment] `case`, `activity`, `wait`, the seconds `left`, and whether those are `known` or only a bound."""
        columns = {"case": self.cases.case, "activity": self.traced["symbol"], "known": self.known}
        frame = pl.DataFrame({name: column[events] for name, column in columns.items()})
        return frame.with_columns(wait=waits, left=self.left[events] - waits)

    def look_up(self, asked: pl.DataFrame, answer: pl.Expr) -> pl.Series:
        """For `truths`, the `answer` among the other cases that had waited about as long after the same activity.

        `answer` sums up `left` by `weight`. Too few such cases give way to all that waited as long, and those to all.
        """
        table = self.truths(*moments(self.under_way))
        edges = np.quantile(table["wait"], np.arange(1, _BANDS) / _BANDS)
        table, asked = (
            each.with_columns(band=np.searchsorted(edges, each["wait"]), fold=pl.col("case") % _FOLDS)
            for each in (weighted(table), asked)
        )
        others = pl.concat(table.filter(pl.col("fold") != k).with_columns(fold=k) for k in range(_FOLDS))
        found = []
        for keys in ["fold", "band", "activity"], ["fold", "band"], ["fold"]:
            cells = others.cast({"fold": pl.Int64}).group_by(keys)
            cells_said = cells.agg(said=answer, cases=pl.col("case").n_unique())
            enough = cells_said.filter(pl.col("cases") >= _FEWEST_CASES)
            found.append(asked.select(keys).join(enough, keys, "left", maintain_order="left")["said"])
        return pl.select(pl.coalesce(*found, table.select(answer).item())).to_series()


def moments(spans: Array) -> tuple[Array, Array]:
    """Evenly spaced in time, over `spans` [event] of seconds: [moment] its event, and the seconds since."""
    ends = spans.cumsum()
    places = (np.arange(_MOMENTS if ends[-1] > 0 else 0) + 0.5) * ends[-1] / _MOMENTS
    events = np.searchsorted(ends, places)
    return events, places - (ends - spans)[events]


def weighted(truths: pl.DataFrame) -> pl.DataFrame:
    """Those rows that have a Kaplan-Meier `weight`, by the seconds `left` and whether they are `known`."""
    weights = redistributed(truths["left"].to_numpy(), truths["known"].to_numpy())
    return truths.with_columns(weight=weights).filter(weights > 0)
