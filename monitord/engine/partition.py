"""All that an engine knows: its cases, grouped by the model that they run under, and its place in the stream."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import polars as pl

from monitord.engine.checks import DeviationCheck
from monitord.engine.grace import Grace
from monitord.engine.model_cases import ModelCases
from monitord.engine.state.fingerprints import Fingerprints
from monitord.engine.state.layout import ROW
from monitord.engine.state.ordering import NEVER
from monitord.engine.state.retries import RecentIds
from monitord.engine.watermark import Watermark
from monitord.errors import InputError
from monitord.events.batch import SECOND
from monitord.events.texts import Texts
from monitord.model import Array, Model
from monitord.predictors.base import Condition
from monitord.predictors.base.patterns import Pattern
from monitord.predictors.base.rules import Rules
from monitord.predictors.base.snapshots import CLOSED, OPEN, STALLED
from monitord.predictors.base.updates import Updates

_MOST_MODELS = 4
_CROWD = 20
"""With fewer open cases, their all being silent is no sign of an outage."""
_SHORTEST_OUTAGE = 5.0
"""Seconds."""


class Partition:
    def __init__(self, model: Model, rules: Rules, checks: Sequence[DeviationCheck]) -> None:
        self.rules, self.checks = rules, checks
        self.watermark, self.updates = Watermark(), Updates()
        self.serial = 0
        """Events so far."""
        self.patterns: list[Pattern] = []
        self.recent, self.grace = RecentIds({}), Grace({}, rules.grace_seconds)
        self.forgotten = Fingerprints({})
        self.wall = NEVER
        """The wall clock as last given."""
        self.endings: list[Array] | None = None
        self.verdicts: Counter[Condition] = Counter()
        self.groups: list[ModelCases] = []
        """New cases join the last."""
        self.use(model)

    @property
    def model(self) -> Model:
        return self.groups[-1].model

    @property
    def arrival_watermark(self) -> Watermark:
        """Follows events as they arrive. It is ahead of `watermark` while they wait out a grace period."""
        return (
            self.grace.watermark if self.rules.grace_seconds and self.model.columns.time else self.watermark
        )

    @property
    def open_count(self) -> int:
        return sum(group.table.open_count for group in self.groups)

    @property
    def source_silent(self) -> bool:
        """Whether the watermark has stopped, and for longer than a source that sends in bursts would explain."""
        return self.watermark.silent > max(self.longest_silence, 3 * self.watermark.pause)

    @property
    def longest_silence(self) -> int:
        """Microseconds without events after which the watermark stops, so that an outage stalls and closes nothing."""
        if not self.model.durations or self.open_count < _CROWD:
            return NEVER
        return int(min(max(self.model.durations.quiet_seconds, _SHORTEST_OUTAGE) * SECOND, NEVER))

    def use(self, model: Model) -> None:
        """Gives `model` to new cases. The others keep the model that they began with, where they can.

        Streams are carried over, since they never end, and so are the cases of the oldest among too many models,
        and those of a model that has only been renamed.
        """
        same = [group for group in self.groups if group.model.hash == model.hash]
        others = [group for group in self.groups if group not in same and group.table.names]
        unreadable = [group for group in others if not inputs(group.model) <= inputs(model)]
        for group in unreadable:
            if group.table.open.any():
                raise InputError(
                    f"stored cases run under {group.model.id}, which reads columns that {model.id} does not; "
                    "keep that model, or give the new one a state of its own"
                )
        for group in unreadable:
            group.forgotten = self.forgotten
            group.forget(group.table.having(CLOSED))
            others.remove(group)
        current = same[0] if same else ModelCases(model, self.rules)
        if self.groups and current is not self.groups[-1]:
            current.lateness.assume(self.late_activities())
            current.allow_for_lateness()
        renamed = [group for group in others if group.model.differs_only_in_names(model)]
        kept = [group for group in others if group.model.limits.ends and group not in renamed][
            1 - _MOST_MODELS :
        ]
        for group in others:
            if group not in kept:
                current.take_over(group, as_they_are=group in renamed)
        self.groups = [*kept, current]
        for group in self.groups:
            group.checks, group.endings, group.forgotten = self.checks, self.endings, self.forgotten
            group.verdicts = self.verdicts
            group.update(self.updates)

    def late_activities(self) -> dict[str, float]:
        """Those that have lately been arriving late, each with its delay in seconds."""
        return self.groups[-1].lateness.by_activity()

    def knows(self, cases: pl.Series | Sequence[str]) -> Array:
        """[case] Whether it is open, or closed and still remembered."""
        names = Texts.of(cases)
        return np.asarray(np.any([group.table.names.find(names) >= 0 for group in self.groups], axis=0))

    def records_of(self, cases: pl.Series | Sequence[str]) -> Array:
        """[case] Blank for one that is not known."""
        names, found = Texts.of(cases), np.zeros(len(cases), ROW)
        for group in self.groups:
            rows = group.table.names.find(names)
            found[rows >= 0] = group.table.snapshots.records[rows[rows >= 0]]
        return found

    def are_open(self, cases: pl.Series) -> Array:
        return np.isin(self.records_of(cases)["status"], (OPEN, STALLED))


def inputs(model: Model) -> set[object]:
    columns = model.columns
    read = {(name, name in columns.numeric) for name in (*columns.sensors, *columns.attributes)}
    return {*read, ("activity", bool(columns.activity)), ("time", bool(columns.time))}
