"""Takes a partition's records and the passing of time, and gives the alerts to commit with them."""

from collections.abc import Mapping
from functools import cache, partial

import numpy as np

from monitord.daemon.processing.alerting.book import Book, Severity
from monitord.daemon.processing.alerting.conditions import REVIEW_SECONDS, Conditions
from monitord.daemon.processing.alerting.liveness import Liveness
from monitord.daemon.processing.alerting.one_offs import FIELDS, OneOffs, key_of
from monitord.daemon.processing.alerting.severity import CRITICAL, NONE, severity_of
from monitord.daemon.processing.alerting.stored import CaseAlert, Stored
from monitord.daemon.settings import AlertSettings
from monitord.engine import Engine
from monitord.events.batch import SECOND
from monitord.events.output.estimate_batch import EstimateBatch
from monitord.model import Array
from monitord.predictors.base.kinds import GRAVE

_MOST_LOOKED_AT = 256
"""Of a batch's cases whose condition is not new. The review finds the others."""


class AlertState:
    def __init__(
        self,
        state: Mapping[str, bytes],
        engine: Engine,
        settings: AlertSettings,
        review_seconds: float = REVIEW_SECONDS,
    ) -> None:
        self._engine, self._settings = engine, settings
        self.committed = Stored.read(state, settings.hold_seconds)
        """All that may be sent."""
        self._inherited = self.committed
        self.severity: Severity = cache(partial(severity_of, rules=engine.rules, settings=settings))
        self._book = Book(self.committed, self.severity, settings)
        self._liveness = Liveness(self.committed.phase, engine, settings)
        self._one_offs = OneOffs(self._book, engine, settings)
        self._conditions = Conditions(self._book, engine, self._liveness, review_seconds)

    def note(self, estimates: EstimateBatch, keeping_up: bool, now: float) -> list[CaseAlert]:
        """Takes the engine's latest records, which may be none. Returns what is raised, by name or not."""
        fresh = self._liveness.follow(estimates, keeping_up, now)
        self._one_offs.end_accepted()
        raised = self._raise(self._follow(estimates, fresh, now), now) if estimates else []
        raised += self._raise(self._conditions.review(now), now)
        self._book.expire(now)
        return raised

    def take_inherited(self) -> Stored:
        """At the first call, the alerts that the partition's last owner may have sent. After that, none."""
        taken, self._inherited = self._inherited, Stored((), (), self._inherited.phase)
        return taken

    def acknowledge(self, id: str) -> None:
        self._book.acknowledge(id)

    def erase(self, case: str) -> None:
        self._book.erase(case)

    def changes(self) -> dict[str, bytes]:
        """The state records to commit. Call `confirm` once they are."""
        return self._pending().changes_since(self.committed)

    def confirm(self) -> None:
        self.committed = self._pending()

    def reason(self, alert: CaseAlert) -> str:
        """That of a condition is as of the last look at it."""
        return self._conditions.reasons.get(alert.key, alert.reason) if alert.is_condition else alert.reason

    def lateness(self, now: float) -> dict[str, float]:
        """The late activities that deserve an alert, with their delays. Those of a backfill do not."""
        behind = now - self._engine.watermark.now / SECOND - self._engine.rules.grace_seconds
        return self._engine.late_activities() if behind <= self._settings.backfill_seconds else {}

    def _pending(self) -> Stored:
        book = self._book
        return Stored(tuple(book.named.values()), tuple(book.summaries.values()), self._liveness.phase)

    def _follow(self, estimates: EstimateBatch, fresh: Array, now: float) -> list[CaseAlert]:
        """Updates the alerts of the cases that have records, and returns the new ones."""
        book, news = self._book, self._news(estimates, fresh)
        going_on = np.flatnonzero(fresh & ~estimates.holds("condition", None))[-_MOST_LOOKED_AT:]
        if not (news.any() or len(going_on) or book.named or book.summaries):
            return []
        involved = estimates.holds(
            "case", *(each.case for each in book.named.values()), *_cases(estimates, news)
        )
        fields = estimates.take(involved).select(*FIELDS, *self._engine.rules.labels).dicts()
        records = list(zip(fields, news[involved].tolist(), strict=True))

        # 1. Conditions. Which are announced already is asked first, since these records may end them.
        lasting = self._engine.condition_kinds()
        begun = {key_of(each) for each, is_news in records if is_news and each["deviation"] in lasting}
        begun = {key for key in begun if not book.follows(key)}
        suspects = {case for case, *_ in begun} | set(_cases(estimates, going_on))
        named = book.of_cases({each["case"] for each in fields})
        alerted = {each.case for each in named.values() if each.is_condition}
        book.follow_summaries(_cases(estimates, estimates.holds("trigger", "close")), [])
        conditions = [
            each for each in self._conditions.look_at(suspects | alerted, now) if each.case in suspects
        ]

        # 2. One-offs. A grave condition that is over already is one too.
        over = {key for key in begun - {each.key for each in conditions} if key[1] in GRAVE}
        raising = [
            (each, is_news and (each["deviation"] not in lasting or key_of(each) in over))
            for each, is_news in records
        ]
        return [*self._one_offs.follow(raising, now), *conditions]

    def _news(self, estimates: EstimateBatch, fresh: Array) -> Array:
        """[record] Whether it raises a deviation that deserves an alert. A critical one may be old."""
        news = ~estimates.holds("deviation", None) & (fresh | self._liveness.missed(estimates))
        if news.any():
            found = estimates.take(news)
            severities = np.array([*map(self.severity, found.values("deviation"), found.values("rule"))])
            news[news] = (severities == CRITICAL) | (fresh[news] & (severities != NONE))
        return news

    def _raise(self, alerts: list[CaseAlert], now: float) -> list[CaseAlert]:
        if alerts:
            self._book.add(alerts, now)
            self._conditions.word({each.key for each in alerts}, now)
        return alerts


def _cases(estimates: EstimateBatch, rows: Array) -> list[str]:
    return estimates.take(rows).values("case")
