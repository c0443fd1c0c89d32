"""A neural network with one hidden layer, for the median time left of cases that wear out."""

from typing import NamedTuple, Self

import numpy as np
from pydantic import model_validator

from monitord.kernels.compiled import kernel
from monitord.parameters import Array, Floats, Part, require_shape
from monitord.predictors.features.feature import Feature


class Network(Part):
    """`offset + output @ tanh(bias + (values - centre) @ weights)`. A missing value counts as its centre."""

    features: tuple[Feature, ...]
    centre: Floats
    """[feature]"""
    weights: Floats
    """[feature, unit]"""
    bias: Floats
    """[unit]"""
    output: Floats
    """[unit]"""
    offset: float

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        require_shape("a network's centre", self.centre, len(self.features))
        require_shape("a network's weights", self.weights, len(self.features), self.bias.size)
        require_shape("a network's bias", self.bias, self.output.size)
        require_shape("a network's output", self.output, self.bias.size)
        return self


class Layers(NamedTuple):
    """A `Network` in the form that the kernel reads."""

    rows: Array
    centre: Array
    weights: Array
    bias: Array
    output: Array
    offset: float

    @classmethod
    def of(cls, network: Network, features: list[Feature]) -> "Layers":
        """`features` names the rows of the values that it will be given."""
        rows = np.array([features.index(each) for each in network.features], np.int64)
        return cls(rows, network.centre, network.weights, network.bias, network.output, network.offset)


@kernel
def forward(layers: Layers, values: Array) -> Array:
    """[event] From `values` [feature, event]."""
    found, hidden = np.empty(values.shape[1], np.float32), np.empty(len(layers.bias))
    for event in range(len(found)):
        hidden[:] = layers.bias
        for feature, row in enumerate(layers.rows):
            value = values[row, event] - layers.centre[feature]
            if not np.isnan(value):
                for unit in range(len(hidden)):
                    hidden[unit] += value * layers.weights[feature, unit]
        total = layers.offset
        for unit in range(len(hidden)):
            total += layers.output[unit] * np.tanh(hidden[unit])
        found[event] = total
    return found
