"""The engine one event at a time, in the manner of river."""

import time
from collections import Counter
from collections.abc import Mapping
from typing import Any

import msgspec

from monitord import explaining
from monitord.engine import Engine, Rules
from monitord.engine.decoding import Decoders
from monitord.engine.estimator import check_settings
from monitord.errors import InputError
from monitord.events.batch import SECOND
from monitord.model import Model
from monitord.predictors.features.lacking import LackingValues

Estimate = dict[str, Any]


class Monitor:
    """Follows cases one event at a time. A call costs as much as hundreds of events in a batch of `Engine`.

    >>> monitor = monitord.Monitor(model)
    >>> monitor.update({"case": "A-1", "time": "2024-05-01T09:00:00Z", "activity": "Dance"})["deviation"]
    'unknown_activity'
    >>> monitor.get("A-1")["index"]
    1
    """

    def __init__(self, model: Model, rules: Rules | None = None) -> None:
        check_settings(model, rules or Rules())
        self.model, self.engine = model, Engine(model, rules)
        self.announcements: list[Estimate] = []
        """The other records that the last call brought, of any case: `silence`, `close`, and events that waited."""
        self.lacking: Counter[tuple[str, str]] = Counter()
        """Events so far by attribute or sensor, and by whether its value was `missing`, `new` or `unreadable`."""
        self._decoders, self._lacking = Decoders(model, self.engine.rules), LackingValues(model)
        self._called, self._skipped = time.time(), 0.0

    def update(self, event: Mapping[str, Any]) -> Estimate | None:
        """Takes an event keyed by the model's columns, and returns its estimate.

        None if it is a retry, is ignored, or waits out `grace_seconds`. Once it has, its estimate is announced.
        """
        message = [msgspec.json.encode(dict(event), enc_hook=str)]
        decoded = self._decoders.events.decode(message)
        if decoded.rejected:
            self.engine.miss(decoded.batch, self._decoders.rejected_cases(decoded, message, None))
            raise InputError(decoded.rejected[0].detail)
        if decoded.lacking or self.model.columns.attributes:
            self.lacking.update(self._lacking.count(decoded.batch) + decoded.lacking)
        outcome = self.engine.process(decoded.batch, wall=self._wall())
        self.announcements = records = outcome.batch.dicts()
        if len(outcome.refused):
            raise InputError(f"{self.engine.rules.max_cases:,} cases are open already; raise max_cases")
        if len(outcome.queued) and not self.engine.is_due(outcome.queued[0, 1]):
            return None
        places = [place for place, record in enumerate(records) if record["trigger"] == "event"]
        if len(outcome.queued):  # it may have released other events
            given = set(decoded.batch.select("case", "time").iter_rows())
            places = [place for place in places if (records[place]["case"], records[place]["time"]) in given]
        return records.pop(places[-1]) if places else None

    def wait(self, seconds: float) -> list[Estimate]:
        """Lets time pass without events, and returns the `announcements`."""
        self._skipped += max(seconds - (time.time() - self._called), 0)
        self.announcements = self.engine.advance(round(seconds * SECOND), self._wall()).batch.dicts()
        return self.announcements

    def get(self, case: str) -> Estimate | None:
        """The case's latest estimate."""
        return next(iter(self.engine.latest([str(case)]).to_dicts()), None)

    def explain(self, case: str) -> dict[str, Any]:
        """The case's likeliest next steps and way to the end, and what moves its estimates, as of now."""
        return explaining.explain(self.engine, str(case))

    def _wall(self) -> int:
        """The wall clock, ahead by whatever time `wait` was told of that has not really passed."""
        self._called = time.time()
        return round((self._called + self._skipped) * SECOND)
