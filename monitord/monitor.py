"""The engine one event at a time, in the manner of river."""

from collections.abc import Mapping
from typing import Any

import msgspec

from monitord.engine import Engine, Rules
from monitord.errors import InputError
from monitord.events.batch import SECOND
from monitord.events.messages.decoder import Decoder
from monitord.model import Model

Estimate = dict[str, Any]


class Monitor:
    """A call costs about a millisecond, so prefer `Engine` or `replay` where events come in bulk."""

    def __init__(self, model: Model, rules: Rules | None = None) -> None:
        self.model, self.engine = model, Engine(model, rules)
        self.announcements: list[Estimate] = []
        """The `silence` and `close` records, of any case, that the last call brought."""
        self._decoder = Decoder(model.columns.replace(event_id=model.columns.event_id or "event_id"))

    def update(self, event: Mapping[str, Any]) -> Estimate | None:
        """Takes an event keyed by the model's columns. Returns its estimate, or None if it is a retry or ignored."""
        decoded = self._decoder.decode([msgspec.json.encode(dict(event), enc_hook=str)])
        if decoded.rejected:
            raise InputError(decoded.rejected[0].detail)
        outcome = self.engine.process(decoded.batch)
        if len(outcome.refused):
            raise InputError(f"{self.engine.rules.max_cases:,} cases are open already; raise max_cases")
        records = outcome.sheet.dicts()
        self.announcements = [each for each in records if each["trigger"] != "event"]
        return next((each for each in records if each["trigger"] == "event"), None)

    def wait(self, seconds: float) -> list[Estimate]:
        """Lets time pass without events, and returns the `announcements`."""
        self.announcements = self.engine.advance(round(seconds * SECOND)).sheet.dicts()
        return self.announcements

    def get(self, case: str) -> Estimate | None:
        """The case's latest estimate."""
        return next(iter(self.engine.latest([str(case)]).to_dicts()), None)
