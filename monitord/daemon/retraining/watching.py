"""Watches this worker's partitions for drift, off the loop, and says on the control store what changed."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib import import_module
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl

from monitord.daemon.control import models
from monitord.daemon.control.store import Entries
from monitord.daemon.logs import log
from monitord.daemon.processing.processor import Processor
from monitord.daemon.retraining.entries import Notice, notices
from monitord.daemon.retraining.gathering import in_time_order
from monitord.daemon.waiting import Unavailable, uncancelled
from monitord.daemon.worker.worker import Worker
from monitord.events.output.estimate_batch import joined
from monitord.events.reuse import with_distinct_ids
from monitord.model import Model
from monitord.training.changes import changes

if TYPE_CHECKING:
    from monitord.training.drift import Drift, DriftWatch

LOOK_SECONDS = 0.25
_EXPLAINING_EVENTS = 20_000


@dataclass
class _Watched:
    reign: tuple[str, list[models.Promotion]]
    """The model's hash and the latest change of champion, since a rollback can bring the same model back."""
    watch: "DriftWatch"
    notice: Notice | None
    """The latest drift of this model in this partition, also from before a restart."""


async def watch(worker: Worker) -> None:
    """Works until cancelled."""
    drifting = await asyncio.to_thread(import_module, "monitord.training.drift")
    watches: WeakKeyDictionary[Processor, _Watched] = WeakKeyDictionary()
    unwritten: Entries = {}
    while uncancelled():
        for partition, processor in list(worker.processors.items()):
            model, outcomes = processor.engine.model, processor.take_outcomes()
            if not outcomes:
                continue
            try:
                reign = model.hash, models.changes(worker.control)[-1:]
                if processor not in watches or watches[processor].reign != reign:
                    known = {(each.partition, each.model): each for each in notices(worker.control)}
                    notice = known.get((partition, model.hash))
                    begun = drifting.DriftWatch(model, notice is not None, notice and notice.normal)
                    watches[processor] = _Watched(reign, begun, notice)
                watched = watches[processor]
                estimates = joined([each for each, _ in outcomes])
                endings = np.concatenate([each for _, each in outcomes])
                if drift := await asyncio.to_thread(watched.watch.update, estimates, endings):
                    watched.notice = await _notice(worker, partition, processor, model, drift)
                if watched.notice and (drift or watched.notice.normal != watched.watch.normal):
                    watched.notice.normal = watched.watch.normal
                    unwritten = {**unwritten, **watched.notice.entry()}
            except Exception:  # the stream matters more than the watch
                log.exception("the drift watch failed, and starts afresh", partition=partition)
                watches.pop(processor, None)
        if unwritten:
            with suppress(Unavailable):
                await worker.control.write(unwritten)
                unwritten = {}
        await asyncio.sleep(LOOK_SECONDS)


async def _notice(
    worker: Worker, partition: int, processor: Processor, model: Model, drift: "Drift"
) -> Notice:
    worker.metrics.drifts.inc()
    ends = model.columns.ends + worker.settings.cases.end_activities
    found = await asyncio.to_thread(_explain, processor, model, ends, drift.since)
    log.warning("drift", process=worker.metrics.process, model=model.id, signal=drift.signal, changes=found)
    return Notice(datetime.now(UTC), model.hash, partition, drift.signal, drift.since, found)


def _explain(processor: Processor, model: Model, ends: tuple[str, ...], since: datetime | None) -> list[str]:
    events = with_distinct_ids(in_time_order(processor.history.recent(_EXPLAINING_EVENTS)), ends)
    if since and "time" in events.columns:
        moment = pl.col("time").last().over("case") if model.limits.ends else pl.col("time")
        events = events.filter(moment >= since)
    return changes(model, events) if events.height else []
