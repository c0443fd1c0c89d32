"""One partition's cases: a batch of events in, estimates out. Synchronous, deterministic and free of I/O."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from monitord.engine import census
from monitord.engine.carrying import carry_over
from monitord.engine.census import Census, Sort, Status
from monitord.engine.checks import DeviationCheck
from monitord.engine.clock import Clock
from monitord.engine.cohort import Arrival, Cohort, Stepped
from monitord.engine.estimates import ENDING
from monitord.engine.estimation.estimator import times_of
from monitord.engine.grace import Grace
from monitord.engine.journal import Journal, Progress
from monitord.engine.patterns import PATTERN_FIELDS, Pattern, merged, patterns_in, without
from monitord.engine.state.pieces import Changes
from monitord.engine.state.retries import RecentIds, digests, has_ids
from monitord.engine.state.rules import Rules
from monitord.engine.state.snapshots import OPEN, STALLED
from monitord.engine.updates import Updates
from monitord.errors import InputError
from monitord.events.batch import SECOND, Batch
from monitord.events.output.sheets import Sheet, joined
from monitord.events.texts import Texts
from monitord.model import Array, Model

_CHUNK = 8192
"""Events stepped at once. Their working set stays in the processor's cache."""
_MOST_MODELS = 4
_CROWD = 20
"""With fewer open cases, their all being silent is no sign of an outage."""
_SHORTEST_OUTAGE = 5.0
_NO_EVENTS = pl.DataFrame(schema={"case": pl.String})


class Outcome(NamedTuple):
    sheet: Sheet
    refused: Array = np.zeros(0, np.int64)
    """Rows of the batch that would have opened a case beyond `Rules.max_cases`."""
    duplicates: int = 0
    late: int = 0

    @property
    def estimates(self) -> pl.DataFrame:
        return self.sheet.frame()


