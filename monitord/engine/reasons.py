"""A deviation in a sentence, for the person on call."""

import math
from typing import Any

from monitord.engine.snapshots import STALL, UNEXPECTED_READING, UNKNOWN_ACTIVITY
from monitord.model import Model
from monitord.units import spell_duration


def _rarity(surprise: float) -> str:
    if surprise > math.log(1e6):
        return "fewer than 1 in a million"
    return f"about 1 in {float(f'{math.exp(surprise):.1g}'):,.0f}"


class Reasons:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._symbols = model.hmm.activities.symbols if model.hmm.activities else ()

    def of_event(self, record: Any, last: Any | None, observed: str | None) -> str:
        """`last` is the record of the case's event before, if it had one."""
        if record["deviation"] == UNEXPECTED_READING:
            return f"The readings fit no state that the case could be in; the nearest is {self._intention(record)}."
        if last is None:
            seen, expected = f"The case began with {observed}", ""
        else:
            seen = f"{observed} came during {self._intention(last)} after {self._activity(last)}"
            expected = f"; {self._expected(last)}"
        if record["deviation"] == UNKNOWN_ACTIVITY:
            return f"{seen}, and was never seen in training{expected}."
        return f"{seen}, as in {_rarity(record['surprise'])} cases{expected}."

    def of_silence(self, record: Any) -> str:
        place = f"{self._activity(record)}, during {self._intention(record)}"
        if record["deviation"] == STALL:
            usual = record["stall_after"] / self._model.limits.patience
            return (
                f"Nothing has happened for {spell_duration(record['stall_after'])} since {place}; "
                f"99% of cases go on within {spell_duration(usual)}, and {self._expected(record)}."
            )
        expected = f"; {self._expected(record)}" if self._symbols else ""
        return f"The case ended after {place}, as in {_rarity(record['ending'])} cases{expected}."

    def _intention(self, record: Any) -> str:
        return self._model.hmm.intentions[int(record["intention"])]

    def activity(self, record: Any) -> str | None:
        return self._symbols[int(record["symbol"])] if record["symbol"] >= 0 else None

    def _activity(self, record: Any) -> str:
        return self.activity(record) or ("an unknown activity" if self._symbols else "its last sample")

    def _expected(self, record: Any) -> str:
        if record["finished"] > 0.5:
            return f"{record['finished']:.0%} of cases end there"
        return f"{record['next_chance']:.0%} of cases go to {self._symbols[record['next']]} next"
