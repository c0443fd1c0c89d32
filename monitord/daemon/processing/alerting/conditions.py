"""The alerts of things that hold. Each follows from its condition, whether or not a record told of that."""

import math
from collections.abc import Collection, Iterator
from itertools import islice

from msgspec.structs import replace

from monitord.daemon.processing.alerting.book import Book
from monitord.daemon.processing.alerting.liveness import Liveness
from monitord.daemon.processing.alerting.severity import NONE
from monitord.daemon.processing.alerting.stored import LONGEST_REASON, CaseAlert, Key, labels_among
from monitord.engine import Engine
from monitord.engine.conditions import Holding

REVIEW_SECONDS = 5.0
"""The rest between two rounds of the review."""
REVIEWED_A_SECOND = 8192
"""Open cases. It bounds both the pause that the review causes and its share of the processor."""


class Conditions:
    def __init__(self, book: Book, engine: Engine, liveness: Liveness, review_seconds: float) -> None:
        self._book, self._engine, self._liveness = book, engine, liveness
        self.reasons: dict[Key, str] = {}
        """Of the named ones, as last looked at. Storing them would take a commit at each look."""
        self._round: Iterator[str] | None = None
        self._review_seconds, self._reviewed_at, self._rest = review_seconds, -math.inf, 0.0

    def review(self, now: float) -> list[CaseAlert]:
        """Looks at the next few of all open cases, if it is time to.

        Where an old log ends, conditions only seem to hold. There, it ends alerts and finds none lacking.
        """
        book, is_live = self._book, self._liveness.is_live
        if not self._liveness.caught_up or 0 <= now - self._reviewed_at < self._rest:
            return []
        if not (is_live or book.named or book.summaries):
            return []
        cases: set[str] = set()
        if self._round is None:
            self._round, cases = self._engine.open_ids(), book.cases_in_condition
        some = list(islice(self._round, REVIEWED_A_SECOND))
        cases.update(some)
        lacking = self.look_at(cases, now)
        self._reviewed_at, self._rest = now, 1.0
        if len(some) < REVIEWED_A_SECOND:
            self._round, self._rest = None, self._review_seconds
            book.all_seen(now)
        return lacking if is_live else []

    def look_at(self, cases: set[str], now: float) -> list[CaseAlert]:
        """Ends and updates the alerts of these cases' conditions. Returns those that they lack, without words."""
        if not cases:
            return []
        named = self._book.named
        found = {
            (each.case, each.kind, each.rule): each
            for each in self._engine.conditions(sorted(cases), self._liveness.wall(now), worded=False)
            if self._book.severity(each.kind, each.rule) != NONE
        }
        for key, alert in self._book.of_cases(cases).items():
            if alert.is_condition and key in found:
                named[key] = replace(alert, labels=self._labels(found[key]))
            elif alert.is_condition:
                del named[key]
        self.word(found.keys(), now)
        unnamed = [
            CaseAlert(each.case, each.kind, each.intention, "", now, None, each.rule, self._labels(each))
            for key, each in found.items()
            if not (key in named or each.historic)
        ]
        return self._book.follow_summaries(cases, unnamed)

    def word(self, keys: Collection[Key], now: float) -> None:
        """Gives a reason as of now to those of these conditions that are named."""
        named = self._book.named

        def is_named(key: Key) -> bool:
            return key in named and named[key].is_condition

        self.reasons = {key: reason for key, reason in self.reasons.items() if is_named(key)}
        if not (cases := {key[0] for key in keys if is_named(key)}):
            return
        for each in self._engine.conditions(list(cases), self._liveness.wall(now)):
            if each.note and is_named(key := (each.case, each.kind, each.rule)):
                self.reasons[key] = reason = (each.note.reason or "")[:LONGEST_REASON]
                named[key] = replace(named[key], reason=named[key].reason or reason)

    def _labels(self, holding: Holding) -> dict[str, str]:
        return labels_among(holding.labels, self._engine.rules.labels)
