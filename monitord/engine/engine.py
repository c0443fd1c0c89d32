"""One partition's cases: a batch of events in, estimates out. Synchronous, deterministic and free of I/O."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from monitord.engine.checks import DeviationCheck
from monitord.engine.clock import Clock
from monitord.engine.cohort import Arrival, Cohort, Stepped
from monitord.engine.estimator import times_of
from monitord.engine.journal import Changes, Journal, Progress
from monitord.engine.patterns import Pattern, merged, patterns_in
from monitord.engine.rules import Rules
from monitord.engine.snapshots import OPEN, STALLED
from monitord.engine.updates import Updates
from monitord.errors import InputError
from monitord.events.batch import TIME, Batch, measured
from monitord.model import Array, Model

_CHUNK = 16_384
"""Events stepped at once. Their working set stays in the processor's cache."""
_NO_EVENTS = pl.DataFrame(schema={"case": pl.String})


class Outcome(NamedTuple):
    estimates: pl.DataFrame
    refused: Array
    """Rows of the batch that would have opened a case beyond `Rules.max_cases`."""
    duplicates: int
    late: int


class Engine:
    def __init__(
        self, model: Model, rules: Rules | None = None, checks: Sequence[DeviationCheck] = ()
    ) -> None:
        self.rules, self._checks = rules or Rules(), checks
        self._progress, self._journal = Progress(), Journal()
        self._endings: list[pl.DataFrame] | None = None
        self._cohorts: list[Cohort] = []
        """New cases join the last."""
        self.use(model)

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
        engine._progress, cohorts = engine._journal.restore(records, engine.rules)
        engine._cohorts, engine._endings = cohorts or engine._cohorts, []
        engine.use(model)
        return engine

    @property
    def clock(self) -> Clock:
        return self._progress.clock

    @property
    def updates(self) -> Updates:
        return self._progress.updates

    @property
    def patterns(self) -> list[Pattern]:
        """Of the deviations so far, commonest first."""
        return self._progress.patterns

    @property
    def model(self) -> Model:
        return self._cohorts[-1].model

    def use(self, model: Model) -> None:
        """Gives `model` to new cases. The others keep the model that they began with."""
        same = [cohort for cohort in self._cohorts if cohort.model.hash == model.hash]
        others = [cohort for cohort in self._cohorts if cohort not in same and cohort.table.row_of]
        for cohort in others:
            if not _inputs(cohort.model) <= _inputs(model):
                raise InputError(
                    f"stored cases run under {cohort.model.id}, which reads columns that {model.id} does not; "
                    "keep that model, or give the new one a state of its own"
                )
        self._cohorts = [*others, *(same or [Cohort(model, self.rules)])]
        for cohort in self._cohorts:
            cohort.checks, cohort.endings = self._checks, self._endings
            cohort.update(self.updates)

    def update(self, updates: Updates) -> None:
        """Applies from the next event on."""
        self._progress.updates = updates
        self.use(self.model)

    def endings(self) -> list[pl.DataFrame]:
        """How the cases closed since the last call turned out."""
        taken = list(self._endings or ())
        if self._endings:
            self._endings.clear()
        return taken

    def process(self, batch: Batch, midway: bool = False) -> Outcome:
        """One `event` record for each accepted event, among the `silence` and `close` records that fell due.

        With `midway`, a case that opens with an activity that cannot open one is taken to have begun earlier.
        """
        starts = range(0, max(batch.height, 1), _CHUNK)
        parts = [self._step(batch.slice(start, _CHUNK), midway) for start in starts]
        return Outcome(
            self._tally(pl.concat([part.estimates for part in parts])),
            np.concatenate([part.refused + start for part, start in zip(parts, starts, strict=True)]),
            sum(part.duplicates for part in parts),
            sum(part.late for part in parts),
        )

    def advance(self, microseconds: int) -> pl.DataFrame:
        """Lets time pass without events."""
        self.clock.tick(int(microseconds))
        return self.process(_NO_EVENTS).estimates

    def advance_to(self, time: int) -> pl.DataFrame:
        self.clock.now = max(self.clock.now, time)
        return self.advance(0)

    def close(self, cases: Iterable[str] | None = None, final: bool = False) -> pl.DataFrame:
        """Closes the named cases, or all."""
        names = None if cases is None else list(dict.fromkeys(cases))
        return self._tally(
            pl.concat(each.close(self._rows(each, names), self.clock.now, final) for each in self._cohorts)
        )

    def latest(self, cases: Sequence[str] | None = None, at: int | None = None) -> pl.DataFrame:
        """The latest estimates of the named cases, or of all open ones, projected to the time `at` if given."""
        return pl.concat(cohort.latest(self._rows(cohort, cases), at) for cohort in self._cohorts)

    def busiest(self, limit: int) -> pl.DataFrame:
        """The latest estimates of the open cases heard from most recently."""
        found = []
        for cohort in self._cohorts:
            rows = self._rows(cohort, None)
            newest = np.argsort(-cohort.table.snapshots.records["serial"][rows])[:limit]
            found.append(cohort.latest(rows[newest], None))
        return pl.concat(found).sort("time", descending=True, maintain_order=True).head(limit)

    def open_cases(self) -> dict[str, int]:
        """By intention."""
        counts: Counter[str] = Counter()
        for cohort in self._cohorts:
            counts.update(dict(zip(cohort.model.hmm.intentions, cohort.table.open.tolist(), strict=True)))
        return dict(counts)

    def changes(self) -> Changes:
        """The state records to commit with every estimate since the last call."""
        return self._journal.changes(self._progress, self._cohorts)

    def _step(self, batch: Batch, midway: bool) -> Stepped:
        clock = self.clock.read(times_of(batch), batch["case"], self.rules.leap(self.model))
        room = self.rules.max_cases - sum(int(cohort.table.open.sum()) for cohort in self._cohorts)
        positions, parts = np.arange(batch.height), []
        for cohort in self._cohorts[:-1]:
            own = cohort.table.find(batch["case"].to_list()) >= 0
            arrival = Arrival(positions[own], clock, self.clock.now, self._progress.serial)
            parts.append(cohort.step(batch.filter(own), arrival, room, midway))
            batch, positions = batch.filter(~own), positions[~own]
        parts.append(
            self._cohorts[-1].step(
                batch, Arrival(positions, clock, self.clock.now, self._progress.serial), room, midway
            )
        )
        self._progress.serial += len(clock)
        self._cohorts = [cohort for cohort in self._cohorts[:-1] if cohort.table.row_of] + self._cohorts[-1:]

        estimates, keys = (
            pl.concat([part.estimates for part in parts]),
            np.hstack([part.keys for part in parts]),
        )
        if len(parts) > 1 or estimates.height > len(clock) - parts[0].duplicates - len(parts[0].refused):
            estimates = estimates[np.lexsort(keys)]
        return Stepped(
            estimates,
            keys,
            parts[-1].refused,
            sum(part.duplicates for part in parts),
            sum(part.late for part in parts),
        )

    def _tally(self, estimates: pl.DataFrame) -> pl.DataFrame:
        if found := patterns_in(estimates):
            self._progress.patterns = merged([*reversed(self.patterns), *found])
        return estimates

    @staticmethod
    def _rows(cohort: Cohort, cases: Sequence[str] | None) -> Array:
        if cases is None:
            return cohort.table.having(OPEN, STALLED)
        rows = cohort.table.find(list(cases))
        return np.asarray(rows[rows >= 0])


def _inputs(model: Model) -> set[object]:
    columns = model.columns
    read = {(name, name in columns.numeric) for name in (*columns.sensors, *columns.attributes)}
    return {*read, ("activity", bool(columns.activity)), ("time", bool(columns.time))}


def warm_up(model: Model) -> None:
    """Compiles or loads every kernel that `model` needs, so that none does so in the middle of a stream."""
    columns = model.columns
    batch = pl.DataFrame(
        {"case": ["a", "b", "a"], "time": pl.Series([0, 1, 2]).cast(TIME), "event_id": list("123")}
    )
    batch = batch.with_columns(
        pl.lit(None, pl.Float64 if name in columns.numeric else pl.String).alias(measured(name))
        for name in (*columns.sensors, *columns.attributes)
    )
    batch = batch.with_columns(
        activity=pl.lit(model.hmm.activities.symbols[-1] if model.hmm.activities else "a")
    )
    engine = Engine(model, Rules(deadline_seconds=1))
    engine.process(batch if columns.time else batch.drop("time"), midway=True)
    engine.latest(at=10**6)
    engine.close()
