"""Whether a case will miss, or has missed, its own deadline or that of a service level.

It has no parameters: the risks follow from the time remaining.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from monitord.events.batch import SECOND
from monitord.events.output.estimate_batch import DECIMAL, LAST_MOMENT, MOMENT, TEXT, moment
from monitord.parameters import Array
from monitord.predictors.base import (
    Condition,
    Note,
    Output,
    Predictor,
    Row,
    Scores,
    Setup,
    Silence,
    Snapshots,
    State,
    Step,
    Waiting,
    Wording,
)
from monitord.predictors.base.alarms import AT_ONCE, ringing, stay_open
from monitord.predictors.base.rules import Rules
from monitord.predictors.base.snapshots import PROBABLY
from monitord.predictors.base.warning import STILL_HIGH, longest_silence
from monitord.predictors.commitments.activities import check_commitments
from monitord.predictors.deadline import reasons, scoring
from monitord.predictors.deadline.promises import LEVEL, Level, OwnDeadline
from monitord.predictors.deadline.raising import MISS, WARNING, raise_once
from monitord.predictors.deadline.risk import silence_until
from monitord.predictors.remaining import OUTLOOK, Outlook, TimeLeft, time_left
from monitord.units import YEAR

if TYPE_CHECKING:
    from monitord.model import Model

AT_RISK, MISSED = "deadline_at_risk", "deadline_missed"
MET = "deadline_met"
"""It is counted, and is no deviation."""
_FLAGS = ("warned", "missed", "running", "at_risk", "overdue")
"""States with a bit for each deadline: first the case's own, then those of the service levels."""
_NO_DEADLINE = np.iinfo(np.int64).max
_BITS = [np.uint32(1 << number) for number in range(32)]


class _Watched(NamedTuple):
    """One of the deadlines, for some cases."""

    number: int
    promise: OwnDeadline | Level
    due: Array
    """[row] 0 for none."""
    wait: Array
    """[row] The seconds to it from the case's latest event, or NaN."""


