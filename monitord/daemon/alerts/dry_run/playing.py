"""Plays a log through an engine and the daemon's own `AlertState`, with event time for the wall clock."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from monitord.daemon.processing.alerting.one_offs import FIELDS
from monitord.daemon.processing.alerting.severity import CRITICAL
from monitord.daemon.processing.alerting.state import AlertState
from monitord.daemon.processing.alerting.stored import CaseAlert, Key, Stored
from monitord.daemon.settings import Settings
from monitord.engine import Engine
from monitord.engine.checks import DeviationCheck
from monitord.engine.playback import Playback
from monitord.events.batch import SECOND, Batch, times_of
from monitord.model import Array, Model

_REVIEWS = 500
_SHORTEST_STEP, _LONGEST_STEP, _STEPS = SECOND // 10, 60 * SECOND, 20_000
_AT_ONCE = 65_536
_FIELDS = ("case", "time", "trigger", "deviation", "rule", "outcome", "outcome_probability")
_RAISED = {
    "case": pl.String,
    "kind": pl.String,
    "rule": pl.String,
    "severity": pl.String,
    "at": pl.Int64,
    "named": pl.Boolean,
}


class Played(NamedTuple):
    """Times are microseconds."""

    raised: pl.DataFrame
    """Each deviation that deserved an alert, and whether it was `named` or summarised. A summary has no case."""
    records: pl.DataFrame
    holding: set[Key]
    """The conditions that hold where the log ends."""
    first: int
    last: int


def play(model: Model, events: Batch, settings: Settings, checks: Sequence[DeviationCheck]) -> Played:
    rules, times = settings.cases.for_whole_log(), times_of(events)
    first, last = int(times[0]), int(times[-1])
    records = _records(Engine(model, rules, checks), events, settings.midway)
    deviations = records.filter(pl.col("deviation").is_not_null())["time"].to_numpy()

    engine = Playback(model, rules, checks)
    # A step may span days in which nothing deviates, and its events must still count as live.
    live = settings.alerts.model_copy(update={"backfill_seconds": (last - first) / SECOND + 1})
    alerts = AlertState({}, engine, live, review_seconds=(last - first) / SECOND / _REVIEWS)
    raised: list[tuple[object, ...]] = []
    moments, fields = _moments(deviations, first, last), (*FIELDS, "condition", *rules.labels)
    for moment, estimates in engine.play(events, moments, fields, settings.midway):
        now = moment / SECOND
        _acknowledge_expired(alerts, now)
        earlier, new = alerts.committed, alerts.note(estimates, True, now)
        alerts.confirm()
        if new:
            raised += [
                (case, kind, rule, alerts.severity(kind, rule), moment, named)
                for (case, kind, rule), named in _announced(new, earlier, alerts.committed)
            ]
    holding = {
        (each.case, each.kind, each.rule) for each in engine.conditions([*engine.open_ids()], worded=False)
    }
    return Played(pl.DataFrame(raised, _RAISED, orient="row"), records, holding, first, last)


def _announced(
    new: list[CaseAlert], before: Stored, after: Stored
) -> Iterator[tuple[tuple[str | None, str | None, str | None], bool]]:
    """The key of each `new` alert with whether it was named, and then that of each summary that it began."""
    cases = {each.case for each in new}
    named = {each.key for each in after.alerts if each.case in cases}
    yield from ((each.key, each.key in named) for each in new)
    if any(each.key not in named for each in new):
        earlier = {(each.group, each.began) for each in before.summaries}
        for each in after.summaries:
            if (each.group, each.began) not in earlier:
                yield (None, each.kind, each.rule), True


def _records(engine: Engine, events: Batch, midway: bool) -> pl.DataFrame:
    """With `due`: when the deadline of a record's rule passed if the record shows that, and else its own time."""
    parts = []
    for some in events.iter_slices(_AT_ONCE):
        batch = engine.process(some, midway).batch
        level = pl.col("service_level") if "service_level" in batch.kinds else pl.lit(None, pl.String)
        due = pl.min_horizontal("time", pl.when(level.eq_missing(pl.col("rule"))).then("deadline"))
        parts.append(batch.frame().select(*_FIELDS, due=due))
    return pl.concat(parts).with_columns(pl.col("time", "due").to_physical())


def _moments(deviations: Array, first: int, last: int) -> Array:
    """Just before and just after each deviation, and now and then for the conditions that no record tells of."""
    step = min(max((last - first) // _STEPS, _SHORTEST_STEP), _LONGEST_STEP)
    before = (deviations - 1) // step * step
    reviews = np.linspace(first, last, _REVIEWS + 1).astype(np.int64)
    return np.unique(np.concatenate([before, before + step + 1, reviews, [last]]).clip(first, last))


def _acknowledge_expired(alerts: AlertState, now: float) -> None:
    """Stands in for the person on call, who takes `hold_seconds` over a critical one-off."""
    for alert in alerts.committed.alerts:
        if (
            alert.until is not None
            and now >= alert.until
            and alerts.severity(alert.kind, alert.rule) == CRITICAL
        ):
            alerts.acknowledge(alert.id)
    for summary in alerts.committed.summaries:
        if summary.one_offs and now >= summary.until and not summary.conditions:
            alerts.acknowledge(summary.id)
