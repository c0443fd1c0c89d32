"""The forms of a rule that need no clock. Each keeps a few integers for a case, and tells which events break it."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from monitord.events.texts import Texts, hashes
from monitord.kernels.compiled import kernel
from monitord.parameters import Array
from monitord.predictors.base import Row, Setup, Snapshots, Step
from monitord.predictors.base.commitments import Rule
from monitord.predictors.commitments.activities import Activities
from monitord.predictors.commitments.selection import attribute, folded

MOST_PEOPLE = 8
"""Those of each step that a case remembers."""
_UNSEEN = np.iinfo(np.int64).min
"""Earlier than any event: it may have come before monitord saw the case."""


class Form(ABC):
    width: ClassVar[int]
    repeats: ClassVar[bool] = False
    """Whether one case can break it several times."""

    @abstractmethod
    def __init__(self, setup: Setup, rule: Rule) -> None: ...

    @abstractmethod
    def follow(self, step: Step, kept: Array, applies: Array) -> Array:
        """Fills the events' rows of `kept` [working row, width]. Returns [event] whether it breaks the rule.

        `applies` [event] is whether the rule holds for its case at all.
        """

    def assume(self, cases: Snapshots, kept: Array) -> None:  # noqa: B027 - most may start from nothing
        """For cases whose past events are not at hand. In doubt, they have kept the rule."""

    @abstractmethod
    def reason(self, row: Row, kept: Array) -> str:
        """What happened, from the case's `kept` [width] as it broke the rule."""


class Precedence(Form):
    width = 2

    def __init__(self, setup: Setup, rule: Rule) -> None:
        self._later, self._earlier = (
            Activities(rule.never, setup.model),
            Activities(rule.without, setup.model),
        )

    def follow(self, step: Step, kept: Array, applies: Array) -> Array:
        unseen = step.new["midway"] | (False if step.lost is None else step.lost)
        signals = self._earlier.among(step), self._later.among(step), unseen
        return np.asarray(applies & _precede(kept, step.order.previous, step.new["time"].copy(), *signals))

    def assume(self, cases: Snapshots, kept: Array) -> None:
        kept[:] = 1, _UNSEEN  # even a row that has not seen it may have come from another model

    def reason(self, row: Row, kept: Array) -> str:
        return f"{self._later} came without {self._earlier} before it"


class AtMost(Form):
    width, repeats = 1, True

    def __init__(self, setup: Setup, rule: Rule) -> None:
        self._counted, self._most = Activities(rule.of, setup.model, completed=True), rule.at_most or 0

    def follow(self, step: Step, kept: Array, applies: Array) -> Array:
        counted = self._counted.among(step)
        return np.asarray(applies & counted & (_count(kept[:, 0], step.order.previous, counted) > self._most))

    def assume(self, cases: Snapshots, kept: Array) -> None:
        kept[:, 0] = self._counted.seen_in(cases, surely=True)

    def reason(self, row: Row, kept: Array) -> str:
        count = {1: "once", 2: "twice"}.get(kept[0], f"{kept[0]:,} times")
        return f"{self._counted} has come {count}, and the limit is {self._most:,}"


class NeverBoth(Form):
    width = 2

    def __init__(self, setup: Setup, rule: Rule) -> None:
        self._sides = [Activities(names, setup.model) for names in rule.never_both or ()]

    def follow(self, step: Step, kept: Array, applies: Array) -> Array:
        one, other = (side.among(step) for side in self._sides)
        ones, others = (
            _count(kept[:, 0], step.order.previous, one),
            _count(kept[:, 1], step.order.previous, other),
        )
        return np.asarray(applies & (one | other) & (ones > 0) & (others > 0))

    def assume(self, cases: Snapshots, kept: Array) -> None:
        kept[:] = np.column_stack([side.seen_in(cases, surely=True) for side in self._sides])

    def reason(self, row: Row, kept: Array) -> str:
        return "the case has had both {} and {}".format(*self._sides)


class Separation(Form):
    width = 2 * MOST_PEOPLE

    def __init__(self, setup: Setup, rule: Rule) -> None:
        assert rule.separate
        sides = rule.separate
        # Otherwise the start and the end of one step would count as two steps by one person.
        completed = True if set(sides[0]) & set(sides[1]) else None
        self._sides, self._by = [Activities(names, setup.model, completed) for names in sides], str(rule.by)

    def follow(self, step: Step, kept: Array, applies: Array) -> Array:
        names = folded(attribute(step.batch, self._by)).fill_null("")
        sides = np.column_stack([side.among(step) for side in self._sides])
        return np.asarray(applies & _separate(kept, step.order.previous, sides, hashes(Texts.of(names))))

    def reason(self, row: Row, kept: Array) -> str:
        return f"{self._sides[0]} and {self._sides[1]} have the same {self._by}"


@kernel
def _count(counts: Array, previous: Array, counted: Array) -> Array:
    """Returns those of the events."""
    first = len(counts) - len(previous)
    for event, last in enumerate(previous):
        counts[first + event] = counted[event] + (counts[last] if last >= 0 else 0)
    return counts[first:]


@kernel
def _precede(
    kept: Array, previous: Array, times: Array, earlier: Array, later: Array, unseen: Array
) -> Array:
    """`kept` holds whether the earlier activity has come, and when it first did."""
    first, broken = len(kept) - len(previous), np.zeros(len(previous), np.bool_)
    for event, last in enumerate(previous):
        came, since = (kept[last, 0] != 0, kept[last, 1]) if last >= 0 else (unseen[event], _UNSEEN)
        broken[event] = later[event] and not (came and since <= times[event])
        if earlier[event]:
            came, since = True, min(since, times[event]) if came else times[event]
        kept[first + event, 0], kept[first + event, 1] = came, since
    return broken


@kernel
def _separate(kept: Array, previous: Array, sides: Array, people: Array) -> Array:
    """`kept` holds the hashes of each side's people, the latest first. Nobody is 0."""
    first, broken = len(kept) - len(previous), np.zeros(len(previous), np.bool_)
    for event, last in enumerate(previous):
        row, person = first + event, people[event]
        for place in range(2 * MOST_PEOPLE if last >= 0 else 0):
            kept[row, place] = kept[last, place]
            broken[event] |= (
                person != 0 and sides[event, 1 - place // MOST_PEOPLE] and kept[row, place] == person
            )
        for side in range(2):
            if sides[event, side] and person != 0:
                moving = person
                for place in range(side * MOST_PEOPLE, (side + 1) * MOST_PEOPLE):
                    moving, kept[row, place] = kept[row, place], moving
                    if moving == person:
                        break
    return broken
