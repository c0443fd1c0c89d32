"""What held for a case at a past time: its stored events up to then, run again under the terms of their time."""

from datetime import datetime

import polars as pl

from monitord.daemon.history.raised import Record
from monitord.daemon.history.rerun import RAISED_FIELDS, Present, applied, is_whole, rerun
from monitord.daemon.history.store import OFFSET, Reading
from monitord.events.batch import Batch

MOST_EVENTS = 100_000


class NotKnown(LookupError):
    """Its text says why."""


def estimate_at(present: Present, stored: Reading, at: int) -> pl.DataFrame:
    """As `replay --at` gave it then, with null for what is no longer known."""
    case, events = present.latest["case"][0], _events_until(present, stored, at)
    if not (again := rerun(events, present)):
        raise NotKnown(f"case {case!r} ran under another model or other end activities at that time")
    again.engine.advance_to(at)
    estimate, unknown = again.engine.latest([case], at), again.unknown[-1]
    said = _said(estimate.row(0, named=True), present, "condition" in unknown, at < present.began)
    known = dict.fromkeys(unknown) | {name: said.get(name) for name in RAISED_FIELDS}
    return estimate.with_columns(
        pl.lit(value, estimate.schema[name]).alias(name) for name, value in known.items()
    )


def _events_until(present: Present, stored: Reading, at: int) -> Batch:
    case, events = present.latest["case"][0], applied(stored.events, present)
    if not is_whole(events.tail(present.length), present, stored.unbroken_since):
        lacking = f"{present.length - events.height:,}" if events.height < present.length else "some"
        raise NotKnown(f"the history lacks {lacking} of the {present.length:,} events of case {case!r}")
    if at >= present.began:
        events = events.tail(present.length)
    else:  # an earlier case may have had the same id
        events = events.head(events.height - present.length).filter(pl.col(OFFSET) >= stored.unbroken_since)
    events = events.filter(pl.col("time").to_physical() <= at)
    if not events.height:
        raise NotKnown(f"case {case!r} had not begun at that time")
    if at < present.began:
        return _last_case(events, present)
    return events


def _last_case(events: Batch, present: Present) -> Batch:
    """Of the events of several cases under one id."""
    if "activity" not in events.columns:
        return events
    ends = events["activity"].head(-1).is_in(present.rules.ends(present.model)).arg_true()
    return events.slice(ends[-1] + 1) if len(ends) else events


def _said(estimate: Record, present: Present, settings_changed: bool, earlier: bool) -> Record:
    """The deviation to show: that of `estimate` if it was really raised, or else the one that was."""
    records = [each for own in (present.raised if earlier else present.raised[-1:]) for each in own]
    records = [each for each in records if _time(each) <= estimate["time"]]
    if estimate["pattern"] and any(_subject(each) == _subject(estimate) for each in records):
        return estimate
    since_event = [each for each in records if each["index"] == estimate["index"]]
    if at_once := [each for each in since_event if _time(each) == estimate["time"]]:
        return at_once[0]
    lasting = [each for each in since_event if settings_changed and each["deviation"] == each["condition"]]
    return lasting[-1] if lasting else {}


def _time(record: Record) -> datetime:
    return datetime.fromisoformat(record["time"])


def _subject(record: Record) -> tuple[str | None, ...]:
    """A warning is raised once, and its pattern then follows the case's steps. An accepted one has a pattern alone."""
    return record["deviation"] or record["pattern"], record["rule"]
