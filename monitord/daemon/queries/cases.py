"""Queries about single cases and counts."""

import asyncio
from collections import Counter
from datetime import datetime
from typing import NamedTuple

import polars as pl

from monitord.daemon.history import past
from monitord.daemon.worker.group import Group, query
from monitord.events.output.writers import json_lines
from monitord.predictors.base.patterns import Pattern, merged


class Estimate(NamedTuple):
    time: datetime | None
    json: str
    """From the writer that the topic and `replay` use, so that the three cannot differ."""


class Counts(NamedTuple):
    events: int
    open_cases: dict[str, int]


@query
async def latest(group: Group, case: str) -> list[Estimate]:
    return [found for engine in group.worker.engines for found in _estimates(engine.latest([case]))]


@query
async def as_of(group: Group, case: str, at: int | None) -> Estimate | str | None:
    """At a time, or else now. Text says why there is no estimate of a case that is known."""
    for processor in group.worker.processors.values():
        engine = processor.engine
        if not engine.knows([case])[0]:
            continue
        if at is None or at >= engine.span_of(case)[1] or not engine.model.columns.time:
            return _estimates(engine.latest([case], engine.watermark.now if at is None else at))[0]
        present = processor.present(case)
        assert present
        stored = await asyncio.wrap_future(
            processor.history.reading(case, past.MOST_EVENTS, processor.uncommitted)
        )
        try:
            return _estimates(await asyncio.to_thread(past.estimate_at, present, stored, at))[0]
        except past.NotKnown as error:
            return str(error)
    return None


@query
async def counts(group: Group) -> Counts:
    return Counts(group.worker.metrics.events, group.worker.metrics.open_cases)


@query
async def patterns(group: Group) -> list[Pattern]:
    return merged(pattern for engine in group.worker.engines for pattern in engine.patterns)


def total(answers: list[Counts]) -> Counts:
    open_cases: Counter[str] = Counter()
    for answer in answers:
        open_cases.update(answer.open_cases)
    return Counts(sum(answer.events for answer in answers), dict(open_cases))


def _estimates(frame: pl.DataFrame) -> list[Estimate]:
    lines = json_lines(frame).splitlines() if frame.height else []
    return [Estimate(time, line.decode()) for time, line in zip(frame["time"], lines, strict=True)]
