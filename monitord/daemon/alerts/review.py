"""Keeps the alerts of conditions true while time passes."""

import math
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from monitord.daemon.processing.alerting import LONGEST_REASON, CaseAlert
from monitord.engine import Engine

_REVIEW_SECONDS = 10.0
_FRESH_SECONDS = 60.0
"""A younger alert keeps the words of the record that raised it."""


class Review:
    """Of one partition."""

    def __init__(self) -> None:
        self._reviewed_at = -math.inf
        self._reasons: dict[CaseAlert, str | None] = {}

    def current(self, held: Sequence[CaseAlert], engine: Engine, now: float) -> Iterator[CaseAlert]:
        """Those that hold, worded as of now. A case that has probably finished is no longer at risk."""
        if not 0 <= now - self._reviewed_at < _REVIEW_SECONDS:
            self._reviewed_at, self._reasons = now, {}
            old = [each for each in held if each.until is None and now >= each.began + _FRESH_SECONDS]
            for kind in {each.kind for each in old}:
                due = [each for each in old if each.kind == kind]
                reasons = engine.reasons_now([each.case for each in due], kind)
                self._reasons |= {each: reasons[each.case] for each in due if each.case in reasons}
        for each in held:
            reason = self._reasons.get(each, each.reason)
            if each.holds(now) and not each.muted and reason is not None:
                yield replace(each, reason=reason[:LONGEST_REASON])
