"""Trains the first model from the topic. Nothing is processed or committed before, so no event is lost."""

import asyncio
import time
import uuid
from collections.abc import Awaitable, Callable
from contextlib import suppress

from monitord.daemon.control import models
from monitord.daemon.control.store import ControlStore
from monitord.daemon.logs import log
from monitord.daemon.messages.records import Records
from monitord.daemon.retraining.gathering import decoded
from monitord.daemon.retraining.job import Job, TrainerFailed, run_job
from monitord.daemon.waiting import Unavailable, running, uncancelled
from monitord.daemon.worker.worker import Worker
from monitord.errors import InputError
from monitord.events.columns.choice import Wishes
from monitord.events.files.log import Log, log_of
from monitord.events.fleets import is_fleet
from monitord.events.messages.mapping import Fields
from monitord.events.messages.table import table_of
from monitord.events.reuse import with_distinct_ids
from monitord.model import Columns
from monitord.training.attributes.choice import cases_with_attributes
from monitord.training.challenge import finished_cases

_CLAIMS = "first-trainer/"
_CLAIM_SECONDS, _LOOK_SECONDS = 30.0, 5.0
_SAMPLED = 5000


async def train_first(worker: Worker, newest: Callable[[], Awaitable[Records]]) -> None:
    """Works until cancelled, which the caller does once there is a champion."""
    settings, claim = worker.settings.retrain, uuid.uuid4().hex
    while uncancelled():
        pause = min(_LOOK_SECONDS, settings.retry_seconds)
        try:
            await _try(worker, await newest(), claim)
        except Unavailable as error:
            _say(worker, str(error))
        except InputError as error:
            _say(worker, f"the events cannot be read; name their columns under [retrain.columns] ({error})")
        except (TrainerFailed, OSError) as error:
            worker.metrics.retrained("failed")
            _say(worker, f"the trainer failed: {error}")
            pause = settings.retry_seconds
        await asyncio.sleep(pause)


async def _try(worker: Worker, records: Records, claim: str) -> None:
    settings, control = worker.settings.retrain, worker.control
    fields = worker.settings.messages.fields
    if not any(records.values):
        return _say(worker, "the topic has no JSON events to learn from yet")
    columns = await asyncio.to_thread(_columns, records, fields, settings.columns)
    events = await asyncio.to_thread(decoded, records, columns, fields)
    ends = worker.settings.cases.end_activities
    if settings.columns.endless is None:  # judged on all events, as any case may span the newest few
        columns = columns.replace(endless=not ends and await asyncio.to_thread(is_fleet, events, columns))
    cases = await asyncio.to_thread(
        lambda: finished_cases(with_distinct_ids(events, columns.ends + ends), columns, ends=ends)
    )
    if cases < settings.fewest_cases:
        return _say(worker, f"{cases:,} of the {settings.fewest_cases:,} cases to learn from have finished")
    if not await _claim(control, claim):
        await control.write({_CLAIMS + claim: None})
        return _say(worker, "another worker is training the first")
    _say(worker, f"training the first on {cases:,} cases")
    job = Job(
        worker.metrics.process, columns.model_dump_json(), settings.fewest_cases, settings.method, ends=ends
    )
    async with running(_renew(control, claim)):
        _, model = await run_job(job, events, settings)
        if model and not models.champion(control):
            await models.publish(control, model, why=f"the first model, learned from {cases:,} cases")
    return None


async def _claim(control: ControlStore, claim: str) -> bool:
    """There is no leader yet. All see the control store in one order, so the first claim that still holds decides."""
    await control.write({_CLAIMS + claim: b"%f" % (time.time() + _CLAIM_SECONDS)})
    return (
        next((key for key, end in control.under(_CLAIMS).items() if float(end) > time.time()), None) == claim
    )


async def _renew(control: ControlStore, claim: str) -> None:
    while uncancelled():
        await asyncio.sleep(_CLAIM_SECONDS / 3)
        with suppress(Unavailable):
            await _claim(control, claim)


def _columns(records: Records, fields: Fields, wishes: Wishes) -> Columns:
    """As `monitord train` would choose them."""

    def read(newest: slice) -> Log:
        table, filled, _ = table_of(records.values[newest], records.keys[newest], fields, wishes)
        return log_of(table, filled, origin="the topic")

    # In long form, a slow sensor may have no reading among the newest records.
    is_whole = wishes.chooses_attributes or wishes.sensor_name
    log = read(slice(None if is_whole else -_SAMPLED, None))
    if log.columns.sensor_name and not is_whole:
        log = read(slice(None))
    columns = cases_with_attributes(log, ())[0].columns if wishes.chooses_attributes else log.columns
    return columns.replace(label=None)


def _say(worker: Worker, progress: str) -> None:
    if (words := f"waiting for a model: {progress}") != worker.champion.waiting:
        worker.champion.waiting = words
        log.warning(words, process=worker.metrics.process)
