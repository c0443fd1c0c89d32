"""What a model knows of outcomes."""

from __future__ import annotations

from typing import TYPE_CHECKING, cast

from pydantic import Field

from monitord.errors import InputError
from monitord.parameters import Floats, Part, require, require_shape
from monitord.predictors.base.rules import Rules
from monitord.predictors.boosting.forest import Forest
from monitord.predictors.outcome.labels import OTHER

if TYPE_CHECKING:
    from monitord.model import Model

NAME = "outcome"


class Outcomes(Part):
    activities: tuple[str, ...] = Field(min_length=1)
    """As the user named them."""
    base: Floats
    """[outcome] Log chances for a case that goes on. The last is that of `other`."""
    forest: Forest | None = None
    """Adds to `base`, from the case and the moment."""
    waits: Floats
    """Seconds of silence, increasing, at which the risk of an unwanted outcome is looked at."""

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.activities, OTHER)

    def check(self) -> None:
        require_shape("the outcomes' base", self.base, len(self.names))
        require_shape("the outcomes' waits", self.waits, self.waits.size)
        require(bool((self.waits > 0).all()), "the outcomes' waits must be above 0")
        require(not self.forest or self.forest.outputs == len(self.names), "a forest has the wrong outputs")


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
