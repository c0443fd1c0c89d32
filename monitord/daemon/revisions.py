"""Versioned updates. Any worker notes an operator's verdict; the leader alone turns them into revisions."""

import asyncio
import time
from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING, Literal

import msgspec

from monitord.daemon import questions
from monitord.daemon.board import Board
from monitord.daemon.calibration import restretched
from monitord.daemon.logs import log
from monitord.daemon.waiting import Unavailable, Unconfirmed, until
from monitord.engine import Updates
from monitord.errors import InputError

if TYPE_CHECKING:
    from monitord.daemon.service import Service

Verdict = Literal["accepted", "fault", "undecided"]
KEPT_REVISIONS = 100
VERDICT_BYTES = 500_000
"""A revision lists every pattern that has a verdict, and must fit in one record."""
LOOK_SECONDS = 0.1
RETRY_SECONDS = 10.0
PATIENCE_SECONDS = 15.0
_CURRENT, _HISTORY, _VERDICTS = "updates", "revision/", "verdict/"


def current(board: Board) -> Updates:
    return _parsed(board.get(_CURRENT) or b"{}")


def numbered(board: Board, revision: int) -> Updates | None:
    stored = board.get(f"{_HISTORY}{revision}") if revision else b"{}"
    return None if stored is None else Updates.model_validate_json(stored)


def verdicts(updates: Updates) -> dict[str, str]:
    return dict.fromkeys(updates.accepted, "accepted") | dict.fromkeys(updates.faults, "fault")


async def decide(service: "Service", pattern: str, verdict: Verdict) -> Updates:
    """Returns once every worker will apply the verdict to its next batch."""
    board = service.board
    size = sum(len(msgspec.json.encode(each)) for each in {*_decided(board), pattern})
    if verdict != "undecided" and size > VERDICT_BYTES:
        raise InputError("there is no room for more verdicts; reset some")
    await board.write({_VERDICTS + pattern: None if verdict == "undecided" else verdict.encode()})
    try:
        async with asyncio.timeout(PATIENCE_SECONDS):
            await until(lambda: verdicts(current(board)).get(pattern) == _decided(board).get(pattern))
        await service.ask(questions.synced)
    except (TimeoutError, Unavailable) as error:
        raise Unconfirmed(
            "the verdict is stored, and will apply once every partition has a worker"
        ) from error
    return current(board)


async def lead(service: "Service") -> None:
    """Issues revisions whenever this worker is the leader, until cancelled."""
    settings = service.settings.calibration
    due = time.monotonic() + settings.every_seconds
    while True:
        await asyncio.sleep(LOOK_SECONDS)
        if not service.leading:
            # The leader before us may have only just issued one.
            due = time.monotonic() + settings.every_seconds
            continue
        with suppress(Unavailable):
            await _revise(service)
            if settings.enabled and time.monotonic() >= due:
                due = time.monotonic() + min(RETRY_SECONDS, settings.every_seconds)
                if await _recalibrate(service):
                    due = time.monotonic() + settings.every_seconds


async def _recalibrate(service: "Service") -> bool:
    """False if it is worth trying again soon, because a partition is behind."""
    model = service.model.id
    stretch = current(service.board).stretch.get(model, 1.0)
    answers = await service.ask(questions.samples, model=model, stretch=stretch)
    if None in answers:
        return False
    if better := restretched(stretch, [sample for answer in answers for sample in answer or ()]):
        await _revise(service, {model: better})
    return True


async def _revise(service: "Service", stretch: dict[str, float] | None = None) -> None:
    old, decided = current(service.board), _decided(service.board)
    if decided == verdicts(old) and not stretch:
        return
    # A write of ours that seemed to fail may have gone through, and a number must never be used twice.
    await service.board.sync()
    old = current(service.board)
    new = Updates(
        revision=old.revision + 1,
        stretch=old.stretch | (stretch or {}),
        accepted=tuple(sorted(pattern for pattern in decided if decided[pattern] == "accepted")),
        faults=tuple(sorted(pattern for pattern in decided if decided[pattern] == "fault")),
    )
    stored = new.model_dump_json().encode()
    expired = {f"{_HISTORY}{new.revision - KEPT_REVISIONS}": None} if new.revision > KEPT_REVISIONS else {}
    await service.decree({f"{_HISTORY}{new.revision}": stored, _CURRENT: stored, **expired})
    log.info("revised", revision=new.revision, stretch=new.stretch, verdicts=len(decided))


def _decided(board: Board) -> dict[str, str]:
    return {pattern: verdict.decode() for pattern, verdict in board.under(_VERDICTS).items()}


@lru_cache(maxsize=8)
def _parsed(stored: bytes) -> Updates:
    return Updates.model_validate_json(stored)
