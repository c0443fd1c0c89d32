"""Raises and ends a partition's alerts.

A one-off alert follows from a record. A condition's alert follows from the condition: records only say which cases to
look at first, and a review goes round all open cases for those that began or ended without one.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from functools import cache, partial
from itertools import islice
from typing import Any

import numpy as np
from msgspec.structs import replace

from monitord.daemon.processing.alerting.book import Book, Severity
from monitord.daemon.processing.alerting.liveness import Liveness
from monitord.daemon.processing.alerting.severity import CRITICAL, NONE, severity_of
from monitord.daemon.processing.alerting.stored import CaseAlert, Key, Stored
from monitord.daemon.settings import AlertSettings
from monitord.engine import Engine
from monitord.engine.conditions import Holding
from monitord.events.batch import SECOND
from monitord.events.output.estimate_batch import EstimateBatch
from monitord.model import Array
from monitord.predictors.base.kinds import GRAVE, OF_ORDER

REVIEW_SECONDS = 5.0
"""The rest between two reviews."""
REVIEWED_A_SECOND = 8192
"""Open cases. It bounds both the pause that a review causes and its share of the processor."""
_MOST_LOOKED_AT = 256
"""Of a batch's cases whose condition is not new. The review finds the others."""
_LONGEST_REASON, _LONGEST_LABEL, _MOST_LATE = 1000, 200, 20
_FIELDS = ("case", "time", "trigger", "observed", "intention", "deviation", "rule", "reason", "pattern")

Record = dict[str, Any]