class Deadline(Predictor):
    name = "deadline"
    state = (
        State("deadline", "<i8"),  # as an event stated it, or 0
        State("due", "<i8"),  # the nearest of all its deadlines, or 0
        State("nearest", "i1"),  # the number of that one
        State("risk", "<f4", absent=np.nan),  # the chance of missing it
        State("risks", "<f4", width=lambda setup: (count := len(setup.rules.service_levels)) and count + 1),
        State(
            "service_levels",
            "<i8",
            width=lambda setup: len(setup.rules.service_levels) * LEVEL.itemsize // 8,
            recalled=True,
        ),
        *(State(name, "<u4") for name in _FLAGS),
    )
    outputs = (
        Output(
            "deadline",
            MOMENT,
            "The nearest of the case's own deadline and those of its service levels, if it has any.",
            "due",
            null_where=lambda _, records: records["due"] == 0,
        ),
        Output("deadline_risk", DECIMAL, "The chance of missing that deadline.", "risk", digits=4),
    )
    kinds, warnings, conditions, gravity = (AT_RISK, MISSED), (AT_RISK,), (MISSED,), 2

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._levels = [Level(setup, *each) for each in enumerate(setup.rules.service_levels)]
        self._promises: list[OwnDeadline | Level] = [OwnDeadline(setup), *self._levels]
        self._names = [each.name for each in self._promises]

    @staticmethod
    def alarm_count(rules: Rules) -> int:
        return 2 * (1 + len(rules.service_levels))

    @staticmethod
    def check_settings(model: "Model", rules: Rules) -> None:
        check_commitments(model, rules)

    def fields(self) -> list[Output]:
        doc = "The service level whose `deadline` that is."
        field = Output("service_level", TEXT, doc, texts=lambda _, cases: (cases["nearest"], self._names))
        return [field] if self._levels else []

    def step(self, step: Step) -> None:
        new, previous = step.new, step.order.previous
        new["risk"][:] = np.nan
        if not (self._levels or self.setup.rules.deadline_seconds or "deadline" in step.batch.columns):
            return
        changes = [promise.follow(step) for promise in self._promises]
        left, longest = time_left(step), longest_silence(step)
        for watched in self._watched(new):
            number, promise, _, wait = watched
            risks = self._arm(new, watched, left, step.shared.get(OUTLOOK), longest, np.zeros(len(new)))
            alarms, bit = self._alarms(step.work, number), 1 << number
            raised = raise_once(
                step.work.records,
                previous,
                alarms,
                bit,
                changes[number],
                wait < 0,
                risks.copy(),  # a view of one row would count as contiguous, and be compiled for anew
                promise.warns_at,
            )
            step.raised.update(zip(self._conditions(number), raised, strict=True))
        self._show_nearest(new)

    def advance(self, silence: Silence) -> None:
        cases, at_event, seconds, closed = (
            silence.snapshots,
            silence.at_event,
            silence.seconds,
            silence.closed,
        )
        if not (self._levels or np.count_nonzero(at_event["running"])):
            return
        rows, finished = np.flatnonzero(~closed), self._has_finished(cases["finished"])
        for number, promise, due, wait in self._watched(at_event):
            risks, alarms, moved = (
                self._risks(cases, number),
                self._alarms(cases, number),
                (seconds > 0) & (due != 0),
            )
            if moved[rows].any():
                outlook = silence.shared.get(OUTLOOK)
                later = promise.risk(time_left(silence), outlook, rows, seconds[rows], wait[rows])
                risks[rows[moved[rows]]] = later[moved[rows]]
            risks[closed & (due != 0)] = wait[closed & (due != 0)] < 0
            passed, missed = seconds[:, None] >= np.abs(alarms), _flag(cases, "missed", number)
            overdue = (wait < 0) | (moved & (seconds >= wait))
            was_high = _flag(at_event, "at_risk", number) | passed[:, WARNING]
            high = risks >= promise.warns_at * np.where(was_high, STILL_HIGH, 1)
            _set(cases, "at_risk", number, high & ~overdue & ~missed & ~finished)
            _set(cases, "overdue", number, overdue & ~finished)
            rings, (warning, miss, met) = ringing(cases, alarms), self._conditions(number)
            silence.raised[warning] = rings[:, WARNING] & ~_flag(cases, "warned", number)
            silence.raised[miss] = rings[:, MISS]
            if isinstance(promise, Level):
                in_time = ~missed & ~passed[:, MISS] & (finished | cases["final"])
                silence.raised[met] = closed & in_time & promise.awaits_the_end(at_event)
        self._show_nearest(cases)

    def adopt(self, cases: Snapshots, old: Self, stored: Snapshots) -> bool:
        derived = stored["began"] + round((old.setup.rules.deadline_seconds or 0) * SECOND)
        cases["deadline"][cases["deadline"] == derived] = (
            0  # state format 1 did not tell it from a stated one
        )
        for flag in _FLAGS:
            cases[flag][:] = 0
        for number, name in enumerate(self._names):
            if name in old._names:
                was = old._names.index(name)
                self._alarms(cases, number)[:] = old._alarms(stored, was)
                for flag in "warned", "missed":
                    _set(cases, flag, number, _flag(stored, flag, was))
        known = [level.adopt(cases, old._levels, stored) for level in self._levels]
        return not all(known)

    def review(self, silence: Silence, silent: Array) -> None:
        cases = silence.snapshots
        cases["risk"][:], longest = np.nan, np.full(len(cases), np.inf)
        for watched in self._watched(cases):
            number, promise, due, wait = watched
            alarms = self._alarms(cases, number)
            rung, is_ahead = np.where(alarms < 0, alarms, np.nan), wait > silent
            rung[is_ahead, MISS] = np.nan  # it may have been put off
            missed, alarms[:] = _flag(cases, "missed", number) & ~is_ahead, np.inf
            left = time_left(silence) if due.any() else None
            high = (
                self._arm(cases, watched, left, silence.shared.get(OUTLOOK), longest, silent)
                >= promise.warns_at
            )
            alarms[high & is_ahead & ~_flag(cases, "warned", number), WARNING] = AT_ONCE
            alarms[missed] = np.inf
            np.copyto(alarms, rung, where=~np.isnan(rung))
            _set(cases, "missed", number, missed)
            _set(cases, "at_risk", number, high & (wait >= 0) & ~missed)
        self._show_nearest(cases)

    def holding(self, cases: Snapshots) -> dict[Condition, Array]:
        return {
            Condition(kind, name): _flag(cases, flag, number)
            for number, name in enumerate(self._names)
            for kind, flag in ((AT_RISK, "at_risk"), (MISSED, "overdue"))
        }

    def describe(self, condition: Condition, row: Row, before: Row | None) -> Note:
        number, words = self._names.index(condition.rule), Wording(self.model)
        level, due = self._levels[number - 1] if number else None, self._promises[number].due_of(row)
        if condition.kind == AT_RISK:
            chance = row.risks[number] if self._levels else row.risk
            reason = reasons.at_risk(level, due, chance, row, words.activity(row))
        else:
            if before and not 0 != due <= row.latest:  # the event has stopped the clock
                due = self._promises[number].due_of(before) or row.latest
            reason = reasons.missed(level, due, row, words.activity(row))
        note = words.note(condition.kind, reason, row)
        return note._replace(pattern=f"{condition.kind}: {level.name}", rule=level.name) if level else note

    def standing(self, cases: Snapshots) -> list[dict[str, object]]:
        """The deadlines of the first of `cases`, the nearest first."""
        return [
            {
                "service_level": promise.name,
                "deadline": moment(min(int(due[0]), LAST_MOMENT)),
                "risk": None
                if np.isnan(chance := self._risks(cases, number)[0])
                else round(float(chance), 4),
                "at_risk": bool(_flag(cases, "at_risk", number)[0]),
                "overdue": bool(_flag(cases, "overdue", number)[0]),
            }
            for number, promise, due, _ in sorted(self._watched(cases), key=lambda each: each.due[0])
            if due[0]
        ]

    @staticmethod
    def score_waiting(model: "Model", waiting: Waiting | None) -> dict[str, Scores | None]:
        return {"deadline_risk": scoring.score(waiting) if waiting else None}

    @staticmethod
    def score_text(scores: Scores) -> list[str]:
        return scoring.text(scores["deadline_risk"]) if scores["deadline_risk"] else []

    def _watched(self, at_event: Snapshots) -> Iterator[_Watched]:
        for number, promise in enumerate(self._promises):
            due = promise.due(at_event)
            yield _Watched(number, promise, due, np.where(due, (due - at_event["latest"]) / SECOND, np.nan))

    def _arm(
        self,
        cases: Snapshots,
        watched: _Watched,
        left: TimeLeft | None,
        outlook: Outlook | None,
        longest: Array,
        silent: Array,
    ) -> Array:
        """Sets a deadline's alarms in the rows of events, which have been `silent` so long. Returns its risks."""
        (number, promise, due, wait), everyone = watched, np.arange(len(cases))
        risks, alarms = self._risks(cases, number), self._alarms(cases, number)
        risks[:] = np.nan
        _set(cases, "running", number, due != 0)
        _set(cases, "overdue", number, (wait < 0) & ~self._has_finished(cases["finished"]))
        if not len(rows := due.nonzero()[0]):
            return risks
        risks[rows] = promise.risk(left, outlook, everyone, np.zeros(len(cases)), wait)[rows]
        if not outlook:
            return risks
        rows = rows[~self._has_finished(outlook.finished(rows, np.maximum(wait[rows], silent[rows])))]
        if not self.setup.rules.idle_seconds:  # a case that is stuck must not be closed before it is overdue
            outlasts = rows[(wait[rows] >= cases["close_after"][rows]) & (wait[rows] < YEAR)]
            outlasts = outlasts[cases["close_after"][outlasts] > 0]
            stay_open(cases, outlasts, wait[outlasts] + cases["close_after"][outlasts])
        rows = rows[wait[rows] < cases["close_after"][rows]]
        alarms[rows, MISS] = np.maximum(wait[rows], AT_ONCE)

        def is_high(rows: Array, waited: Array) -> Array:
            return promise.risk(outlook(rows, waited), outlook, rows, waited, wait[rows]) >= promise.warns_at

        if len(rows := ((wait > silent) & (risks < promise.warns_at)).nonzero()[0]):
            latest = np.minimum(wait[rows], cases["close_after"][rows])
            alarms[rows, WARNING] = silence_until(is_high, rows, latest, longest[rows])
        return risks

    def _show_nearest(self, cases: Snapshots) -> None:
        dues = np.array([promise.due(cases) for promise in self._promises])
        nearest, rows = np.where(dues, dues, _NO_DEADLINE).argmin(axis=0), np.arange(len(cases))
        cases["nearest"][:], cases["due"][:] = nearest, dues[nearest, rows]
        if self._levels:
            cases["risk"][:] = cases["risks"][rows, nearest]

    def _has_finished(self, chances: Array) -> Array:
        return np.asarray((chances > PROBABLY) & self.model.limits.ends)

    def _conditions(self, number: int) -> list[Condition]:
        return [Condition(kind, self._names[number]) for kind in (AT_RISK, MISSED, MET)]

    def _risks(self, cases: Snapshots, number: int) -> Array:
        return cases["risks"][:, number] if self._levels else cases["risk"]

    def _alarms(self, cases: Snapshots, number: int) -> Array:
        return self.alarms(cases)[:, 2 * number : 2 * number + 2]


def _flag(cases: Snapshots, name: str, number: int) -> Array:
    return np.asarray((cases[name] & _BITS[number]).astype(bool))


def _set(cases: Snapshots, name: str, number: int, values: Array) -> None:
    bit = _BITS[number]
    cases[name][:] = cases[name] & ~bit | bit * values
