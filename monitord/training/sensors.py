"""Sensor readings as rows of a table: binary, categorical and numeric together, any of them missing."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
import scipy

from monitord.model import Array, Binary, Categorical, Emission, Gaussian
from monitord.training.prior import RARE, log_prior

# More distinct samples than this share rows with their neighbours, which bounds the cost of the search.
_MOST_ROWS = 512
_CLUSTERED = 20_000
# The least spread of a state, in standard deviations of its sensor and in steps of the sensor's resolution.
_LEAST_SPREAD, _LEAST_STEPS = 0.05, 0.3
# In nats. Likelihoods stay in the range of floats, and a state far behind a row's best is not visited.
_EXTREME, _HOPELESS = 200.0, 14.0


@dataclass(frozen=True)
class Symbolic:
    """A sensor whose statistics are one indicator for each symbol."""

    name: str
    symbols: tuple[str, ...] | None
    """None: it reads 0 or 1."""

    def statistics(self, readings: Array) -> Array:
        return np.asarray(readings[:, None] == np.arange(len(self.symbols or "01")), np.float32)

    def _chances(self, sums: Array, smoothing: float) -> Array:
        sums = sums + 1e-9
        sums /= sums.sum(axis=0)
        return sums * (1 - smoothing) + smoothing / len(sums) if smoothing else sums

    def coefficients(self, sums: Array, smoothing: float) -> Array:
        """[statistic, state] What each statistic adds to the log-likelihood, given `sums[statistic, state]`."""
        return np.asarray(np.log(self._chances(sums, smoothing)))

    def log_prior(self, sums: Array) -> float:
        return log_prior(sums.T)

    def emission(self, sums: Array, smoothing: float) -> Emission:
        chances = self._chances(sums, smoothing)
        if self.symbols is None:
            return Binary(sensor=self.name, on=chances[1])
        return Categorical(sensor=self.name, symbols=self.symbols, probabilities=chances.T)

    def describe(self, mean: Array, overall: Array) -> tuple[float, str]:
        """How telling the `mean` statistics of a state are beside the `overall` ones, and in what word."""
        telling = mean * (1 - overall / 2)
        if self.symbols is None:
            return telling[1], self.name
        return telling.max() * (len(mean) > 1), f"{self.name} {self.symbols[telling.argmax()]}"


@dataclass(frozen=True)
class Numeric:
    """A sensor whose statistics are 1, z and z², for the standardised reading z. Methods as for `Symbolic`."""

    name: str
    centre: float
    scale: float
    least_spread: float
    """In units of `scale`."""

    @classmethod
    def of(cls, name: str, values: Array) -> Self:
        """From its readings, none of them missing."""
        levels = np.unique(values)
        if len(levels) < 2:
            return cls(name, float(levels.sum()), max(1.0, abs(float(levels.sum()))), 1e-3)
        # A glitch must not set the scale.
        low, high = np.quantile(values, [0.005, 0.995])
        usual = values.clip(low, high) if low < high else values
        least = max(_LEAST_SPREAD, _LEAST_STEPS * np.median(np.diff(levels)) / usual.std())
        return cls(name, usual.mean(), usual.std(), least)

    def statistics(self, readings: Array) -> Array:
        z = ((readings - self.centre) / self.scale).clip(-30, 30)
        return np.asarray(np.nan_to_num(np.column_stack([~np.isnan(z), z, z * z])))

    def _moments(self, sums: Array) -> tuple[Array, Array]:
        # A trace of the overall distribution serves a state that never saw this sensor.
        count = sums[0] + 1e-6
        mean = sums[1] / count
        return mean, np.maximum((sums[2] + 1e-6) / count - mean**2, self.least_spread**2)

    def coefficients(self, sums: Array, smoothing: float) -> Array:
        mean, variance = self._moments(sums)
        return np.array([-(mean**2 / variance + np.log(variance)) / 2, mean / variance, -0.5 / variance])

    def log_prior(self, sums: Array) -> float:
        """Schwarz's approximation, for two parameters a state."""
        return -float(np.log1p(sums[0]).sum())

    def emission(self, sums: Array, smoothing: float) -> Emission:
        mean, variance = self._moments(sums)
        return Gaussian(
            sensor=self.name, mean=self.centre + self.scale * mean, spread=self.scale * np.sqrt(variance)
        )

    def describe(self, mean: Array, overall: Array) -> tuple[float, str]:
        return abs(mean[1]), f"{'high' if mean[1] > 0 else 'low'} {self.name}"


Sensor = Symbolic | Numeric


