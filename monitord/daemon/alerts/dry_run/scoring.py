"""Judges each alert by what its case did next."""

from typing import Any

import polars as pl

from monitord.daemon.alerts.dry_run.playing import Played
from monitord.engine import Rules
from monitord.events.batch import SECOND
from monitord.events.output.estimate_batch import moment
from monitord.units import DAY

_AT_RISK, _MISSED, _OUTCOME, _STALLED = "deadline_at_risk", "deadline_missed", "outcome_at_risk", "stalled"
_CLOSES = pl.col("trigger") == "close"


def report(played: Played, rules: Rules) -> dict[str, Any]:
    days = max(played.last - played.first, 1) / SECOND / DAY
    alerts = played.raised.filter("named")
    by_day = (
        alerts.group_by(day=pl.from_epoch("at", "us").dt.date())
        .len()
        .sort("len", "day", descending=[True, False])
    )
    kinds = [
        _of_kind(played, rules, raised, days)
        for _, raised in played.raised.sort("severity", "kind", "rule", "at").group_by(
            "kind", "rule", maintain_order=True
        )
    ]
    return {
        "from": _iso(played.first),
        "to": _iso(played.last),
        "days": days,
        "alerts": alerts.height,
        "per_day": alerts.height / days,
        "busiest_day": {"day": str(by_day[0, "day"]), "alerts": by_day[0, "len"]} if alerts.height else None,
        "kinds": kinds,
        "misses": _misses(played, rules),
    }


def _of_kind(played: Played, rules: Rules, raised: pl.DataFrame, days: float) -> dict[str, Any]:
    kind, rule, severity = raised.select("kind", "rule", "severity").row(0)
    counts = {
        "kind": kind,
        "rule": rule,
        "severity": severity,
        "alerts": (alerts := int(raised["named"].sum())),
        "per_day": alerts / days,
        "cases": raised["case"].drop_nulls().n_unique(),
        "summaries": raised["case"].null_count(),
        "summarised": raised.height - alerts,
    }
    judged = dict.fromkeys(["came_true", "did_not", "cut_short", "warning_seconds"])
    if kind == _MISSED:
        return counts | judged | _of_misses(played.records, rule, raised.drop_nulls("case"))
    if (settling := _settling(played, rules, kind, rule)) is None:
        return counts | judged
    found = _with_next(raised.drop_nulls("case"), settling)
    still = [case for case, *condition in played.holding if condition == [kind, rule]]
    # A risk that has passed by the end of the log is decided, though its case may not have closed.
    undecided = pl.col("true").is_null() & (pl.col("case").is_in(still) | (kind == _OUTCOME))
    true, cut_short = found.filter("true"), found.filter(undecided).height
    came = true["due" if kind == _AT_RISK else "time"]
    return counts | {
        "came_true": true.height,
        "did_not": found.height - true.height - cut_short,
        "cut_short": cut_short,
        "warning_seconds": _spread((came - true["at"]).clip(0) / SECOND) if kind != _STALLED else None,
    }


def _of_misses(records: pl.DataFrame, rule: str | None, alerts: pl.DataFrame) -> dict[str, int]:
    """A miss is true if its case has an event from then on. If it closes instead, it had ended or been abandoned."""
    records = records.sort("time", maintain_order=True)
    misses = records.filter(pl.col("rule").eq_missing(rule), deviation=_MISSED).select("case", "time")
    # The alert comes a moment after the miss, and so after any event that brought it to light.
    missed = alerts.sort("at").join_asof(
        misses, left_on="at", right_on="time", by="case", check_sortedness=False
    )
    steps = records.filter(pl.col("trigger") != "silence")
    # A case that was closed as idle may go on after all. After an end activity, its id begins another.
    is_last, at_once = (pl.col("time").shift(-1).is_null(), pl.col("time") == pl.col("time").shift())
    settling = steps.filter(~_CLOSES | (is_last | at_once).over("case")).select("case", "time", true=~_CLOSES)
    true = _with_next(missed.select("case", at=pl.coalesce("time", "at")), settling)["true"]
    return {"came_true": int(true.sum()), "did_not": int((~true).sum()), "cut_short": true.null_count()}


def _settling(played: Played, rules: Rules, kind: str, rule: str | None) -> pl.DataFrame | None:
    """The records that settle an alert of this kind, with whether they make it `true`. None if it foretells nothing."""
    if kind == _AT_RISK:
        true = pl.col("deviation").eq_missing(_MISSED) & pl.col("rule").eq_missing(rule)
        settles = true | _CLOSES
    elif kind == _OUTCOME:
        true = pl.col("outcome").is_in(rules.unwanted_outcomes)
        settles = _CLOSES | ((pl.col("trigger") == "event") & (pl.col("outcome_probability") == 1))
    elif kind == _STALLED:
        true, settles = _CLOSES, pl.col("trigger") != "silence"
    else:
        return None
    return played.records.filter(settles).select("case", "time", "due", true=true)


def _with_next(alerts: pl.DataFrame, records: pl.DataFrame) -> pl.DataFrame:
    """Each alert with the first of its case's `records` from then on."""
    return alerts.sort("at").join_asof(
        records.sort("time", maintain_order=True),
        left_on="at",
        right_on="time",
        by="case",
        strategy="forward",
        check_sortedness=False,
    )


def _misses(played: Played, rules: Rules) -> list[dict[str, Any]]:
    """For each deadline, and for the unwanted outcomes: how often it happened, and how often no alert came first."""
    missed = played.records.filter(deviation=_MISSED)["rule"].unique().sort()
    foretold = [(_AT_RISK, rule) for rule in missed] + [(_OUTCOME, None)] * bool(rules.unwanted_outcomes)
    found = []
    for kind, rule in foretold:
        settling = _settling(played, rules, kind, rule)
        assert settling is not None
        warnings = played.raised.filter(pl.col("rule").eq_missing(rule), kind=kind).drop_nulls("case")
        warned = _with_next(warnings, settling).filter("true")["case"].n_unique()
        count = settling.filter("true")["case"].n_unique()
        found.append({"kind": kind, "rule": rule, "misses": count, "without_warning": count - warned})
    return found


def _spread(seconds: pl.Series) -> dict[str, Any] | None:
    return (
        {"median": seconds.median(), "least": seconds.min(), "most": seconds.max()} if len(seconds) else None
    )


def _iso(time: int) -> str:
    return f"{moment(time):%Y-%m-%dT%H:%M:%SZ}"
