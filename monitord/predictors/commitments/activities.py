"""The activities that service levels and rules name."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, cast

import numpy as np

from monitord.errors import InputError, unknown
from monitord.events.column_spec import ACTIVITY_SEPARATOR, names_of
from monitord.parameters import Array
from monitord.predictors.base import Snapshots, Step, activity_words
from monitord.predictors.base.rules import Rules

if TYPE_CHECKING:
    from monitord.model import Model

_SEEN_BITS = 64


class Activities:
    """A name without a lifecycle stands for any."""

    def __init__(self, names: Sequence[str], model: Model, completed: bool | None = None) -> None:
        """Of an activity that the model knows both as begun and as complete, `completed` picks one or the other."""
        self.names, self._completed = tuple(names), completed
        known = cast(Sequence[str], activity_words(model)[1:])
        stages = [_split(each) for each in known]
        self._lasting = {name for name, done in stages if done} & {name for name, done in stages if not done}
        self.of_symbol = np.array([*map(self._includes, known), False])
        """[activity or unknown]"""

    def __bool__(self) -> bool:
        return bool(self.names)

    def __str__(self) -> str:
        return " or ".join(self.names)

    def among(self, step: Step) -> Array:
        """[event] Whether it is one."""
        if not self.names:
            return np.zeros(len(step.new), bool)
        found = self.of_symbol[step.seen.rows]
        if len(unknown := (step.seen.rows < 0).nonzero()[0]):
            found[unknown] = list(map(self._includes, step.batch["activity"].gather(unknown)))
        return np.asarray(found)

    def last_of(self, cases: Snapshots) -> Array:
        return np.asarray(self.of_symbol[cases["symbol"].clip(min=-1)])

    def seen_in(self, cases: Snapshots, surely: bool) -> Array:
        """[row] Whether the case has `surely` had one, or else whether it may have, by its row alone."""
        if surely and len(self.of_symbol) - 1 > _SEEN_BITS:
            return self.last_of(cases)
        bits = np.bitwise_or.reduce(np.int64(1) << np.flatnonzero(self.of_symbol) % _SEEN_BITS)
        return np.asarray((cases["seen"] & bits != 0) | self.last_of(cases))

    def _includes(self, activity: str) -> bool:
        if activity in self.names:
            return True
        name, done = _split(activity)
        if self._completed is not None and name in self._lasting and done != self._completed:
            return False
        return any(each in self.names for each in names_of(activity))


def _split(activity: str) -> tuple[str, bool]:
    """Its name without the last part, and whether that part says that it is complete."""
    name, _, lifecycle = activity.rpartition(ACTIVITY_SEPARATOR)
    return name, lifecycle.casefold() == "complete"


def check_commitments(model: Model, rules: Rules) -> None:
    """A misspelt activity would have a rule never fire, or a service level always be missed."""
    known = {name for each in activity_words(model)[1:] for name in names_of(str(each))}
    for each in rules.commitments:
        if each.within and not model.columns.time:
            raise InputError(f"{each.name}: {model.id} was trained without times, so nothing can be late")
        if each.activities and not known:
            raise InputError(f"{each.name}: {model.id} reads sensors, and has no activities")
        for name in each.activities:
            if name not in known and name not in rules.new_activities:
                raise InputError(
                    f"{each.name}: {unknown('activity', name, sorted(known))} "
                    "(one that training never saw goes in cases.new_activities)"
                )