def sensor_of(name: str, column: pl.Series) -> tuple[Sensor, Array]:
    """The kind of sensor that suits a column, and its readings [event]: NaN, a number or a symbol's index."""
    if not column.dtype.is_numeric():
        symbols = tuple(column.cast(pl.String).drop_nulls().unique().sort()) or ("",)
        codes = column.cast(pl.String).cast(pl.Enum(symbols)).to_physical()
        return Symbolic(name, symbols), codes.cast(pl.Float64).to_numpy()
    readings = column.cast(pl.Float64).to_numpy().clip(-1e30, 1e30)
    values = readings[~np.isnan(readings)]
    is_binary = len(values) and np.isin(values, (0, 1)).all()
    return Symbolic(name, None) if is_binary else Numeric.of(name, values), readings


@dataclass(frozen=True)
class Readings:
    """An `Emitter` whose row is a sample, or a cluster of close samples."""

    sensors: tuple[Sensor, ...]
    statistics: Array
    """[row, statistic] The mean over the row's samples, sensor after sensor."""
    spans: tuple[slice, ...]
    """[sensor] Its statistics."""

    @classmethod
    def of(cls, sensors: tuple[Sensor, ...], readings: Array, rng: np.random.Generator) -> tuple[Self, Array]:
        """From `readings[event, sensor]`. Also returns the row of each event."""
        blocks = [sensor.statistics(column) for sensor, column in zip(sensors, readings.T, strict=True)]
        frame = pl.DataFrame(readings, orient="row")
        rows = frame.select(pl.struct(pl.all()).rank("dense")).to_series().to_numpy() - 1
        if rows.max() >= _MOST_ROWS:
            pairs = zip(sensors, blocks, strict=True)
            places = [block[:, :2] if isinstance(sensor, Numeric) else block for sensor, block in pairs]
            rows = _clusters(np.hstack(places), rng)
        rows = rows.astype(np.int64)
        stops = np.cumsum([block.shape[1] for block in blocks]).tolist()
        spans = tuple(map(slice, [0, *stops], stops))
        return cls(sensors, np.hstack([_means(block, rows) for block in blocks]), spans), rows

    @property
    def rows(self) -> int:
        return len(self.statistics)

    def table(self, mass: Array, smoothing: float = 0.0) -> Array:
        fit = (self._log_table(mass, smoothing) - self._baseline).clip(-_EXTREME, _EXTREME)
        if smoothing:
            return np.asarray(np.exp(fit))
        return np.asarray(np.exp(fit) * (fit > fit.max(axis=1, keepdims=True) - _HOPELESS))

    def log_prior(self, mass: Array) -> float:
        return sum(sensor.log_prior(sums) for sensor, sums in self._sums(mass))

    def emissions(self, mass: Array, smoothing: float) -> tuple[Emission, ...]:
        return tuple(sensor.emission(sums, smoothing) for sensor, sums in self._sums(mass))

    def typical(self, mass: Array) -> list[str]:
        mean, overall = mass @ self.statistics / max(mass.sum(), RARE), self.statistics.mean(axis=0)
        pairs = zip(self.sensors, self.spans, strict=True)
        words = sorted((sensor.describe(mean[span], overall[span]) for sensor, span in pairs), reverse=True)
        return [word for telling, word in words if telling > max(0.1, words[0][0] / 3)] or ["baseline"]

    def _sums(self, mass: Array) -> list[tuple[Sensor, Array]]:
        sums = self.statistics.T @ mass  # [statistic, state]
        return [(sensor, sums[span]) for sensor, span in zip(self.sensors, self.spans, strict=True)]

    def _log_table(self, mass: Array, smoothing: float) -> Array:
        coefficients = [sensor.coefficients(sums, smoothing) for sensor, sums in self._sums(mass)]
        return np.asarray(self.statistics @ np.concatenate(coefficients))

    @cached_property
    def _baseline(self) -> Array:
        """[row, 1] Likelihoods are relative to one fixed state's, so that they compare between models."""
        return self._log_table(np.ones((self.rows, 1)), 0.0)


def _clusters(places: Array, rng: np.random.Generator) -> Array:
    """[event] By a few rounds of k-means on a sample of `places[event, axis]`."""
    few = places[rng.permutation(len(places))[:_CLUSTERED]]
    centres = rng.permutation(np.unique(few, axis=0))[:_MOST_ROWS]
    for _ in range(3):
        centres = _means(few, np.unique(scipy.cluster.vq.vq(few, centres)[0], return_inverse=True)[1])
    return np.unique(scipy.cluster.vq.vq(places, centres)[0], return_inverse=True)[1]


def _means(values: Array, rows: Array) -> Array:
    """[row, column] The mean of `values[event, column]` over the events of each row."""
    return np.asarray(
        scipy.sparse.csr_array((1 / np.bincount(rows)[rows], (rows, np.arange(len(rows))))) @ values
    )
