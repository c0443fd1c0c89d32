"""A case's story: its stored events, run again under its model."""

from typing import Any

import msgspec
import numpy as np
import polars as pl

from monitord.engine import Engine, Rules, Updates
from monitord.engine.estimation.estimator import Estimator
from monitord.engine.estimation.hindsight import hindsight
from monitord.events.batch import Batch
from monitord.events.output.writers import json_lines
from monitord.model import Model
from monitord.model.description import in_process_order

MOST_EVENTS = 500
"""A longer case is shown by its newest events. The answer must fit a Kafka record."""
Record = dict[str, Any]


class Timeline(msgspec.Struct):
    latest: Record
    intentions: list[str]
    events: list[Record] = []
    """Estimates, each with `belief` in the order of `intentions`, and the `likeliest` intention by hindsight."""
    path: list[Record] = []
    deviations: list[Record] = []
    incomplete: str | None = None
    """Why events are missing, if any are."""


def as_records(frame: pl.DataFrame) -> list[Record]:
    return msgspec.json.Decoder().decode_lines(json_lines(frame)) if frame.height else []


def retell(latest: pl.DataFrame, stored: Batch, model: Model, rules: Rules, updates: Updates) -> Timeline:
    """`latest` is the case's current estimate, and `stored` ends with the event that it counts last."""
    rules, (now,) = rules.for_whole_log(), as_records(latest)
    timeline = Timeline(now, in_process_order(model.hmm))
    # Any before these belong to an earlier case under the same id.
    events = stored.drop("event_id", strict=False).tail(now["index"])
    midway = events.height < now["index"]
    if events.height:
        engine = Engine(model, rules)
        engine.update(updates)
        estimates = engine.process(events, midway).estimates
        if latest["time"][0] is not None:
            estimates = pl.concat([estimates, engine.advance_to(latest["time"].to_physical()[0]).estimates])
        estimates = estimates.with_columns(pl.col("index") + (now["index"] - events.height))
        seen = hindsight(model, events)
        timeline.events = as_records(
            estimates.filter(trigger="event")
            .drop("case", "model", "trigger")
            .with_columns(likeliest=seen.events["intention"])
        )
        beliefs = _beliefs(model, rules, events, midway, timeline.intentions)
        for event, belief in zip(timeline.events, beliefs, strict=True):
            event["belief"] = belief
        timeline.path = as_records(seen.segments.drop("case"))
        timeline.deviations = as_records(estimates.filter(pl.col("deviation").is_not_null()))
    # The daemon's own word on the present outranks the re-run's.
    if now["deviation"]:
        same = now["index"], now["deviation"]
        earlier = [each for each in timeline.deviations if (each["index"], each["deviation"]) != same]
        timeline.deviations = [*earlier, now]
    if midway:
        why = "are not in the history" if events.height < MOST_EVENTS else "are too many to show"
        timeline.incomplete = (
            f"{now['index'] - events.height:,} of this case's {now['index']:,} events {why}. "
            "What is worked out from the rest may differ from what was said at the time."
        )
    return timeline


def _beliefs(model: Model, rules: Rules, events: Batch, midway: bool, order: list[str]) -> list[list[float]]:
    """[event, intention] The filter's, before any read-out."""
    estimator, hmm = Estimator(model, rules), model.hmm
    snapshots = estimator.empty.blank(events.height)
    estimator.step(snapshots, np.arange(events.height) - 1, events, midway)
    members = hmm.intention_of[:, None] == [hmm.intentions.index(name) for name in order]
    return list((snapshots.beliefs.astype(np.float64) @ members).round(3).tolist())
