"""Example cases as strips, coloured by intention."""

from typing import NamedTuple

import polars as pl

from monitord.model import Model
from monitord.simulation.sampling import sample_cases
from monitord.web.report.outline import Intention

_EXAMPLES, _MOST_VISITS = 8, 200
_DRAWN, _LONGEST_DRAWN = 300, 500


class Stretch(NamedTuple):
    intention: Intention
    events: int
    seconds: float


class Timeline(NamedTuple):
    case: str
    share: float
    """Of the cases, those that take the same route."""
    stretches: list[Stretch]
    cut_short: bool


def timelines(model: Model, intentions: list[Intention], visits: pl.DataFrame | None) -> list[Timeline]:
    """A case of middling length from each of the commonest routes. Going round again makes no new route."""
    visits = _drawn(model) if visits is None else visits.with_columns(seconds=visit_seconds())
    cases = visits.group_by("case", maintain_order=True).agg(
        route=pl.col("intention").unique(maintain_order=True), events=pl.col("events").sum()
    )
    routes = cases.group_by("route", maintain_order=True).agg(
        pl.col("case").sort_by("events", "case").get(pl.len() // 2), share=pl.len() / cases.height
    )
    by_name = {intention.name: intention for intention in intentions}
    found = []
    for _, case, share in routes.sort("share", descending=True, maintain_order=True).head(_EXAMPLES).rows():
        own = visits.filter(case=case).select("intention", "events", pl.col("seconds").fill_null(0))
        stretches = [Stretch(by_name[name], *sizes) for name, *sizes in own.head(_MOST_VISITS).rows()]
        found.append(Timeline(case, share, stretches, own.height > _MOST_VISITS))
    return found


def visit_seconds() -> pl.Expr:
    return (pl.col("end") - pl.col("start")).dt.total_seconds(fractional=True)


def _drawn(model: Model) -> pl.DataFrame:
    """Visits of made-up cases, in steps of the chain and without times."""
    steps = sample_cases(model, _DRAWN, 0, _LONGEST_DRAWN).sort("case", maintain_order=True)
    if not model.limits.ends:  # the chain of a stream can keep a trace of an ending
        steps = steps.filter(pl.len().over("case") == pl.len().over("case").max())
    visit = pl.struct("case", "intention").rle_id().alias("visit")
    return steps.group_by(visit, maintain_order=True).agg(
        pl.col("case", "intention").first(), events=pl.len(), seconds=pl.lit(0.0)
    )