class Engine:
    def __init__(
        self, model: Model, rules: Rules | None = None, checks: Sequence[DeviationCheck] = ()
    ) -> None:
        self.rules, self._checks = rules or Rules(), checks
        self._progress, self._journal = Progress(), Journal()
        self._recent, self._grace = RecentIds({}), Grace({})
        self._endings: list[Array] | None = None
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
        engine._recent, engine._grace = RecentIds(records), Grace(records)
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
        """Gives `model` to new cases. The others keep the model that they began with, where they can.

        Streams are carried over, since they never end, and so are the cases of the oldest among too many models.
        """
        same = [cohort for cohort in self._cohorts if cohort.model.hash == model.hash]
        others = [cohort for cohort in self._cohorts if cohort not in same and cohort.table.names]
        for cohort in others:
            if not inputs(cohort.model) <= inputs(model):
                raise InputError(
                    f"stored cases run under {cohort.model.id}, which reads columns that {model.id} does not; "
                    "keep that model, or give the new one a state of its own"
                )
        current = same[0] if same else Cohort(model, self.rules)
        kept = [cohort for cohort in others if cohort.model.limits.ends][1 - _MOST_MODELS :]
        for cohort in others:
            if cohort not in kept:
                carry_over(cohort, current)
        self._cohorts = [*kept, current]
        for cohort in self._cohorts:
            cohort.checks, cohort.endings = self._checks, self._endings
            cohort.update(self.updates)

    def update(self, updates: Updates) -> None:
        """Applies from the next event on."""
        self._progress.updates = updates
        self.use(self.model)

    def endings(self) -> Array:
        """How the cases closed since the last call turned out, as `ENDING`."""
        taken = np.concatenate(self._endings) if self._endings else np.empty(0, ENDING)
        if self._endings:
            self._endings.clear()
        return taken

    def process(self, batch: Batch, midway: bool = False) -> Outcome:
        """One `event` record for each accepted event, among the `silence` and `close` records that fell due.

        With `midway`, a case that opens with an activity that cannot open one is taken to have begun earlier.
        """
        given, rows = batch.height, np.arange(batch.height)
        if has_ids(batch):
            ids = digests(batch)
            rows = np.flatnonzero(~self._recent.repeated(ids))
            batch = batch.with_columns(digest=ids)[rows]
        if self.rules.grace_seconds and "time" in batch.columns:
            refused = self._without_room(batch)
            waited = self._grace.take(
                batch.filter(~refused), self.rules.grace_seconds, self.rules.leap(self.model)
            )
            outcome = self._apply(waited, midway, limited=False)._replace(refused=np.flatnonzero(refused))
        else:
            left_over = self._grace.flush()  # from a run that had a grace period
            earlier = [] if left_over is None else [self._apply(left_over, midway, limited=False).sheet]
            outcome = self._apply(batch, midway)
            outcome = outcome._replace(sheet=joined([*earlier, outcome.sheet]))
        if "digest" in batch.columns:
            self._recent.add(np.delete(batch["digest"].to_numpy(), outcome.refused))
        return outcome._replace(
            refused=rows[outcome.refused], duplicates=outcome.duplicates + given - len(rows)
        )

    def advance(self, microseconds: int) -> Outcome:
        """Lets time pass without events, unless the whole source has fallen silent."""
        waited = self._grace.tick(int(microseconds)) if self.rules.grace_seconds else self._grace.flush()
        if waited is None and self.source_silent:
            self.clock.silent += int(microseconds)
        elif waited is None:
            self.clock.tick(int(microseconds))
        return self._apply(waited, midway=False, limited=False)

    @property
    def source_silent(self) -> bool:
        """Whether many cases have all been silent for far longer than the source ever is. None stalls meanwhile."""
        usual = max(self.model.clocks.quiet_seconds, _SHORTEST_OUTAGE) if self.model.clocks else np.inf
        return self.clock.silent > max(usual * SECOND, 3 * self.clock.pause) and self._open >= _CROWD

    @property
    def waiting(self) -> int:
        """Events that the grace period holds."""
        return self._grace.waiting

    def advance_to(self, time: int) -> Outcome:
        self.clock.now = max(self.clock.now, time)
        return self._apply(None, midway=False)

    def close(self, cases: Iterable[str] | None = None, final: bool = False) -> Outcome:
        """Closes the named cases, or all."""
        names = None if cases is None else list(dict.fromkeys(cases))
        closes = [each.close(self._rows(each, names), self.clock.now, final) for each in self._cohorts]
        return Outcome(self._tally(joined(closes)))

    def latest(self, cases: Sequence[str] | None = None, at: int | None = None) -> pl.DataFrame:
        """The latest estimates of the named cases, or of all open ones, projected to the time `at` if given."""
        return pl.concat(cohort.latest(self._rows(cohort, cases), at) for cohort in self._cohorts)

    def search(
        self,
        text: str = "",
        intention: str | None = None,
        status: Status = "open",
        sort: Sort = "risk",
        limit: int = 100,
    ) -> tuple[pl.DataFrame, int]:
        """The latest estimates of the first open cases whose id holds `text`, by falling `rank`; and how many match."""
        found, matches = [], 0
        for cohort in self._cohorts:
            names = cohort.model.hmm.intentions
            number = -1 if intention is None else names.index(intention) if intention in names else len(names)
            rows, keys, count = census.search(cohort.table, text, number, status, sort, limit)
            found.append(cohort.latest(rows, None).with_columns(rank=keys))
            matches += count
        return pl.concat(found).sort("rank", descending=True, maintain_order=True).head(limit), matches

    def census(self, edges: Sequence[float]) -> list[tuple[str, Census]]:
        """By intention, once for each model in use. `edges` are the upper ends of buckets of seconds remaining."""
        return [
            each
            for cohort in self._cohorts
            for names in [cohort.model.hmm.intentions]
            for each in zip(
                names,
                census.count(cohort.table, len(names), np.array(edges, float), self.clock.now),
                strict=True,
            )
        ]

    def knows(self, cases: pl.Series | Sequence[str]) -> Array:
        """[case] Whether it is open, or closed and still remembered."""
        names = Texts.of(cases)
        return np.asarray(np.any([cohort.table.names.find(names) >= 0 for cohort in self._cohorts], axis=0))

    def model_of(self, case: str) -> Model | None:
        return next((cohort.model for cohort in self._cohorts if len(self._rows(cohort, [case]))), None)

    def erase(self, case: str) -> bool:
        """Forgets a case. The next `changes` also rewrite every stored block that held it."""
        for cohort in self._cohorts:
            if len(rows := self._rows(cohort, [case])):
                cohort.table.forget(rows)
                self._journal.purge(cohort, int(rows[0]))
                self._progress.patterns = [without(each, case) for each in self.patterns]
                return True
        return False

    def open_cases(self) -> dict[str, int]:
        """By intention."""
        counts: Counter[str] = Counter()
        for cohort in self._cohorts:
            counts.update(dict(zip(cohort.model.hmm.intentions, cohort.table.open.tolist(), strict=True)))
        return dict(counts)

    def changes(self) -> Changes:
        """The state records to commit with every estimate since the last call."""
        return (
            self._journal.changes(self._progress, self._cohorts)
            | self._recent.spool.changes()
            | self._grace.changes()
        )

    @property
    def _open(self) -> int:
        return sum(int(cohort.table.open.sum()) for cohort in self._cohorts)

    def _without_room(self, batch: Batch) -> Array:
        """[event] Whether it would open a case too many. Judged on arrival, while its sender can still be told."""
        if self._open < self.rules.max_cases:
            return np.zeros(batch.height, bool)
        return ~self.knows(batch["case"])

    def _apply(self, batch: Batch | None, midway: bool, limited: bool = True) -> Outcome:
        batch = _NO_EVENTS if batch is None else batch
        starts = range(0, max(batch.height, 1), _CHUNK)
        chunks = [batch.slice(start, _CHUNK) for start in starts] if len(starts) > 1 else [batch]
        parts = [self._step(chunk, midway, limited) for chunk in chunks]
        return Outcome(
            self._tally(joined([part.sheet for part in parts])),
            np.concatenate([part.refused + start for part, start in zip(parts, starts, strict=True)]),
            sum(part.duplicates for part in parts),
            sum(part.late for part in parts),
        )

    def _step(self, batch: Batch, midway: bool, limited: bool) -> Outcome:
        clock = self.clock.read(times_of(batch), batch["case"], self.rules.leap(self.model))
        room = self.rules.max_cases - self._open if limited else batch.height
        positions, parts = np.arange(batch.height), []
        for cohort in self._cohorts[:-1]:
            own = cohort.table.names.find(Texts.of(batch["case"])) >= 0
            arrival = Arrival(positions[own], clock, self.clock.now, self._progress.serial)
            parts.append(cohort.step(batch.filter(own), arrival, room, midway))
            batch, positions = batch.filter(~own), positions[~own]
        parts.append(
            self._cohorts[-1].step(
                batch, Arrival(positions, clock, self.clock.now, self._progress.serial), room, midway
            )
        )
        self._progress.serial += len(clock)
        self._cohorts = [cohort for cohort in self._cohorts[:-1] if cohort.table.names] + self._cohorts[-1:]

        duplicates, late = sum(part.duplicates for part in parts), sum(part.late for part in parts)
        return Outcome(_one_at_a_time(parts), parts[-1].refused, duplicates, late)

    def _tally(self, estimates: Sheet) -> Sheet:
        if (noted := ~estimates.holds("pattern", None)).any():
            found = patterns_in(estimates.take(noted).select(*PATTERN_FIELDS).dicts())
            self._progress.patterns = merged([*reversed(self.patterns), *found])
        return estimates

    @staticmethod
    def _rows(cohort: Cohort, cases: Sequence[str] | None) -> Array:
        if cases is None:
            return cohort.table.having(OPEN, STALLED)
        rows = cohort.table.names.find(Texts.of(cases))
        return np.asarray(rows[rows >= 0])


def _one_at_a_time(parts: list[Stepped]) -> Sheet:
    """The records in the order that they would have had, had each event been a batch."""
    timers = [sheet for part in parts for sheet in part.timers]
    if len(parts) == 1 and not timers:
        return parts[0].events
    keys = np.hstack([part.keys for part in parts])
    rung = np.lexsort(keys)
    positions = np.concatenate([keys[-1, rung], *(part.positions for part in parts)])
    rows = np.concatenate([rung, np.arange(len(rung), len(positions))])
    return joined([*timers, *(part.events for part in parts)]).take(rows[positions.argsort(kind="stable")])


def inputs(model: Model) -> set[object]:
    columns = model.columns
    read = {(name, name in columns.numeric) for name in (*columns.sensors, *columns.attributes)}
    return {*read, ("activity", bool(columns.activity)), ("time", bool(columns.time))}
