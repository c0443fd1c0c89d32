"""A case's estimates as they were given: its stored events, run again under the terms of their time."""

import time
from itertools import groupby
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from monitord.daemon.history.periods import Period, Terms, digest
from monitord.daemon.history.raised import Raised, Record
from monitord.daemon.history.store import OFFSET
from monitord.engine import Engine, Rules, Updates
from monitord.events.batch import SECOND, Batch, times_of
from monitord.model import Model

DUE = "due"
"""The column of the history that says when an event was to leave the grace period."""
RAISED_FIELDS = ("deviation", "reason", "pattern", "rule")
_BY_SETTINGS = ("deadline", "deadline_risk", "condition", "deviation_score")
_BY_OTHER_CASES = ("deviation_score", "anomaly_score")
_BY_REVISION = (
    *("remaining_seconds", "remaining_seconds_p10", "remaining_seconds_p90", "expected_end"),
    *("deadline_risk", "condition", "deviation_score", "revision"),
)


class Present(NamedTuple):
    """What a partition holds of a case, taken at one moment."""

    latest: pl.DataFrame
    now: pl.DataFrame
    began: int
    model: Model
    rules: Rules
    midway: bool
    waiting: int
    """Its events that the grace period holds."""
    periods: list[Period]
    raised: list[list[Record]]
    """As `Raised.of` gives them."""
    raised_since: int

    @classmethod
    def of(cls, engine: Engine, case: str, periods: list[Period], raised: Raised) -> Self | None:
        if not (model := engine.model_of(case)):
            return None
        return cls(
            engine.latest([case]),
            engine.now([case]),
            engine.span_of(case)[0],
            model,
            engine.rules,
            engine.began_midway(case),
            engine.waiting_of(case),
            periods,
            raised.of(case),
            raised.since,
        )

    @property
    def length(self) -> int:
        return int(self.latest["index"][0])


class Rerun(NamedTuple):
    engine: Engine
    """It has taken the events."""
    estimates: pl.DataFrame
    """[event]"""
    unknown: list[set[str]]
    """[event] The fields that may have been different at the time."""


def applied(stored: Batch, present: Present) -> Batch:
    """Those that no longer wait, in the order in which they went on, with the column `DUE`."""
    grace = round(present.rules.grace_seconds * SECOND)
    stored = stored if DUE in stored.columns else stored.with_columns(pl.lit(None, pl.Int64).alias(DUE))
    if "time" not in stored.columns:
        return stored
    if grace:  # a history that was rebuilt from the input does not say when they were due
        stored = stored.with_columns(pl.col(DUE).fill_null(pl.col("time").to_physical() + grace))
    in_turn = stored.sort(pl.coalesce(DUE, pl.col(DUE).cum_max().forward_fill()), maintain_order=True)
    return in_turn.head(max(stored.height - present.waiting, 0))


def is_whole(events: Batch, present: Present, unbroken_since: int) -> bool:
    """Whether these are all of the case's events. After a gap, an earlier case's could have made up the number."""
    if events.height != present.length:
        return False
    return bool(events[OFFSET].to_numpy().min() >= unbroken_since or times_of(events)[0] == present.began > 0)


def rerun(events: Batch, present: Present) -> Rerun | None:
    """`events` are `applied`, from the case's first on. None if it has changed its model or its end since."""
    terms = _terms_of(events, present.periods)
    if terms[0].champion not in (None, present.model.hash):
        return None
    engine, parts, start = Engine(present.model, present.rules.for_whole_log()), [], 0
    plain, wall = events.drop("event_id", DUE, strict=False), round(time.time() * SECOND)
    for updates, run in groupby(each.updates for each in terms):
        engine.update(Updates.model_validate_json(updates or "{}"))
        count = len(list(run))
        parts.append(engine.process(plain.slice(start, count), present.midway, wall).estimates)
        start += count
    estimates = pl.concat(parts).filter(trigger="event")
    if estimates["index"].to_list() != list(range(1, events.height + 1)):
        return None
    return Rerun(engine, estimates, _unknown(terms, present))


def _terms_of(events: Batch, periods: list[Period]) -> list[Terms]:
    """[event]"""
    offsets, dues = events[OFFSET].to_numpy(), events[DUE].to_numpy()
    numbers = np.zeros(events.height, int)
    for number, period in enumerate(periods, 1):
        numbers[offsets >= period.offset] = number
        if period.due_after is not None:
            numbers[dues > period.due_after] = number
    terms = [Terms(), *(each.terms for each in periods)]
    return [terms[number] for number in numbers]


def _unknown(terms: list[Terms], present: Present) -> list[set[str]]:
    """What is in doubt at one event stays so, since the next builds on it."""
    settings, found = digest(present.rules), []
    # The state does not say whether a case that began midway was excused for it.
    unknown = {*_BY_OTHER_CASES} if present.midway else set()
    for each in terms:
        if each.settings != settings:
            unknown = unknown | {*_BY_SETTINGS, *present.rules.labels}
        if each.late:
            unknown = unknown | {*_BY_OTHER_CASES}
        found.append(unknown if each.updates else unknown | {*_BY_REVISION})
    return found
