"""The queries behind the views of one machine and of the fleet."""

import asyncio
from collections import Counter
from typing import NamedTuple

import msgspec

from monitord.daemon.history.rerun import DUE, Present, applied
from monitord.daemon.history.timeline import JsonObject, as_objects
from monitord.daemon.queries.readings import Extent, Readings, retrace
from monitord.daemon.worker.group import Group, query
from monitord.engine import Updates
from monitord.engine.estimator import Estimator
from monitord.engine.state.layout import CONDITIONS, as_rows
from monitord.events.batch import Batch
from monitord.model import Model
from monitord.model.description import in_process_order
from monitord.predictors.base import Silence, Snapshots
from monitord.predictors.health import faults_by_sensor, normal_of
from monitord.predictors.health.reasons import KIND_OF, worst_first
from monitord.predictors.health.state import SENSOR

_LISTED = (
    *("case", "index", "intention", "conditions", "suspects", "anomaly_score", "silent_seconds", "rank"),
    *("mode_remaining_seconds", "remaining_seconds", "remaining_seconds_p10", "remaining_seconds_p90"),
)


class Held(NamedTuple):
    kind: str
    suspects: list[str]
    """The worst first."""
    reason: str | None
    accepted: bool


class Machine(msgspec.Struct):
    now: JsonObject
    modes: list[str]
    """In process order."""
    conditions: list[JsonObject]
    """Those that hold now, as `Held` and the gravest first."""
    readings: Readings


class Fleet(msgspec.Struct):
    machines: list[JsonObject]
    matches: int
    open: int
    troubled: int
    conditions: dict[str, int]
    modes: dict[str, int]
    """Of those that are not stalled."""
    suspects: dict[str, int]
    """The machines on which each sensor has a condition."""


def has_machines(model: Model) -> bool:
    return bool(model.columns.sensors) and not model.hmm.activities


@query
async def machine(group: Group, case: str) -> Machine | bool:
    """True for a case of activities, and False for one that is not known."""
    for processor in group.worker.processors.values():
        engine = processor.engine
        if not (present := processor.present(case)):
            continue
        if not has_machines(present.model):
            return True
        found = engine.silence_of(case, engine.watermark.now)
        assert found
        estimator, silence = found
        held = [each._asdict() for each in _held(estimator, silence)]
        most = Extent.of(present.model).run + present.waiting
        stored = await asyncio.wrap_future(processor.history.reading(case, most, processor.uncommitted))
        readings = await asyncio.to_thread(
            _readings, present, engine.updates, silence.at_event, stored.events
        )
        return Machine(as_objects(present.now)[0], in_process_order(present.model.hmm), held, readings)
    return False


@query
async def fleet(group: Group, text: str, kind: str | None, limit: int) -> Fleet:
    engines = group.worker.engines
    parts = [
        Fleet(
            as_objects(each.worst.select(_LISTED)),
            each.matches,
            each.open,
            each.troubled,
            each.conditions,
            each.modes,
            {},
        )
        for engine in engines
        for each in engine.worst(text, kind, limit)
    ]
    suspects: Counter[str] = Counter()
    for model, cases in (each for engine in engines for each in engine.open_with("faults")):
        for (_, sensor), count in faults_by_sensor(model, cases).items():
            suspects[sensor] += count if sensor else 0
    return msgspec.structs.replace(joined(parts, limit), suspects=dict(+suspects))


def joined(parts: list[Fleet], limit: int) -> Fleet:
    machines = (each for part in parts for each in part.machines)
    return Fleet(
        sorted(machines, key=lambda each: (-each["rank"], each["case"]))[:limit],
        sum(each.matches for each in parts),
        sum(each.open for each in parts),
        sum(each.troubled for each in parts),
        _summed([each.conditions for each in parts]),
        _summed([each.modes for each in parts]),
        _summed([each.suspects for each in parts]),
    )


def _summed(counts: list[dict[str, int]]) -> dict[str, int]:
    return dict(sum(map(Counter, counts), Counter[str]()).most_common())


def _held(estimator: Estimator, silence: Silence) -> list[Held]:
    (row,), (before,) = as_rows(silence.snapshots), as_rows(silence.at_event)
    suspects: dict[str, list[str]] = {}
    if normal := normal_of(estimator.model):
        sensors = silence.snapshots["sensors"].view(SENSOR)
        order = worst_first(sensors)[0]
        for number in order[order >= 0]:
            kind = KIND_OF[int(sensors["condition"][0, number])]
            suspects.setdefault(kind, []).append(normal.sensors.names[number])
    held = [
        Held(each.kind, suspects.get(each.kind, []), note.reason, note.pattern in estimator.updates.accepted)
        for each, holds in estimator.holding(silence.snapshots).items()
        if holds[0]
        for note in [estimator.describe(each, row, before)]
    ]
    return sorted(held, key=lambda each: -CONDITIONS.index(each.kind))


def _readings(present: Present, updates: Updates, live: Snapshots, stored: Batch) -> Readings:
    # Any before these belong to an earlier case under the same id.
    events = applied(stored, present).drop("event_id", DUE, strict=False).tail(int(live["index"][0]))
    if not events.height:
        return Readings()
    estimator = Estimator(present.model, present.rules.for_whole_log())
    estimator.updates = updates
    return retrace(estimator, live, events, present.midway)
