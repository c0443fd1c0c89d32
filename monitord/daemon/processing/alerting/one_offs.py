"""The alerts of things that happened. Each follows from a record, and later records of its case may end it."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import islice
from typing import Any

from msgspec.structs import replace

from monitord.daemon.processing.alerting.book import Book
from monitord.daemon.processing.alerting.stored import LONGEST_REASON, CaseAlert, Key, labels_among
from monitord.daemon.settings import AlertSettings
from monitord.engine import Engine
from monitord.predictors.base.kinds import OF_ORDER

FIELDS = ("case", "time", "trigger", "observed", "intention", "deviation", "rule", "reason", "pattern")
"""Those that a `Record` has, beside the labels."""
_MOST_LATE = 20

Record = dict[str, Any]


def key_of(record: Record) -> Key:
    return record["case"], record["deviation"], record["rule"]


class OneOffs:
    def __init__(self, book: Book, engine: Engine, settings: AlertSettings) -> None:
        self._book, self._engine, self._settings = book, engine, settings

    def follow(self, records: Sequence[tuple[Record, bool]], now: float) -> list[CaseAlert]:
        """Each record comes with whether it raises an alert. Updates those in the book, and returns the new ones."""
        by_case: dict[str, dict[Key, CaseAlert]] = defaultdict(dict)
        cases = {record["case"] for record, _ in records}
        for key, alert in self._book.of_cases(cases).items():
            if not alert.is_condition:
                by_case[alert.case][key] = alert
        for record, raises in records:
            own = by_case[record["case"]]
            if raises:
                own[key_of(record)] = self._raised_by(record, own.get(key_of(record)), now)
            by_case[record["case"]] = {
                key: self._after(record, alert)
                for key, alert in own.items()
                if self._book.is_critical(alert) or not _explains(record, alert)
            }
        return self._book.update_one_offs(
            cases, {key: each for own in by_case.values() for key, each in own.items()}
        )

    def end_accepted(self) -> None:
        if accepted := self._engine.updates.accepted:
            for key in [key for key, alert in self._book.named.items() if alert.pattern in accepted]:
                del self._book.named[key]

    def _raised_by(self, record: Record, earlier: CaseAlert | None, now: float) -> CaseAlert:
        return CaseAlert(
            record["case"],
            record["deviation"],
            record["intention"],
            (record["reason"] or "")[:LONGEST_REASON],
            began=earlier.began if earlier else now,
            until=now + self._settings.hold_seconds,
            rule=record["rule"],
            pattern=record["pattern"],
            renewed=now if earlier else 0.0,
            dated=record["time"],
            despite=tuple(islice(self._engine.late_activities(), _MOST_LATE)),
        )

    def _after(self, record: Record, alert: CaseAlert) -> CaseAlert:
        if alert.closed:
            return alert
        alert = replace(alert, labels=labels_among(record, self._engine.rules.labels))
        if record["trigger"] != "close":
            return alert
        # A wrong step often closes its case at once, and must still last long enough to be heard of.
        until = min(alert.until or 0, alert.began + self._settings.shortest_seconds)
        return replace(alert, until=until, closed=True)


def _explains(record: Record, alert: CaseAlert) -> bool:
    """Whether `record` is of an event that should have come before the one that raised `alert`."""
    if alert.kind not in OF_ORDER or record["trigger"] != "event" or not (alert.dated and record["time"]):
        return False
    return bool(record["time"] < alert.dated and record["observed"] not in alert.despite)
