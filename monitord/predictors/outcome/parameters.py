"""What a model knows of outcomes."""

from __future__ import annotations

from typing import TYPE_CHECKING, cast

import numpy as np
from pydantic import Field

from monitord.errors import InputError
from monitord.parameters import Array, Floats, Part, require, require_distributions, require_shape
from monitord.predictors.base.rules import Rules
from monitord.predictors.boosting.forest import Forest
from monitord.predictors.outcome.labels import OTHER

if TYPE_CHECKING:
    from monitord.model import Model

NAME = "outcome"


class Outcomes(Part):
    activities: tuple[str, ...] = Field(min_length=1)
    """As the user named them."""
    shares: Floats
    """[outcome] Among the cases that go on. The last is that of `other`."""
    forest: Forest | None = None
    """Adds to the `starting_scores`, from the case and the moment."""
    waits: Floats
    """Seconds of silence, increasing, at which the risk of an unwanted outcome is looked at."""

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.activities, OTHER)

    def check(self) -> None:
        require_shape("the outcomes' shares", self.shares, len(self.names))
        require_distributions("the outcomes' shares", self.shares)
        require_shape("the outcomes' waits", self.waits, self.waits.size)
        require(bool((self.waits > 0).all()), "the outcomes' waits must be above 0")
        require(not self.forest or self.forest.outputs == len(self.names), "a forest has the wrong outputs")


def starting_scores(shares: Array, finished: Array) -> Array:
    """[outcome, row] Log chances, from nothing but the chance of having `finished` [row], which leaves `other`."""
    chances = shares[:, None] * (1 - finished)
    chances[-1] += finished
    return np.asarray(np.log(chances.clip(min=1e-30)))


def outcomes_of(model: Model) -> Outcomes | None:
    return cast(Outcomes | None, model.predictors.get(NAME))


def outcome_names(model: Model) -> tuple[str, ...]:
    """With `other` last, or none at all."""
    return outcomes.names if (outcomes := outcomes_of(model)) else ()


def check_unwanted(model: Model, rules: Rules) -> None:
    """An alert that can never fire must not pass for one that has no cause to."""
    names = outcome_names(model)
    for name in rules.unwanted_outcomes:
        if name not in names:
            known = f"only {', '.join(names)}" if names else "nor any other"
            raise InputError(f"{model.id} has no outcome {name!r}, {known}; train it with --outcome")
