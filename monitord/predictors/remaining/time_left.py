"""The distribution of the time left. Quantiles, deadlines' risks and forecasts all read it, and so agree."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from monitord.parameters import Array
from monitord.predictors.base import log_logistic


@dataclass(frozen=True)
class TimeLeft(ABC):
    """Of some cases, each at one moment."""

    finished: Array
    """[row] The chance that the case has already had its last event. All else holds if it has not."""

    @property
    @abstractmethod
    def quantiles(self) -> Array:
        """[row, level] Seconds."""

    @abstractmethod
    def outlasting(self, seconds: Array) -> Array:
        """[row] The chance that more than `seconds` [row] are left."""

    def as_stored(self, records: Array) -> Self:
        """In line with the rows of its events, once an ending or a late event has changed those."""
        return replace(self, finished=records["finished"].astype(np.float64))


@dataclass(frozen=True)
class LogLogistic(TimeLeft):
    """For a model that learned three quantiles alone."""

    through: Array

    @property
    def quantiles(self) -> Array:
        return self.through

    def outlasting(self, seconds: Array) -> Array:
        return log_logistic.outlasting(self.through, seconds)

    def as_stored(self, records: Array) -> Self:
        return replace(super().as_stored(records), through=records["remaining"].astype(np.float64))
