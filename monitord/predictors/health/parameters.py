"""What normal running looks like: in each mode, the sensors' levels and how they move together."""

from collections.abc import Iterable

import numpy as np
from pydantic import Field

from monitord.parameters import Array, Floats, Integers, Part, require, require_shape

READING, JUMP, SHIFT = range(3)
CHARTS = 3
"""Control charts, of the residuals themselves, of what is new in them, and of their moving averages."""
NEVER = 1e30
"""A limit that is not reached."""


class Modes(Part):
    """A mode is a set of the chain's states that the readings cannot keep apart."""

    of_state: Integers
    mean: Floats
    """[mode, sensor]"""
    spread: Floats
    """[mode, sensor] Residuals are counted in these."""
    precision: Floats
    """[mode, chart, sensor, sensor] The inverse of the covariance."""
    usual_stay: Floats
    longest_stay: Floats
    """[mode] Seconds."""
    longest_run: Floats
    """[mode, sensor] Of equal readings."""


class Sensors(Part):
    """[sensor] The numeric ones. Seconds are events in a log without times."""

    names: tuple[str, ...] = Field(min_length=1)
    low: Floats
    high: Floats
    """The extremes in training."""
    counts_up: Floats
    """1 for one that only ever rose, such as a meter."""
    pace: Floats
    """The usual seconds between its readings."""
    response: Floats
    """The share of the way to its mode's mean that it goes in that time."""
    lingering: Floats
    """The correlation of one residual with the next."""
    wandering: Floats
    """The share of each residual by which its normal level follows. 0 for a steady sensor."""
    reach: Floats
    """How far that level may go from the modes' means."""
    longest_gap: Floats
    """Seconds without a reading, while other sensors give some."""


class Overall(Part):
    """Of all samples, whatever their mode. `evaluate` makes a plain T² chart of it, to compare with."""

    count: int
    mean: Floats
    precision: Floats


class Normal(Part):
    timed: bool
    sensors: Sensors
    modes: Modes
    overall: Overall
    limits: Floats
    """[chart]"""
    calm: float = Field(default=1.0, gt=0, le=1)
    """The share of the limits below which normal running nearly always stays."""
    pause: float = Field(gt=0)
    """Seconds without any reading, from which the machine was not running as far as its sensors can tell."""
    settles: bool = False
    """Whether each machine has levels of its own, which a new one takes from its first readings."""
    machines: dict[str, Floats] = {}  # noqa: RUF012 - pydantic copies defaults
    """[sensor] By case, how far those levels lie from the modes' means."""

    def levels_of(self, cases: Iterable[str]) -> Array:
        """[case, sensor] Those that a case starts from, or NaN where it must find them."""
        unknown = np.full(len(self.sensors.names), np.nan if self.settles else 0)
        return np.where(
            self.sensors.wandering > 0, np.nan, [self.machines.get(case, unknown) for case in cases]
        )

    def check(self, states: int) -> None:
        modes, count, size = self.modes, self.modes.longest_stay.size, len(self.sensors.names)
        for name, values in [*dict(self.sensors).items(), *self.machines.items()][1:]:
            require_shape(f"the sensors' {name}", values, size)
        require_shape("the modes of the states", modes.of_state, states)
        require_shape("the modes' stays", np.array([modes.usual_stay, modes.longest_stay]), 2, count)
        require_shape("the overall mean", self.overall.mean, size)
        require_shape("the overall precision", self.overall.precision, size, size)
        for name in "mean", "spread", "longest_run":
            require_shape(f"the modes' {name}", getattr(modes, name), count, size)
        require_shape("the modes' precisions", modes.precision, count, CHARTS, size, size)
        require_shape("the charts' limits", self.limits, CHARTS)
        require(bool(((modes.of_state >= 0) & (modes.of_state < count)).all()), "a state has no mode")
        positive = (
            modes.spread,
            modes.longest_run,
            self.limits,
            self.sensors.pace,
            modes.precision.diagonal(axis1=2, axis2=3),
        )
        require(all((each > 0).all() for each in positive), "a spread or a limit is not above 0")
