"""What an event's estimate depended on besides its own case, for each stretch of the input."""

import hashlib
import time
from collections.abc import Mapping

import msgspec

from monitord.engine import Engine, Rules
from monitord.engine.state.pieces import Changes
from monitord.units import HOUR

KEPT_PERIODS = 2000
_LATE_SECONDS = HOUR
"""Lateness counts for so long, or a late event now and then would use up the periods."""
_PERIODS = "period/"


class Terms(msgspec.Struct, frozen=True):
    """None stands for what is not known."""

    updates: str | None = None
    """The revision, as JSON."""
    champion: str | None = None
    settings: str | None = None
    """The `digest` of the rules."""
    late: bool = False
    """Whether some activity was arriving late, which excuses steps that would otherwise add to the score."""


class Period(msgspec.Struct, frozen=True):
    """It lasts until the next one."""

    offset: int
    due_after: int | None
    """It also takes in earlier input that a grace period held beyond this time."""
    terms: Terms


def digest(rules: Rules) -> str:
    return hashlib.blake2b(rules.model_dump_json().encode(), digest_size=8).hexdigest()


class Periods:
    def __init__(self, state: Mapping[str, bytes], engine: Engine, revised_at: int) -> None:
        """`revised_at` is the input offset since which the engine has had its revision."""
        self._engine, self._settings = engine, digest(engine.rules)
        self._changes: Changes = {}
        self._late_until = 0.0
        numbers = sorted(int(key.removeprefix(_PERIODS)) for key in state if key.startswith(_PERIODS))
        self._kept = {each: msgspec.json.decode(state[f"{_PERIODS}{each}"], type=Period) for each in numbers}
        if state and not self._kept:  # an earlier release stored it
            self._add(Period(revised_at, None, Terms(engine.updates.model_dump_json())))

    def all(self) -> list[Period]:
        """Oldest first."""
        return list(self._kept.values())

    def note(self, offset: int, due_after: int | None, late: bool) -> None:
        """The engine has just worked on the input from `offset` on."""
        if late:
            self._late_until = time.monotonic() + _LATE_SECONDS
        late = time.monotonic() < self._late_until
        terms = Terms(self._engine.updates.model_dump_json(), self._engine.model.hash, self._settings, late)
        if not self._kept or terms != next(reversed(self._kept.values())).terms:
            self._add(Period(offset, due_after, terms))

    def changes(self) -> Changes:
        changes, self._changes = self._changes, {}
        return changes

    def _add(self, period: Period) -> None:
        number = next(reversed(self._kept), 0) + 1
        self._kept[number], self._changes[f"{_PERIODS}{number}"] = period, msgspec.json.encode(period)
        if self._kept.pop(number - KEPT_PERIODS, None):
            self._changes[f"{_PERIODS}{number - KEPT_PERIODS}"] = None
