"""The leader decides when to train or score a challenger, and what becomes of it."""

import asyncio
import time
from contextlib import suppress
from datetime import UTC, datetime

from msgspec.structs import replace

from monitord.daemon import models, questions, revisions
from monitord.daemon.logs import log
from monitord.daemon.retraining import records
from monitord.daemon.retraining.gathering import recent_events
from monitord.daemon.retraining.job import Done, Job, run_job
from monitord.daemon.retraining.records import Status
from monitord.daemon.service import Service
from monitord.daemon.waiting import Unavailable, running, uncancelled
from monitord.events.batch import Batch
from monitord.model import Model
from monitord.training.challenge import Comparison

LOOK_SECONDS = 0.25
_MOST_DOUBLINGS = 6
_CONCLUSIVE_CASES = 500
"""If so many held-out cases show no clear difference, there is none worth a swap."""
_MISFIT = 0.05
"""A model fits unless the share of cases that it flags exceeds its false-alarm rate by this much."""


class Retrainer:
    def __init__(self, service: Service) -> None:
        self._service, self._board, self._settings = service, service.board, service.settings.retrain
        self._began = datetime.now(UTC)
        self._quiet_until = 0.0
        self._events_seen: int | None = None
        """The group's count at the last attempt. The same events would give the same verdict."""

    async def run(self) -> None:
        """Works until cancelled."""
        service = self._service
        while uncancelled():
            await asyncio.sleep(LOOK_SECONDS)
            status = records.status(self._board)
            service.metrics.challenged(status.comparison if service.leading else None)
            if service.leading and status.champion == service.model.hash:
                async with running(self._step(status)) as step:
                    while service.leading and not step.done():
                        await asyncio.wait([step], timeout=LOOK_SECONDS)
                    if step.done():
                        with suppress(Unavailable):
                            step.result()

    async def _step(self, status: Status) -> None:
        settings, request = self._settings, records.request(self._board)
        rested = (datetime.now(UTC) - (status.at or self._began)).total_seconds()
        drifts = [each for each in records.notices(self._board) if _is_news(each, status)]
        since = min((each.since for each in drifts if each.since), default=None)
        if request and request.compare:
            await self._attempt(status, request.compare)
        elif request:
            await self._attempt(replace(status, cause=status.cause or "request", tries=0))
        elif drifts and settings.on_drift and status.cause != "drift":
            await self._attempt(replace(status, cause="drift", tries=0, since=since))
        elif status.cause:
            pause = settings.retry_seconds * 2 ** min(status.tries, _MOST_DOUBLINGS)
            if rested >= pause and await self._has_news():
                await self._attempt(replace(status, since=since or status.since))
        elif settings.every_seconds and self._age(status) >= settings.every_seconds:
            if await self._has_news():
                await self._attempt(replace(status, cause="schedule", tries=0))
        elif status.challenger and rested >= settings.shadow_seconds and await self._has_news():
            await self._attempt(status, status.challenger)
        elif status.working:  # the leader before us was cut short
            await self._service.decree(replace(status, working=False).entry())

    def _age(self, status: Status) -> float:
        """Seconds since the last training, or else the last change of champion."""
        moments = [status.trained_at, *(each.at for each in models.changes(self._board)[-1:])]
        return (datetime.now(UTC) - max(filter(None, moments), default=self._began)).total_seconds()

    async def _has_news(self) -> bool:
        if time.monotonic() < self._quiet_until:
            return False
        self._quiet_until = time.monotonic() + self._settings.retry_seconds
        return await self._count_events() != self._events_seen

    async def _count_events(self) -> int:
        return questions.total(await self._service.ask(questions.counts)).events

    async def _attempt(self, status: Status, scored: str | None = None) -> None:
        """Trains a challenger, or only scores the stored model with the hash `scored`."""
        service, count = self._service, await self._count_events()
        words = "Scoring a challenger." if scored else f"Training a challenger, on {status.cause}."
        await service.decree({**replace(status, working=True, words=words).entry(), **records.NO_REQUEST})
        try:
            status = await (self._score(status, scored) if scored else self._train(status))
            self._events_seen = count
        except Unavailable:
            raise
        except Exception as error:  # whatever went wrong, the champion goes on
            service.metrics.retrained("failed")
            log.error("retraining failed", process=service.metrics.process, error=str(error))
            status = replace(status, tries=status.tries + 1, words=f"The trainer failed: {error}")
        await service.decree(replace(status, working=False, at=datetime.now(UTC)).entry())
        log.info("retraining", process=service.metrics.process, status=status.words)
        await models.prune(self._board, self._settings.keep_models, status.challenger)

    async def _score(self, status: Status, scored: str) -> Status:
        since = status.until if scored == status.challenger else None
        challenger = await models.load(self._board, scored)
        result, _ = await self._run(await recent_events(self._service), since, challenger)
        if result.comparison is None:
            return replace(status, words=self._too_few(result.cases, "score the challenger anew"))
        words = f"On the latest cases, the verdict on {challenger.id} is: {result.comparison.verdict}."
        return replace(status, comparison=result.comparison, words=words)

    async def _train(self, status: Status) -> Status:
        service, champion = self._service, self._service.model
        events = await recent_events(service)
        result, challenger = await self._run(events, status.since)
        if challenger is None or (comparison := result.comparison) is None:
            return replace(status, words=self._too_few(result.cases, "train a challenger"))
        service.metrics.retrained(comparison.verdict)
        await models.publish(self._board, challenger)
        await self._board.sync()
        promoted = (
            comparison.verdict == "better"
            and self._settings.promote == "auto"
            and models.champion(self._board) == champion.hash
        )
        settled = _is_settled(comparison, champion, status.cause == "drift", promoted)
        words = f"The verdict on {challenger.id} is: {comparison.verdict}."
        if promoted:
            why = f"better on {comparison.cases:,} held-out cases, after retraining on {status.cause}"
            await service.decree(models.promotion(self._board, challenger.hash, why))
            words += " It is now the champion."
        return replace(
            status,
            champion=challenger.hash if promoted else champion.hash,
            words=words if settled else f"{words} Training again as more cases close.",
            cause=None if settled else status.cause,
            tries=status.tries + 1,
            trained_at=datetime.now(UTC),
            until=events["time"][-1] if "time" in events.columns else None,
            challenger=None if promoted or comparison.verdict == "worse" else challenger.hash,
            comparison=comparison,
        )

    async def _run(self, events: Batch, since: datetime | None, challenger: Model | None = None) -> Done:
        champion, settings = self._service.model, self._settings
        columns, updates = (
            champion.columns.model_dump_json(),
            revisions.current(self._board).model_dump_json(),
        )
        job = Job(champion.name, columns, settings.fewest_cases, settings.method, updates, since)
        return await run_job(job, events, settings, champion, challenger)

    def _too_few(self, cases: int, purpose: str) -> str:
        return f"{cases:,} of the {self._settings.fewest_cases:,} cases needed to {purpose} have finished."


def _is_news(notice: records.Notice, status: Status) -> bool:
    """Partitions notice one change at different times. A training that saw its beginning answers them all."""
    if notice.since and status.until:
        return notice.since > status.until
    return status.trained_at is None or notice.at > status.trained_at


def _is_settled(comparison: Comparison, champion: Model, drifted: bool, promoted: bool) -> bool:
    if comparison.verdict == "better" and not promoted:
        return True
    if drifted and (flagged := comparison.scores.get("deviating_share")):
        share = flagged.challenger if promoted else flagged.champion
        if share > champion.limits.false_alarms + _MISFIT:
            return False
    return comparison.verdict != "unclear" or comparison.cases >= _CONCLUSIVE_CASES
