"""A case's story: its events, and what was said of it at the time."""

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
import polars as pl

from monitord.daemon.history.rerun import DUE, RAISED_FIELDS, Present, applied, is_whole, rerun
from monitord.daemon.history.store import OFFSET, Reading
from monitord.engine.conditions import Holding
from monitord.engine.estimator import Estimator
from monitord.events.batch import Batch, measured
from monitord.events.output.writers import json_lines
from monitord.hmm.hindsight import hindsight
from monitord.model.description import in_process_order

MOST_EVENTS = 500
"""A longer case is shown by its newest events and deviations. The answer must fit a Kafka record."""
MOST_RUN_AGAIN = 20_000
_MOST_DEVIATIONS = 200
_OF_THE_CASE = ("case", "model", "trigger")
JsonObject = dict[str, Any]


class Timeline(msgspec.Struct):
    latest: JsonObject
    now: JsonObject
    """The estimate as of the partition's present moment."""
    intentions: list[str]
    conditions: list[JsonObject] = []
    """Those that hold now."""
    attributes: JsonObject = {}
    """The latest value of each that the model or the settings read. Null if the history has none."""
    events: list[JsonObject] = []
    """Estimates, each with `belief` in the order of `intentions`, and the `likeliest` intention by hindsight.

    What is no longer known is null.
    """
    path: list[JsonObject] = []
    deviations: list[JsonObject] = []
    """The records that raised one."""
    deviations_complete: bool = True
    incomplete: str | None = None
    """What is missing of the past, if anything is."""


def as_objects(frame: pl.DataFrame) -> list[JsonObject]:
    return msgspec.json.Decoder().decode_lines(json_lines(frame)) if frame.height else []


def events_wanted(present: Present) -> int:
    """With room for retries."""
    return MOST_EVENTS + present.waiting + (present.length if present.length <= MOST_RUN_AGAIN else 0)


def retell(present: Present, stored: Reading, holding: Sequence[Holding] = ()) -> Timeline:
    """`stored` holds the case's newest events."""
    (last,), (now,) = as_objects(present.latest), as_objects(present.now)
    timeline = Timeline(last, now, in_process_order(present.model.hmm))
    timeline.conditions = [
        {"kind": each.kind, "rule": each.rule, "reason": each.note and each.note.reason} for each in holding
    ]
    # Any before these belong to an earlier case under the same id.
    events = applied(stored.events, present).tail(present.length)
    whole = is_whole(events, present, stored.unbroken_since)
    if not whole and "time" in events.columns:
        events = events.filter(pl.col("time").to_physical() >= present.began)
    timeline.attributes = _attributes(events, present)
    missing = []
    if events.height:
        _list_events(timeline, events, present, 0 if whole else stored.unbroken_since)
        if not (whole and _add_estimates(timeline, events, present)):
            missing.append("What was estimated at its events is no longer known.")
        _add_records(timeline, present)
    if lacking := present.length - len(timeline.events):
        too_many = len(timeline.events) == MOST_EVENTS
        why = "are too many to show" if too_many else "are not in the history"
        missing.insert(0, f"{lacking:,} of this case's {present.length:,} events {why}.")

    raised = [each for each in present.raised[-1] if each["deviation"]]
    if expired := present.raised_since > (events[OFFSET].to_numpy().min() if whole else 0):
        missing.append("Deviations that it raised early on may no longer be on record.")
        if last["deviation"] and not raised:
            raised = [last]
    if len(raised) > _MOST_DEVIATIONS:
        missing.append(f"Only the newest {_MOST_DEVIATIONS} of its {len(raised):,} deviations are shown.")
    timeline.deviations_complete = not expired and len(raised) <= _MOST_DEVIATIONS
    timeline.deviations, timeline.incomplete = raised[-_MOST_DEVIATIONS:], " ".join(missing) or None
    return timeline


def _attributes(events: Batch, present: Present) -> JsonObject:
    found: JsonObject = dict.fromkeys(present.rules.columns(present.model).attributes)
    in_time = events.sort("time", maintain_order=True) if "time" in events.columns else events
    for name in found:
        if measured(name) in events.columns and len(values := in_time[measured(name)].drop_nulls()):
            found[name] = values[-1]
    return found


def _list_events(timeline: Timeline, events: Batch, present: Present, unbroken_since: int) -> None:
    """Numbers count back from the last event, so one before a gap in the history has none."""
    seen = hindsight(present.model.hmm, events.drop("event_id", DUE, strict=False))
    numbers = pl.int_range(present.length - events.height, present.length) + 1
    facts = events.select(
        pl.col("^time$"),
        pl.col("^activity$").alias("observed"),
        index=pl.when(pl.col(OFFSET) >= unbroken_since).then(numbers),
        likeliest=seen.events["intention"],
    )
    blank = dict.fromkeys([*(name for name in timeline.latest if name not in _OF_THE_CASE), "belief"])
    timeline.events = [blank | each for each in as_objects(facts.tail(MOST_EVENTS))]
    timeline.path = as_objects(seen.segments.drop("case").tail(MOST_EVENTS))


def _add_estimates(timeline: Timeline, events: Batch, present: Present) -> bool:
    if not (again := rerun(events, present)):
        return False
    estimates = as_objects(again.estimates.tail(MOST_EVENTS).drop(*_OF_THE_CASE, *RAISED_FIELDS))
    beliefs = _beliefs(present, events, timeline.intentions)[-MOST_EVENTS:]
    for event, estimate, unknown, belief in zip(
        timeline.events, estimates, again.unknown[-MOST_EVENTS:], beliefs, strict=True
    ):
        event |= estimate | dict.fromkeys(unknown) | {"belief": belief}
    return True


def _add_records(timeline: Timeline, present: Present) -> None:
    """Those that were kept word for word."""
    records = {each["index"]: each for each in present.raised[-1] if each["trigger"] == "event"}
    for event in timeline.events:
        record = records.get(event["index"], {})
        event |= {name: value for name, value in record.items() if name not in _OF_THE_CASE}


def _beliefs(present: Present, events: Batch, order: list[str]) -> list[list[float]]:
    """[event, intention] The filter's, before any read-out."""
    estimator, hmm = Estimator(present.model, present.rules.for_whole_log()), present.model.hmm
    snapshots = estimator.empty.blank(events.height)
    estimator.step(snapshots, np.arange(events.height) - 1, events, present.midway)
    members = hmm.intention_of[:, None] == [hmm.intentions.index(name) for name in order]
    return list((snapshots.beliefs.astype(np.float64) @ members).round(3).tolist())