class AlertState:
    def __init__(
        self,
        state: Mapping[str, bytes],
        engine: Engine,
        settings: AlertSettings,
        review_seconds: float = REVIEW_SECONDS,
    ) -> None:
        self._engine, self._settings, self._review_seconds = engine, settings, review_seconds
        self.committed = Stored.read(state, settings.hold_seconds)
        """All that may be sent."""
        self.severity: Severity = cache(partial(severity_of, rules=engine.rules, settings=settings))
        self.reasons: dict[Key, str] = {}
        """Of the named conditions, as last looked at. Storing them would take a commit at each look."""
        self._book = Book(self.committed, self.severity, settings)
        self._liveness = Liveness(self.committed.phase, engine, settings)
        self._review: Iterator[str] | None = None
        self._reviewed_at, self._pause = -math.inf, 0.0

    def note(self, estimates: EstimateBatch, keeping_up: bool, now: float) -> list[CaseAlert]:
        """Takes the engine's latest records, which may be none. Returns what is raised, by name or not."""
        fresh = self._liveness.follow(estimates, keeping_up, now)
        raised = self._follow_records(estimates, fresh, now) if estimates else []
        if self._liveness.caught_up and not 0 <= now - self._reviewed_at < self._pause:
            raised += self._review_some(now)
        self._end_accepted()
        self._book.expire(now)
        return raised

    def acknowledge(self, id: str) -> None:
        self._book.acknowledge(id)

    def erase(self, case: str) -> None:
        self._book.erase(case)
        self.reasons = {key: reason for key, reason in self.reasons.items() if key in self._book.named}

    def changes(self) -> dict[str, bytes]:
        """The state records to commit. Call `confirm` once they are."""
        return self._pending().changes_since(self.committed)

    def confirm(self) -> None:
        self.committed = self._pending()

    def lateness(self, now: float) -> dict[str, float]:
        """The late activities that deserve an alert, with their delays. Those of a backfill do not."""
        behind = now - self._engine.watermark.now / SECOND - self._engine.rules.grace_seconds
        return self._engine.late_activities() if behind <= self._settings.backfill_seconds else {}

    def _pending(self) -> Stored:
        book = self._book
        return Stored(tuple(book.named.values()), tuple(book.summaries.values()), self._liveness.phase)

    # Records

    def _follow_records(self, estimates: EstimateBatch, fresh: Array, now: float) -> list[CaseAlert]:
        news = self._news(estimates, fresh)
        going_on = np.flatnonzero(fresh & ~estimates.holds("condition", None))[-_MOST_LOOKED_AT:]
        if not (news.any() or len(going_on) or self._book.named or self._book.summaries):
            return []
        alerted = {each.case for each in self._book.named.values()}
        involved = estimates.holds("case", *alerted, *_cases(estimates, news))
        records = estimates.take(involved).select(*_FIELDS, *self._engine.rules.labels).dicts()
        lasting = self._engine.condition_kinds()
        raising = list(zip(records, news[involved].tolist(), strict=True))

        # 1. Conditions. Whether one is announced already is asked first, since it may just have ended.
        begun = {
            _key(record)
            for record, is_news in raising
            if is_news and record["deviation"] in lasting and not self._book.follows(_key(record))
        }
        suspects = {case for case, *_ in begun} | set(_cases(estimates, going_on))
        watched = {record["case"] for record in records} & self._book.cases_in_condition
        self._book.follow_summaries(_cases(estimates, estimates.holds("trigger", "close")), [])
        conditions = self._look_at(suspects | watched, suspects, now)

        # 2. One-offs. A grave condition that is over already is one too.
        over = {key for key in begun - {each.key for each in conditions} if key[1] in GRAVE}
        one_offs = self._one_offs_after(
            [
                (record, is_news and (record["deviation"] not in lasting or _key(record) in over))
                for record, is_news in raising
            ],
            now,
        )
        return self._raise([*self._book.update_one_offs(one_offs), *conditions], now)

    def _one_offs_after(self, records: list[tuple[Record, bool]], now: float) -> dict[Key, CaseAlert]:
        """Each record comes with whether it raises one."""
        by_case: dict[str, dict[Key, CaseAlert]] = defaultdict(dict)
        for key, alert in self._book.named.items():
            if not alert.is_condition:
                by_case[alert.case][key] = alert
        for record, raises in records:
            own = by_case[record["case"]]
            if raises:
                own[_key(record)] = self._one_off(record, own.get(_key(record)), now)
            self._follow_case(own, record)
        return {key: alert for own in by_case.values() for key, alert in own.items()}

    def _news(self, estimates: EstimateBatch, fresh: Array) -> Array:
        """[record] Whether it raises a deviation that deserves an alert. A critical one may be old."""
        news = ~estimates.holds("deviation", None)
        if news.any():
            news &= fresh | self._liveness.missed(estimates)
            found = estimates.take(news)
            severities = np.array(
                list(map(self.severity, found.values("deviation"), found.values("rule"))), str
            )
            news[news] = (severities == CRITICAL) | (fresh[news] & (severities != NONE))
        return news

    def _one_off(self, record: Record, earlier: CaseAlert | None, now: float) -> CaseAlert:
        return CaseAlert(
            record["case"],
            record["deviation"],
            record["intention"],
            (record["reason"] or "")[:_LONGEST_REASON],
            began=earlier.began if earlier else now,
            until=now + self._settings.hold_seconds,
            rule=record["rule"],
            labels=self._labels(record),
            pattern=record["pattern"],
            renewed=now if earlier else 0.0,
            dated=record["time"],
            despite=tuple(islice(self._engine.late_activities(), _MOST_LATE)),
        )

    def _follow_case(self, one_offs: dict[Key, CaseAlert], record: Record) -> None:
        """Brings a case's one-off alerts up to its next record."""
        for key, alert in list(one_offs.items()):
            if _explains(record, alert) and not self._book.is_critical(alert):
                del one_offs[key]
            elif not alert.closed:
                one_offs[key] = replace(alert, labels=self._labels(record))
                if record["trigger"] == "close":
                    # A wrong step often closes its case at once, and must still last long enough to be heard of.
                    until = min(alert.until or 0, alert.began + self._settings.shortest_seconds)
                    one_offs[key] = replace(one_offs[key], until=until, closed=True)

    def _end_accepted(self) -> None:
        if accepted := self._engine.updates.accepted:
            self._book.named = {
                key: alert for key, alert in self._book.named.items() if alert.pattern not in accepted
            }

    def _labels(self, values: Mapping[str, Any]) -> dict[str, str]:
        return {name: values[name][:_LONGEST_LABEL] for name in self._engine.rules.labels if values.get(name)}

    # Conditions

    def _review_some(self, now: float) -> list[CaseAlert]:
        """Where an old log ends, conditions only seem to hold. There, a review ends alerts and raises none."""
        is_live = self._liveness.is_live
        if not (is_live or self._book.named or self._book.summaries):
            return []
        cases: set[str] = set()
        if self._review is None:
            self._review, cases = self._engine.open_ids(), self._book.cases_in_condition
        some = list(islice(self._review, REVIEWED_A_SECOND))
        cases.update(some)
        raised = self._raise(self._look_at(cases, cases if is_live else (), now), now)
        if is_done := len(some) < REVIEWED_A_SECOND:
            self._review = None
            self._book.all_seen(now)
        self._reviewed_at, self._pause = now, self._review_seconds if is_done else 1.0
        return raised

    def _look_at(self, cases: Collection[str], suspects: Collection[str], now: float) -> list[CaseAlert]:
        """Ends and updates the alerts of these cases' conditions. Returns those that `suspects` lack."""
        if not cases:
            return []
        named = self._book.named
        found = {
            (each.case, each.kind, each.rule): each
            for each in self._engine.conditions(sorted(cases), self._liveness.wall(now), worded=False)
            if self.severity(each.kind, each.rule) != NONE
        }
        for key, alert in list(named.items()):
            if alert.is_condition and alert.case in cases:
                if key in found:
                    named[key] = replace(alert, labels=self._labels(found[key].labels))
                else:
                    del named[key]
        self._word({case for case, *_ in found.keys() & named.keys()}, now)
        unnamed = [
            self._condition(each, now) for key, each in found.items() if not (key in named or each.historic)
        ]
        return [each for each in self._book.follow_summaries(cases, unnamed) if each.case in suspects]

    def _condition(self, holding: Holding, now: float) -> CaseAlert:
        """It is worded only if it comes to be named."""
        labels = self._labels(holding.labels)
        return CaseAlert(holding.case, holding.kind, holding.intention, "", now, None, holding.rule, labels)

    def _raise(self, alerts: list[CaseAlert], now: float) -> list[CaseAlert]:
        if alerts:
            self._book.add(alerts, now)
            named = self._book.named
            self._word({each.case for each in alerts if each.is_condition and each.key in named}, now)
        return alerts

    def _word(self, cases: Collection[str], now: float) -> None:
        named = self._book.named
        self.reasons = {key: reason for key, reason in self.reasons.items() if key in named}
        for each in self._engine.conditions(list(cases), self._liveness.wall(now)) if cases else ():
            key = each.case, each.kind, each.rule
            if each.note and key in named and named[key].is_condition:
                self.reasons[key] = reason = (each.note.reason or "")[:_LONGEST_REASON]
                named[key] = replace(named[key], reason=named[key].reason or reason)


def _key(record: Record) -> Key:
    return record["case"], record["deviation"], record["rule"]


def _cases(estimates: EstimateBatch, rows: Array) -> list[str]:
    return estimates.take(rows).values("case")


def _explains(record: Record, alert: CaseAlert) -> bool:
    """Whether `record` is of an event that should have come before the one that raised `alert`."""
    if alert.kind not in OF_ORDER or record["trigger"] != "event" or not (alert.dated and record["time"]):
        return False
    return bool(record["time"] < alert.dated and record["observed"] not in alert.despite)
