"""The usual cases with which one case is compared."""

from __future__ import annotations

from typing import TYPE_CHECKING, cast

import numpy as np

from monitord.parameters import Array, Floats, Integers, Part, require_distributions, require_shape
from monitord.predictors.features.feature import Feature

if TYPE_CHECKING:
    from monitord.model import Model

NAME = "explanation"
MISSING = -1e38
"""Stands for NaN, which a model file cannot hold. Trees take both to be below every threshold."""


class Sample(Part):
    """Moments of training cases that were under way, as many from each intention."""

    values: Floats
    """[feature, moment]"""
    intention: Integers
    """[moment]"""
    weights: Floats
    """[moment] Its share of all moments."""

    def check(self, features: int) -> None:
        require_shape("the usual cases", self.values, features, self.weights.size)
        require_shape("the usual cases' intentions", self.intention, self.weights.size)
        require_distributions("the usual cases' weights", self.weights)


class Usual(Part):
    features: tuple[Feature, ...]
    samples: dict[str, Sample]
    """By the name of the predictor that is explained."""

    def values(self, predictor: str, features: list[Feature]) -> Array:
        """[feature, moment] In the order of `features`."""
        return np.ascontiguousarray(
            self.samples[predictor].values[list(map(self.features.index, features))], np.float32
        )


def usual_of(model: Model) -> Usual | None:
    return cast(Usual | None, model.predictors.get(NAME))
