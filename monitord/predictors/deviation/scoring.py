"""How many cases raise a deviation. On a log of normal cases, that is the rate of false alarms."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import polars as pl

from monitord.predictors.base.kinds import ASKED_FOR
from monitord.predictors.base.patterns import PATTERN_FIELDS, merged, patterns_in
from monitord.predictors.base.scoring import aligned

if TYPE_CHECKING:
    from monitord.model import Model

_PATTERNS = 10


def score(model: Model, estimates: pl.DataFrame) -> dict[str, Any]:
    # A case that the log cuts short has not ended early.
    estimates = estimates.filter(pl.col("ended") | (pl.col("trigger") != "close"))
    cases, raised = estimates["case"].n_unique(), estimates.drop_nulls("deviation")
    is_asked_for = pl.col("deviation").is_in(ASKED_FOR)
    asked_for = (
        raised.filter(is_asked_for).group_by("rule", kind="deviation").agg(cases=pl.col("case").n_unique())
    )
    raised = raised.filter(~is_asked_for)
    kinds = raised.group_by("deviation").agg(pl.col("case").n_unique() / cases).sort("deviation")
    patterns = merged(patterns_in(raised.select(PATTERN_FIELDS).to_dicts()))[:_PATTERNS]
    return {
        "rate": raised["case"].n_unique() / cases,
        "asked": model.limits.false_alarms,
        "by_kind": dict(kinds.rows()),
        "outside_budget": asked_for.sort("kind", "rule").to_dicts(),
        "bigram_rate": _bigram_rate(estimates.filter(trigger="event")) if model.hmm.activities else None,
        "patterns": [
            {"pattern": each.pattern, "count": each.count, "examples": each.examples} for each in patterns
        ],
    }


def _bigram_rate(events: pl.DataFrame) -> float:
    """The share of cases with a pair of neighbouring activities that no other case of the log has."""
    pairs = events.select("case", "reading", before=pl.col("reading").shift(1).over("case"))
    alone = pairs.filter(pl.col("case").n_unique().over("before", "reading") == 1)
    return alone["case"].n_unique() / events["case"].n_unique()


def text(scores: dict[str, Any]) -> list[str]:
    rows = [
        ["any kind", f"{scores['rate']:.2%}"],
        *([kind, f"{rate:.2%}"] for kind, rate in scores["by_kind"].items()),
    ]
    if scores["bigram_rate"] is not None:
        rows.append(["baseline: a bigram that no other case has", f"{scores['bigram_rate']:.2%}"])
    lines = [
        f"Cases that deviate; if all are normal, these are false alarms ({scores['asked']:.2%} were asked for)"
    ]
    lines += aligned(rows)
    if scores["patterns"]:
        found = [[each["pattern"], f"{each['count']:,}", each["examples"][-1]] for each in scores["patterns"]]
        lines += ["", *aligned([["commonest patterns", "count", "example"], *found])]
    if asked_for := scores["outside_budget"]:
        found = [
            [": ".join(filter(None, (each["kind"], each["rule"]))), f"{each['cases']:,}"]
            for each in asked_for
        ]
        lines += [
            "",
            *aligned([["deadlines, outcomes and rules, which are no false alarms", "cases"], *found]),
        ]
    return lines
