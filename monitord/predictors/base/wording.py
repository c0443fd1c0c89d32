"""What the reasons of deviations are made of."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from monitord.model import Model

Row = Any
"""One row of state with all its arrays, as a named tuple, which Python reads much faster than a numpy record."""


class Note(NamedTuple):
    """The text of a record that deviates or is late. Other records hold numbers alone."""

    deviation: str | None
    """None once its pattern is accepted."""
    reason: str | None
    pattern: str | None
    """What recurring deviations have in common. None for a late event, whose note only names its activity."""
    observed: str | None
    rule: str | None = None
    """The service level or rule that it concerns."""


class Wording:
    def __init__(self, model: Model) -> None:
        self._intentions, self._activities = model.hmm.intentions, model.hmm.activities

    def intention(self, row: Row) -> str:
        return str(self._intentions[row.intention])

    def activity(self, row: Row) -> str:
        if not self._activities:
            return "its last sample"
        return self._activities.symbols[row.symbol] if row.symbol >= 0 else "an unknown activity"

    def place(self, row: Row) -> str:
        """The intention is named only where no activity says more."""
        return self.activity(row) + (f" in {self.intention(row)}" if row.symbol < 0 else "")

    def known(self, row: Row) -> str | None:
        """Its `observed`."""
        return self.activity(row) if row.symbol >= 0 else None

    def note(self, kind: str, reason: str, row: Row) -> Note:
        """For a deviation that lies in where the case is, rather than in how it got there."""
        known = self.known(row)
        return Note(kind, reason, f"{kind}: {known or self.intention(row)}", known)


def percent(chance: float) -> str:
    """Never 100%, which no log can show."""
    return "over 99%" if chance >= 0.995 else f"{chance:.0%}"
