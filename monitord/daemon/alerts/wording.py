"""Alerts as the person on call reads them."""

import math
from collections.abc import Mapping
from datetime import UTC, datetime
from urllib.parse import quote

from monitord.daemon.alerts.sink import Alert
from monitord.daemon.processing.alerting.stored import CaseAlert, Summary
from monitord.units import spell_duration

_MOST_NAMED = 10
_MARGIN = 1.1


class Wording:
    def __init__(self, process: str, url: str) -> None:
        self._process, self._page = process, f"{url.rstrip('/')}/#/"

    def case(self, held: CaseAlert, severity: str, reason: str) -> Alert:
        return self._alert(
            {"alertname": "CaseDeviation", "severity": severity, "case": held.case} | _labels(held),
            {
                "summary": f"Case {held.case}: {_subject(held)}",
                "description": reason,
                "intention": held.intention or "",
                "id": held.id,
            },
            held.began,
            f"case/{quote(held.case, safe='')}",
        )

    def summary(self, held: Summary, severity: str, partition: int) -> Alert:
        """Without the label `partition`, one worker would resolve what another's summary still stands for."""
        count = held.conditions + held.one_offs
        examples = f" Among the cases: {', '.join(held.examples)}." if held.examples else ""
        return self._alert(
            {"alertname": "DeviationStorm", "severity": severity, "partition": str(partition)}
            | _labels(held),
            {
                "summary": f"Too many cases of {self._process} to name each: {_subject(held)}",
                "description": f"Deviations without an alert of their own: {count:,}.{examples}",
                "id": held.id,
            },
            held.began,
        )

    def silence(self, began: float) -> Alert:
        return self._alert(
            {"alertname": "SourceSilent", "severity": "critical"},
            {
                "summary": f"The events of {self._process} have stopped",
                "description": "Many open cases are all silent. None stalls until events come again.",
            },
            began,
        )

    def lateness(self, delays: Mapping[str, float], grace_seconds: float, began: float) -> Alert:
        """`delays` are by activity, and beyond the present grace period."""
        names, longest = sorted(delays), max(delays.values()) + grace_seconds
        enough = math.ceil(longest * _MARGIN)
        others = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
        return self._alert(
            {"alertname": "SourceLate", "severity": "warning"},
            {
                "summary": f"Some events of {self._process} arrive late",
                "description": f"Events of {', '.join(names[:_MOST_NAMED])}{others} arrive up to "
                f"{spell_duration(longest)} late. What their absence explains raises no deviation meanwhile. "
                f"Look at their producer, or wait for them with cases.grace_seconds = {enough}.",
            },
            began,
        )

    def _alert(
        self, labels: dict[str, str], annotations: dict[str, str], began: float, view: str = ""
    ) -> Alert:
        link = f"{self._page}{view}?process={quote(self._process, safe='')}"
        return Alert(
            labels | {"process": self._process}, annotations, link, datetime.fromtimestamp(began, UTC)
        )


def _labels(held: CaseAlert | Summary) -> dict[str, str]:
    return {name: value for name, value in (("kind", held.kind), ("rule", held.rule)) if value} | held.labels


def _subject(held: CaseAlert | Summary) -> str:
    kind = (held.kind or "deviation").replace("_", " ")
    return f"{kind} ({held.rule})" if held.rule else kind
