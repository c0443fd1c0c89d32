"""A model at work: the filter and then each predictor, from cases' last snapshots to their next."""

from collections.abc import Iterable
from typing import NamedTuple, TypeVar

import numpy as np

from monitord.engine.state.layout import (
    FIRST_TIMER,
    KINDS,
    OUTPUTS,
    STATE,
    TIMER_NAMES,
    TIMERS,
    WARNINGS,
    alarm_columns,
    no_rows,
)
from monitord.engine.state.ordering import NEVER, Events, order
from monitord.errors import InputError
from monitord.events.batch import SECOND, Batch, times_of
from monitord.hmm.filtering import BEGINS, MIDWAY, REPEAT, UNKNOWN, Chain, filter_events, flow
from monitord.hmm.observations import Observations, Observer, is_among
from monitord.hmm.readings import repeats
from monitord.hmm.summaries import expectation
from monitord.model import Array, Model
from monitord.predictors import PREDICTORS
from monitord.predictors.base import (
    CLOSE,
    NO_DEVIATION,
    Condition,
    Inputs,
    Note,
    Order,
    Output,
    Predictor,
    Row,
    Setup,
    Silence,
    Snapshots,
    Step,
)
from monitord.predictors.base.absence import Absence
from monitord.predictors.base.rules import Rules
from monitord.predictors.base.snapshots import EVENT, PROJECTION
from monitord.predictors.base.steps import Delays
from monitord.predictors.base.updates import Updates
from monitord.predictors.features.feature import Feature
from monitord.predictors.features.values import Features

P = TypeVar("P", bound=Predictor)
_IMPLAUSIBLE_START = 1e-3
"""An activity that is less likely than this to open a case cannot open one."""
_PAST_OPENING = 0.05
"""Where cases may have begun earlier, a first sample with this chance of coming from a later step is taken to."""
_LONG_WAIT = 0.01
"""The least chance that any state gives a wait, so that a stall does not hand the belief to a faint one."""
_DOUBTFUL = 1e-3
"""An activity less likely than this, and than a hundredth of a blind guess, may well be a mistake."""


_RAISES = np.array(
    [NO_DEVIATION] * FIRST_TIMER
    + [KINDS.index(each.raises) if each.raises else NO_DEVIATION for each in TIMERS]
)
"""[timer] The deviation of its record."""


class Doubts(NamedTuple):
    """Why a case's events so far may not be all that happened."""

    midway: Array
    """[event] If it is its case's first and does not look like an opening, the case is taken to have begun earlier."""
    lost: Array | None = None
    """[event] It is the first seen of a case whose beginning may be lost, and is not judged."""
    delays: Delays | None = None
    """None while all activities are on time."""


def check_settings(model: Model, rules: Rules) -> None:
    """Refuses those that could never take effect under `model`."""
    for predictor in PREDICTORS:
        predictor.check_settings(model, rules)
    names = [each.name for each in (*OUTPUTS, *Estimator(model, rules).fields())] if rules.labels else []
    for name, column in rules.labels.items():
        if names.count(name) > 1:
            remedy = f"name it in a table, such as labels = {{ case_{name} = {column!r} }}"
            raise InputError(f"cases.labels: estimates have a field {name!r} already; {remedy}")


