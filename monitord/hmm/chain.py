"""The flat hidden Markov model that every trainer yields and the engine filters."""

from functools import cached_property
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from monitord.hmm.emissions import Categorical, Emission
from monitord.parameters import Array, Floats, Part, require, require_distributions, require_shape

Path = tuple[str, ...]
PATH_SEPARATOR = "/"


class Hmm(Part):
    """A chain over the leaves of a hierarchy of intentions. `Trainer` has an example."""

    paths: tuple[Path, ...] = Field(min_length=1)
    """For each state, the names from its intention down to its leaf.

    States with equal paths are duration phases of one leaf.
    """
    clock: Literal["events", "changes", "time"] = "events"
    """What moves the chain: each event, each change in the sensors' readings, or time itself."""
    start: Floats
    """[state] Where a case begins."""
    transition: Floats
    """[from, to] Probabilities for one step. Under the "time" clock, rates per second, with a zero diagonal."""
    end: Floats
    """[state] The chance that the case ends instead of taking a step, or the rate at which it ends."""
    emissions: tuple[Emission, ...] = Field(min_length=1)
    """One for the activity, or one for each sensor."""
    midway: float = Field(default=0.0, ge=0, le=1)
    """The chance that a case's first sample is taken after it began. Sensor models only."""
    jump_rate: float = Field(default=0.0, ge=0)
    """Per second, under the "time" clock: how often a case goes where no transition leads.

    Only the filter allows for it, so that readings can overrule a description that is wrong.
    """

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        states = self.size
        require(all(self.paths), "a state has no name")
        require_shape("start", self.start, states)
        require_shape("transition", self.transition, states, states)
        require_shape("end", self.end, states)
        require_distributions("start", self.start)
        onward = np.column_stack([self.transition, self.end])
        if self.clock == "time":
            require(bool((onward >= 0).all()), "a rate is negative")
            require(not self.transition.diagonal().any(), "a state has a rate into itself")
        else:
            require_distributions("a state's transitions, with its end,", onward)
        for emission in self.emissions:
            emission.check(states)
        if any(emission.sensor is None for emission in self.emissions):
            require(len(self.emissions) == 1, "a model emits activities or sensor readings, not both")
            require(self.clock != "changes", "only sensors can repeat a reading")
        return self

    @property
    def size(self) -> int:
        return len(self.paths)

    @property
    def depth(self) -> int:
        return max(map(len, self.paths))

    @property
    def activities(self) -> Categorical | None:
        """The emission of an activity model; None for a sensor model.

        Under the time clock the activity column is a sensor like any other: it observes the case, and does not move it.
        """
        first = self.emissions[0]
        return (
            first
            if isinstance(first, Categorical) and first.sensor is None and self.clock == "events"
            else None
        )

    @cached_property
    def intentions(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(path[0] for path in self.paths))

    @cached_property
    def leaves(self) -> tuple[Path, ...]:
        return tuple(dict.fromkeys(self.paths))

    @cached_property
    def intention_of(self) -> Array:
        """[state] Index into `intentions`."""
        return np.array([self.intentions.index(path[0]) for path in self.paths])

    @cached_property
    def leaf_of(self) -> Array:
        """[state] Index into `leaves`."""
        return np.array([self.leaves.index(path) for path in self.paths])

    @cached_property
    def generator(self) -> Array:
        """[from, to] Q under the "time" clock, T − I otherwise. Rows sum to minus `end`."""
        leaving = self.transition.sum(axis=1) + self.end
        return np.asarray(self.transition - np.diag(leaving))

    @cached_property
    def occupancy(self) -> Array:
        """[state] Where a case is when looked at some time in its life."""
        # A slight extra chance of ending keeps the system solvable for a chain that never ends.
        slight = 1e-9 * (np.abs(self.generator).max() or 1.0)
        visits = np.linalg.solve(slight * np.eye(self.size) - self.generator.T, self.start).clip(min=0)
        return np.asarray(visits / visits.sum())

    @cached_property
    def past_opening(self) -> Array:
        """[state] The part of `occupancy` by which the state's leaf is commoner in a case's life than at its start."""
        opening, later = (np.bincount(self.leaf_of, each) for each in (self.start, self.occupancy))
        return np.asarray(self.occupancy * (1 - opening / later.clip(min=1e-300)).clip(min=0)[self.leaf_of])
