"""One partition's cases: a batch of events in, estimates out. Synchronous, deterministic and free of I/O."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Self

import numpy as np
import polars as pl

from monitord.engine import counts, erasure, fleet, listing, reconfiguring
from monitord.engine.checkpoint.checkpoints import Checkpoints
from monitord.engine.checks import DeviationCheck
from monitord.engine.conditions import Holding, holding, open_ids
from monitord.engine.counts import LevelCounts, OpenCounts
from monitord.engine.endings import ENDING
from monitord.engine.estimator import Estimator
from monitord.engine.listing import Place, Selection
from monitord.engine.partition import Partition
from monitord.engine.result import Result
from monitord.engine.state.pieces import Changes
from monitord.engine.stepping import Stepper
from monitord.engine.steps import StepCounts, count_steps
from monitord.engine.unfinished import outcomes_so_far
from monitord.engine.watermark import Watermark
from monitord.events.batch import SECOND, Batch
from monitord.model import Array, Model
from monitord.predictors.base import Condition, Silence, Snapshots
from monitord.predictors.base.patterns import Pattern, Sighting
from monitord.predictors.base.rules import Rules
from monitord.predictors.base.snapshots import CLOSED, OPEN, STALLED
from monitord.predictors.base.updates import Updates


class Engine:
    """Follows cases through batches of events, as the daemon does.

    >>> engine = monitord.Engine(model)
    >>> events = monitord.read("orders.csv", model.columns).events
    >>> engine.process(events.head(3)).estimates["trigger"].to_list()
    ['event', 'event', 'event']
    >>> sum(engine.open_cases().values()) == engine.latest().height == engine.close().estimates.height
    True
    """

    def __init__(
        self, model: Model, rules: Rules | None = None, checks: Sequence[DeviationCheck] = ()
    ) -> None:
        self.rules = rules or Rules()
        self._state = Partition(model, self.rules, checks)
        self._stepper, self._checkpoints = Stepper(self._state), Checkpoints(self._state)
        self.lacks_past = False
        """It was restored under new service levels, rules or labels, and has had to assume how its cases stand."""

    # Stepping

    def process(self, batch: Batch, midway: bool = False, wall: int | None = None) -> Result:
        """One `event` record for each accepted event, among the `silence` and `close` records that fell due.

        With `midway`, a case whose first event does not look like an opening is taken to have begun earlier.
        `wall` is the wall clock in microseconds, which the watermark then never passes.
        """
        return self._stepper.process(batch, midway, wall)

    def advance(self, microseconds: int, wall: int | None = None) -> Result:
        """Lets time pass without events, unless the whole source has fallen silent."""
        return self._stepper.advance(microseconds, wall)

    def advance_to(self, time: int) -> Result:
        """Moves the watermark on to `time`."""
        return self._stepper.advance_to(time)

    def close(self, cases: Iterable[str] | None = None, final: bool = False) -> Result:
        """Closes the named cases, or all.

        A `final` close is one by hand. It raises nothing, and an event under the same id then begins a new case.
        """
        return self._stepper.close(cases, final)

    def keep_behind(self, wall: int | None) -> None:
        """Sets back whatever is ahead of the wall clock."""
        self._stepper.keep_behind(wall)

    def use(self, model: Model) -> None:
        """Gives `model` to new cases. The others keep the model that they began with, where they can."""
        self._state.use(model)

    def update(self, updates: Updates) -> None:
        """Applies from the next event on."""
        self._state.updates = updates
        self._state.use(self.model)

    # The partition

    @property
    def model(self) -> Model:
        """That of new cases."""
        return self._state.model

    @property
    def watermark(self) -> Watermark:
        return self._state.watermark

    @property
    def arrival_watermark(self) -> Watermark:
        return self._state.arrival_watermark

    @property
    def updates(self) -> Updates:
        return self._state.updates

    @property
    def patterns(self) -> list[Pattern]:
        """Of the deviations so far, commonest first."""
        return self._state.patterns

    @property
    def source_silent(self) -> bool:
        return self._state.source_silent

    @property
    def waiting(self) -> int:
        """Events that the grace period holds."""
        return self._state.grace.waiting

    def is_due(self, time: int) -> bool:
        """Whether the grace period has let go of the events due at `time`."""
        return time < self._state.grace.next_due

    def late_activities(self) -> dict[str, float]:
        return self._state.late_activities()

    def endings(self) -> Array:
        """How the cases closed since the last call turned out, as `ENDING`."""
        endings = self._state.endings or []
        taken = np.concatenate(endings) if endings else np.empty(0, ENDING)
        endings.clear()
        return taken

    def verdicts(self) -> Counter[Condition]:
        """Deadlines met, warned of and missed, and rules broken, since the last call."""
        taken = self._state.verdicts.copy()
        self._state.verdicts.clear()
        return taken

    def outcomes_so_far(self, most: int) -> Array:
        """How the estimates of the present model's open cases stand, as `OUTCOME`, from about `most` of them."""
        return outcomes_so_far(self._state.groups[-1], self.watermark.now, most)

    # Search

    def latest(self, cases: Sequence[str] | None = None, at: int | None = None) -> pl.DataFrame:
        """The latest estimates of the named cases, or of all open ones, projected to the time `at` if given."""
        return pl.concat(group.latest(group.rows_of(cases), at) for group in self._state.groups)

    def now(self, cases: Sequence[str]) -> pl.DataFrame:
        """As `show` gives them: as of the watermark, with `silent_seconds`."""
        return pl.concat(group.now(group.rows_of(cases), self.watermark.now) for group in self._state.groups)

    def conditions(self, cases: Sequence[str], wall: int | None = None, worded: bool = True) -> list[Holding]:
        """Those that hold of the distinct `cases` as of the watermark, unless their pattern is accepted.

        One that begins at a fixed time also holds once `wall` is past it. Words cost more than all the rest.
        """
        return list(holding(self._state, cases, wall, worded))

    def condition_kinds(self) -> set[str]:
        """The kinds of deviation that last, under the models in use."""
        estimators = [group.estimator for group in self._state.groups]
        return {condition.kind for each in estimators for condition in each.holding(each.empty)}

    def open_ids(self) -> Iterator[str]:
        """The partition may go on meanwhile."""
        return open_ids(self._state)

    def open_with(self, field: str) -> Iterator[tuple[Model, Snapshots]]:
        """For each model in use, the open cases whose `field` of state is not zero, as of their last events."""
        for group in self._state.groups:
            rows = np.flatnonzero(group.records[field])
            yield (
                group.model,
                group.table.snapshots.take(rows[np.isin(group.records["status"][rows], (OPEN, STALLED))]),
            )

    def silences(self, most: int | None = None) -> list[tuple[Model, Silence, int]]:
        """For each model in use, its open cases as of the watermark or a sample of `most`, and their number."""
        found = []
        for group in self._state.groups:
            rows = chosen = group.rows_of(None)
            if most is not None and len(rows) > most:
                chosen = np.sort(np.random.default_rng(0).choice(rows, most, replace=False))
            found.append((group.model, group.advanced(chosen, self.watermark.now), len(rows)))
        return found

    def silence_of(self, case: str, at: int) -> tuple[Estimator, Silence] | None:
        """A known case as of a time, with its model at work."""
        for group in self._state.groups:
            if len(rows := group.rows_of([case])):
                return group.estimator, group.advanced(rows, at)
        return None

    def refreshing(self) -> Iterator[None]:
        """Brings up to the watermark what `rank` and `count_open` go by, a slice of the cases at each step."""
        return counts.refreshing(self._state)

    def rank(self, selection: Selection, limit: int) -> tuple[list[Place], int]:
        """The first cases of a list by their cached estimates, and how many match."""
        return listing.rank(self._state, selection, limit)

    def show(self, selection: Selection, cases: Sequence[str]) -> tuple[list[Place], pl.DataFrame]:
        """Those of `cases` that match as of now, and the estimate of each."""
        return listing.show(self._state, selection, cases)

    def worst(self, text: str = "", kind: str | None = None, limit: int = 100) -> list[fleet.Ranked]:
        """For each model in use, the worst open cases whose id holds `text` and that have the condition `kind`."""
        return fleet.ranked(self._state, text, kind, limit)

    def count_open(self, edges: Sequence[float]) -> list[tuple[str, OpenCounts]]:
        """By intention, once for each model in use. `edges` are the upper ends of buckets of seconds remaining."""
        return list(counts.count_open(self._state, edges))

    def count_levels(self) -> dict[str | None, LevelCounts]:
        """By service level. None stands for the cases' own deadlines."""
        return counts.count_levels(self._state)

    def count_steps(self) -> list[StepCounts]:
        """The cases under way by their last activity, once for each model in use."""
        return list(count_steps(self._state))

    def open_cases(self) -> dict[str, int]:
        """How many are in each intention."""
        found: Counter[str] = Counter()
        for group in self._state.groups:
            found.update(dict(zip(group.model.hmm.intentions, group.table.open.tolist(), strict=True)))
        return dict(found)

    def open_lengths(self) -> pl.DataFrame:
        """Each open `case`, with the number of its `events`."""
        return pl.concat(
            pl.DataFrame(
                {"case": group.table.names.at(rows).strings(), "events": group.records["index"][rows]},
                schema_overrides={"case": pl.String},
            )
            for group in self._state.groups
            for rows in [group.rows_of(None)]
        )

    def knows(self, cases: pl.Series | Sequence[str]) -> Array:
        return self._state.knows(cases)

    def waiting_of(self, case: str) -> int:
        return int((self._state.grace.cases() == case).sum())

    def began_midway(self, case: str) -> bool:
        return bool(self._state.records_of([case])["midway"][0])

    def span_of(self, case: str) -> tuple[int, int]:
        """When it began, and the time from which `latest` can project it: that of its last event, or its close."""
        (record,) = self._state.records_of([case])
        silence = round(record["waited"] * SECOND) if record["status"] == CLOSED else 0
        return int(record["began"]), int(record["latest"] + silence)

    def model_of(self, case: str) -> Model | None:
        return next((group.model for group in self._state.groups if len(group.rows_of([case]))), None)

    # Erasure

    def erase(self, case: str, sightings: Iterable[Sighting] = ()) -> bool:
        """Forgets a case. The next `changes` also rewrite every stored block that held it.

        Its patterns are counted again from `sightings`, the partition's newest records that have a pattern.
        """
        return erasure.erase(self._state, self._checkpoints, case, sightings)

    def miss(self, batch: Batch, missed: erasure.Missed) -> None:
        """Notes events that could not be read, among those of the `batch` that comes next.

        A case that one of them would have begun is not blamed for the step with which it seems to begin.
        """
        erasure.note_missed(self._state, batch, missed)

    # Persistence

    def changes(self) -> Changes:
        """A checkpoint: the state records to commit with every estimate since the last call."""
        return self._checkpoints.changes()

    def recall(self, events: Batch) -> list[str]:
        """While it `lacks_past`, takes past `events` as they arrived. Returns the open cases that they hold whole."""
        groups = self._state.groups
        return [case for group in groups for case in reconfiguring.recall(group, events, self.watermark.now)]

    @classmethod
    def restore(
        cls,
        records: Mapping[str, bytes],
        model: Model,
        rules: Rules | None = None,
        checks: Sequence[DeviationCheck] = (),
    ) -> Self:
        """The engine whose `changes` add up to `records`, with `model` for new cases. It collects `endings`."""
        engine = cls(model, rules, checks)
        engine.lacks_past = engine._checkpoints.restore(records)
        engine._state.endings = []
        engine.use(model)
        return engine
