"""All that a trainer knows about emissions. It sees observations only as rows of a table."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from monitord.model import Array, Categorical, Emission
from monitord.training.prior import RARE, log_prior


class Emitter(Protocol):
    """`mass[row, state]` is always how often a state is expected to have shown a row's observation."""

    @property
    def rows(self) -> int: ...

    def table(self, mass: Array, smoothing: float = 0.0) -> Array:
        """[row, state] Likelihoods under the best parameters. With any `smoothing`, none is zero."""

    def log_prior(self, mass: Array) -> float: ...

    def emissions(self, mass: Array, smoothing: float) -> tuple[Emission, ...]:
        """The parameters behind `table`, as a model holds them."""

    def typical(self, mass: Array) -> list[str]:
        """Words for what was shown `mass[row]` times, the most telling first."""


@dataclass(frozen=True)
class Activities:
    """A row is an activity."""

    names: tuple[str, ...]

    @property
    def rows(self) -> int:
        return len(self.names)

    def table(self, mass: Array, smoothing: float = 0.0) -> Array:
        # Pruning spares an activity's likeliest state, so that no case becomes impossible.
        kept = mass * (mass >= np.minimum(RARE, mass.max(axis=1, keepdims=True)))
        totals = kept.sum(axis=0)
        spread = np.where(totals > 0, smoothing, 1.0)
        return np.asarray(kept * ((1 - spread) / np.maximum(totals, 1e-200)) + spread / self.rows)

    def log_prior(self, mass: Array) -> float:
        return log_prior(mass[mass.any(axis=1)].T)

    def emissions(self, mass: Array, smoothing: float) -> tuple[Emission, ...]:
        return (Categorical(symbols=self.names, probabilities=self.table(mass, smoothing).T),)

    def typical(self, mass: Array) -> list[str]:
        # Steps that always come together tie but for noise, which must not decide between them.
        order = np.argsort(-np.round(5 * mass / (mass.max() or 1)), kind="stable")
        return [self.names[row] for row in order if mass[row] >= mass.max() / 3]