class Estimator:
    def __init__(self, model: Model, rules: Rules, also: Iterable[Feature] = ()) -> None:
        """`also`: features to keep beside the model's own, for training."""
        self.model = model
        hmm = self._hmm = model.hmm
        self._chain, self._of_activities = Chain.of(hmm), bool(hmm.activities)
        self._ends, self._retention = frozenset(rules.ends(model)), rules.retention(model)
        self.observer, self.updates, self._doubt = Observer(hmm), Updates(), 0.0
        if hmm.activities:
            self._doubt = min(_DOUBTFUL, 10 * _DOUBTFUL / len(hmm.activities.symbols))
            self._cannot_open = np.append(
                hmm.start @ hmm.activities.probabilities < _IMPLAUSIBLE_START, False
            )
        features = Features([*model.features, *also], model)
        self.setup = Setup(
            model, self._chain, rules, features, Absence(model), KINDS, TIMER_NAMES, alarm_columns(rules)
        )
        self._predictors = [predictor(self.setup) for predictor in PREDICTORS]
        self._raised_by = {kind: each for each in reversed(self._predictors) for kind in each.kinds}
        self.empty = no_rows(self.setup)
        self._holders = [each for each in self._predictors if each.holding(self.empty)]
        self._raised_by |= {held.kind: each for each in self._holders for held in each.holding(self.empty)}

    def step(self, work: Snapshots, before: Array, batch: Batch, midway: Array | bool = False) -> Order:
        """Fills the last rows of `work`, one for each event of `batch`; `before` [event] is the row it follows.

        With `midway`, a case whose first event does not look like an opening is taken to have begun earlier.
        """
        seen, times = self.observer.observe(batch), times_of(batch)
        steps = self.order(work, before, self.events(batch, seen, times, times, times))
        self.estimate(work, steps, batch, seen, Doubts(np.full(batch.height, midway)))
        return steps

    def events(
        self, batch: Batch, seen: Observations, times: Array, watermark: Array, dated: Array
    ) -> Events:
        if not self._of_activities:
            return Events(times, np.full(len(times), UNKNOWN), np.zeros(len(times), bool), watermark, dated)
        final = is_among(batch["activity"], self._ends) if self._ends else np.zeros(len(times), bool)
        return Events(times, seen.rows, final, watermark, dated)

    def order(self, work: Snapshots, before: Array, events: Events, wall: int = NEVER) -> Order:
        """The first half of `step`."""
        return order(work.records, before, events, self._retention, wall, self._of_activities)

    def estimate(
        self, work: Snapshots, steps: Order, batch: Batch, seen: Observations, doubts: Doubts
    ) -> Step:
        """The second half of `step`."""
        new = work.tail(batch.height)
        new["alarms"].fill(np.inf)
        evidence = self._filter(work, new, steps, seen, doubts.midway)
        self.setup.features.remember(work, new.records, steps, batch, seen.rows)
        step = Step(
            batch,
            work,
            new,
            steps,
            seen,
            evidence,
            self.inputs(new),
            self.updates,
            doubts.lost,
            doubts.delays,
        )
        for predictor in self._predictors:
            predictor.step(step)
        return step

    def advance(self, snapshots: Snapshots, seconds: Array | None = None) -> Silence:
        """Turns copies of stored rows into those of the moment at which their last timer fired, in place.

        With `seconds` [row] of silence, an open case is taken to that moment instead.
        """
        records, at_event = snapshots.records, snapshots.take(np.arange(len(snapshots)))
        closed = records["timer"] == CLOSE
        if seconds is not None:
            records["waited"] = np.where(closed, records["waited"], seconds)
            records["timer"] = np.where(closed, CLOSE, _timer_passed(records))
        waited = records["waited"].copy()
        records["deviation"] = np.where(
            records["timer"] == EVENT, records["deviation"], _RAISES[records["timer"]]
        )
        moving, going = (waited > 0).nonzero()[0], None
        if len(moving) and self.model.durations:
            moment = records["latest"][moving] + np.round(waited[moving] * SECOND).astype(np.int64)
            records["time"][moving] = records["latest"][moving] = moment
            going = self._move_beliefs(snapshots, moving, waited, closed)
        silence = Silence(
            snapshots, waited, moving, going, closed, at_event, self.inputs, self.updates, {}, {}
        )
        for predictor in self._predictors:
            predictor.advance(silence)
        return silence

    def holding(self, cases: Snapshots) -> dict[Condition, Array]:
        """[row] For each condition under this model, whether it holds. None does of a closed case."""
        found: dict[Condition, Array] = {}
        for predictor in self._holders:
            for name, holds in predictor.holding(cases).items():
                found[name] = holds & (cases["timer"] != CLOSE) if np.count_nonzero(holds) else holds
        return found

    def fields(self) -> list[Output]:
        """Of the estimate, beyond those that every estimate has."""
        return [field for each in self._predictors for field in each.fields()]

    def adopt(self, cases: Snapshots, old: "Estimator", stored: Snapshots) -> bool:
        """See `Predictor.adopt`."""
        for field in STATE:
            if field.recalled or field.name == "alarms":
                cases[field.name][:] = field.absent
        pairs = zip(self._predictors, old._predictors, strict=True)
        return sum(each.adopt(cases, was, stored) for each, was in pairs) > 0

    def review(self, cases: Snapshots, silent: Array) -> None:
        """See `Predictor.review`."""
        silence = self.advance(cases)
        for predictor in self._predictors:
            predictor.review(silence, silent)

    def describe(self, condition: Condition, row: Row, before: Row | None) -> Note:
        """Words one that holds of `row`, or that it raised. `before` is the row of the case's event before."""
        return self._raised_by[condition.kind].describe(condition, row, before)

    def explain(self, row: Row, before: Row | None, observed: str | None = None) -> Note:
        """Has the predictor that raised the deviation of `row` word it."""
        kind = KINDS[row.deviation]
        return self._raised_by[kind].explain(kind, row, before, observed)

    def predictor(self, kind: type[P]) -> P:
        return next(each for each in self._predictors if isinstance(each, kind))

    def inputs(self, snapshots: Snapshots, replaced: dict[str, Array] | None = None) -> Inputs:
        """`replaced` stands in for some of the features that predictors supply."""
        supplied: dict[str, Array] = {}
        for predictor in self._predictors:
            supplied |= predictor.supply(snapshots)
        supplied |= replaced or {}
        return Inputs(self.setup.features.values(snapshots, supplied), supplied)

    def _move_beliefs(self, snapshots: Snapshots, rows: Array, waited: Array, closed: Array) -> Array | None:
        """Time moves some chains on. In a chain of activities, it favours the states in which cases wait or end.

        Returns `Silence.going`.
        """
        if self._hmm.clock == "time":
            beliefs = snapshots.beliefs[rows]
            going = flow(self._chain, beliefs, waited[rows])
            snapshots.beliefs[rows] = beliefs
            return going
        if self._hmm.activities and self.model.durations:
            rows, end = rows[~closed[rows]], self._hmm.end
            waiting = self.model.durations.gap.outlasting_by_state(waited[rows]).clip(min=_LONG_WAIT)
            weights = snapshots.beliefs[rows] * (end + (1 - end) * waiting)
            snapshots.beliefs[rows] = weights / weights.sum(axis=1, keepdims=True)
        return None

    def _began_earlier(self, seen: Observations, events: Array) -> Array:
        """[event] For cases' first events, where cases may have begun earlier."""
        if self._hmm.activities:
            return np.asarray(self._cannot_open[seen.rows[events]])
        likelihoods = seen.table[seen.rows[events]]
        later, anywhere = (
            expectation(likelihoods, each.astype(np.float32))
            for each in (self._hmm.past_opening, self._hmm.occupancy)
        )
        return np.asarray(later > _PAST_OPENING * anywhere)

    def _filter(
        self, work: Snapshots, new: Snapshots, steps: Order, seen: Observations, midway: Array
    ) -> Array:
        """Sets the beliefs. Returns the chain's chance of each event."""
        index = seen.rows
        if self._hmm.midway and len(first := np.flatnonzero(steps.previous == BEGINS)):
            underway, either = (expectation(seen.table[index[first]], prior) for prior in self._chain.priors)
            new.records["midway"][first] = self._hmm.midway * underway > either / 2
        if np.count_nonzero(midway):
            first = np.flatnonzero(midway & (steps.previous == BEGINS))
            begun = first[self._began_earlier(seen, first)]
            new.records["midway"][begun], steps.previous[begun] = True, MIDWAY
        new.records["midway"] = work.records["midway"][steps.origin]
        if self._hmm.clock == "changes":
            new["readings"][:] = seen.readings
            index = np.where(repeats(work["readings"], steps.previous), REPEAT, index)
            seen.misfit[index == REPEAT] = 0
        if np.count_nonzero(steps.late):
            index = np.where(steps.late, REPEAT, index)
        return filter_events(
            self._chain, seen.table, index, steps.previous, steps.gaps, self._doubt, work.beliefs
        )


def _timer_passed(records: Array) -> Array:
    """[row] The first declared timer that is within `waited` and raises more than a warning, if any is."""
    timers = np.where(records["waited"] > 0, PROJECTION, EVENT)
    for code, timer in reversed(list(enumerate(TIMERS, FIRST_TIMER))):
        if timer.raises and timer.raises not in WARNINGS:
            timers[records["waited"] >= records[timer.after]] = code
    return timers
