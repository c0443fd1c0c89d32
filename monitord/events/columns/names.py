"""Finding a column by name, however it is spelt."""

import re
from collections.abc import Collection
from functools import cached_property

from monitord.events.values.spelling import normal_name

_SPACING = re.compile(r"[\s_:.-]+")
USUAL = {
    "case": (
        "case:concept:name", "case", "case id", "case key", "case name", "case number", "case identifier",
        "trace", "trace id", "process instance", "process instance id",
    ),
    "activity": (
        "concept:name", "activity", "activity name", "activity en", "event", "event name", "event type",
        "task", "task name", "action", "activity id",
    ),
    "time": (
        "time:timestamp", "time", "timestamp", "event time", "event timestamp", "complete timestamp",
        "complete time", "end timestamp", "end time", "date time", "event date", "date", "ts",
    ),
    "start": ("start timestamp", "start time", "start date", "started at", "start"),
    "lifecycle": ("lifecycle:transition", "lifecycle", "lifecycle id"),
    "order": ("sorting", "sort order", "sort key", "sequence number"),
    "sensor_name": (
        "sensor", "sensor name", "sensor id", "tag", "tag name", "tag id", "metric", "metric name", "signal",
        "signal name", "channel", "variable", "parameter", "entity id", "field", "measurement",
    ),
    "sensor_value": ("value", "sensor value", "reading", "val", "state"),
}  # fmt: skip
"""The names that need no flag, best first: XES's, ours, Disco's, Celonis's and other common ones."""
_ENDS = ("end date", "completed at", "ended at", "finished at", "complete", "end", "finish", "stop")
"""These name a time only beside a start."""


def _plain(name: str) -> str:
    return _SPACING.sub("", normal_name(name).casefold())


class Names(dict[str, None]):
    """Names that are searched many times, and so are indexed once."""

    def __init__(self, names: Collection[str]) -> None:
        super().__init__(dict.fromkeys(names))

    @cached_property
    def by_plain(self) -> dict[str, str]:
        return {_plain(name): name for name in reversed(self)}


def find(names: Collection[str], *wanted: str) -> str | None:
    """The first of `wanted` that is among `names`, ignoring letter case and spacing."""
    if wanted[0] in names:
        return wanted[0]
    by_plain = (names if isinstance(names, Names) else Names(names)).by_plain
    for name in wanted:
        if (found := name if name in names else by_plain.get(_plain(name))) is not None:
            return found
    return None


def find_parts(names: Collection[str], wanted: str) -> tuple[str, ...]:
    """One column of that name, else the several that `A+B` or `A,B` stands for, else none."""
    if (whole := find(names, wanted)) is not None:
        return (whole,)
    for mark in re.finditer(r"[+,]", wanted):
        first = find(names, wanted[: mark.start()])
        if first is not None and (rest := find_parts(names, wanted[mark.end() :])):
            return (first, *rest)
    return ()


def find_usual(names: Collection[str], role: str) -> tuple[str, ...]:
    found = find(names, *USUAL[role])
    if found is None and role == "time" and find(names, *USUAL["start"]):
        found = find(names, *_ENDS)
    if found is None:
        return ()
    if role == "time" and _plain(found) == "time" and (date := find(names, "date")):
        return (date, found)
    return (found,)


_ALL_USUAL = Names([name for names in (*USUAL.values(), _ENDS) for name in names])


def is_usual(name: str) -> bool:
    return find(_ALL_USUAL, name) is not None


def find_remembered(names: Collection[str], remembered: str) -> tuple[str, ...]:
    """A model's column, or failing that a usual name that means the same."""
    roles = (role for role, usual in USUAL.items() if find(usual, remembered))
    return find_parts(names, remembered) or next((find_usual(names, role) for role in roles), ())
