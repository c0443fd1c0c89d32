"""Trains the first model from the topic. Nothing is processed or committed before, so no event is lost."""

import asyncio
import time
import uuid
from contextlib import suppress

from monitord.daemon import models
from monitord.daemon.board import Board
from monitord.daemon.logs import log
from monitord.daemon.processor import Records
from monitord.daemon.retraining.gathering import decoded, latest_records
from monitord.daemon.retraining.job import Job, TrainerFailed, run_job
from monitord.daemon.service import Service
from monitord.daemon.waiting import Unavailable, running, uncancelled
from monitord.errors import InputError
from monitord.events.columns.choice import Wishes
from monitord.events.files.log import log_of
from monitord.events.messages.mapping import Fields
from monitord.events.messages.table import table_of
from monitord.events.reuse import with_distinct_ids
from monitord.model import Columns
from monitord.training.challenge import finished_cases

_CLAIMS = "first-trainer/"
_CLAIM_SECONDS, _LOOK_SECONDS = 30.0, 5.0
_SAMPLED = 5000


async def train_first(service: Service) -> None:
    """Works until cancelled, which the caller does once there is a champion."""
    settings, claim = service.settings.retrain, uuid.uuid4().hex
    while uncancelled():
        pause = min(_LOOK_SECONDS, settings.retry_seconds)
        try:
            await _try(service, claim)
        except Unavailable as error:
            _say(service, str(error))
        except InputError as error:
            _say(service, f"the events cannot be read; name their columns under [retrain.columns] ({error})")
        except (TrainerFailed, OSError) as error:
            service.metrics.retrained("failed")
            _say(service, f"the trainer failed: {error}")
            pause = settings.retry_seconds
        await asyncio.sleep(pause)


async def _try(service: Service, claim: str) -> None:
    settings, board = service.settings.retrain, service.board
    records, fields = await latest_records(service), service.settings.messages.fields
    if not any(records.values):
        return _say(service, "the topic has no JSON events to learn from yet")
    columns = await asyncio.to_thread(_columns, records, fields, settings.columns)
    events = await asyncio.to_thread(decoded, records, columns, fields)
    ends = service.settings.cases.end_activities
    cases = await asyncio.to_thread(
        lambda: finished_cases(with_distinct_ids(events, columns.ends + ends), columns)
    )
    if cases < settings.fewest_cases:
        return _say(service, f"{cases:,} of the {settings.fewest_cases:,} cases to learn from have finished")
    if not await _claim(board, claim):
        await board.write({_CLAIMS + claim: None})
        return _say(service, "another worker is training the first")
    _say(service, f"training the first on {cases:,} cases")
    job = Job(
        service.metrics.process, columns.model_dump_json(), settings.fewest_cases, settings.method, ends=ends
    )
    async with running(_renew(board, claim)):
        _, model = await run_job(job, events, settings)
        if model and not models.champion(board):
            await models.publish(board, model, why=f"the first model, learned from {cases:,} cases")
    return None


async def _claim(board: Board, claim: str) -> bool:
    """There is no leader yet. All see the board in one order, so the first claim that still holds decides."""
    await board.write({_CLAIMS + claim: b"%f" % (time.time() + _CLAIM_SECONDS)})
    return next((key for key, end in board.under(_CLAIMS).items() if float(end) > time.time()), None) == claim


async def _renew(board: Board, claim: str) -> None:
    while uncancelled():
        await asyncio.sleep(_CLAIM_SECONDS / 3)
        with suppress(Unavailable):
            await _claim(board, claim)


def _columns(records: Records, fields: Fields, wishes: Wishes) -> Columns:
    """As `monitord train` would choose them."""
    table, wishes, _ = table_of(records.values[-_SAMPLED:], records.keys[-_SAMPLED:], fields, wishes)
    return log_of(table, wishes, origin="the topic").columns.replace(label=None)


def _say(service: Service, progress: str) -> None:
    if (words := f"waiting for a model: {progress}") != service.waiting:
        service.waiting = words
        log.warning(words, process=service.metrics.process)
