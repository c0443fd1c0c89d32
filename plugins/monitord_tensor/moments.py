"""The frequencies of pairs and triples of symbols. Only those that occur are held."""

from typing import NamedTuple

import numpy as np
from scipy.cluster.vq import vq
from scipy.sparse import csr_array

from monitord.model import Array

# Beyond so many distinct triples, or with few repeats of each, symbols are pooled.
_MOST_TRIPLES, _LEAST_REPEATS = 8_000, 5
_MOST_POOLS, _AXES = 24, 12


class Frequencies(NamedTuple):
    cells: Array
    """[cell, place] uint32: the symbols of each pair or triple that occurs."""
    shares: Array
    """[cell] They sum to 1."""
    windows: int
    """How many were counted."""

    @classmethod
    def of(cls, symbols: Array, bounds: Array, length: int, lag: int) -> "Frequencies":
        """Of `length` symbols, each `lag` after the last, within one case."""
        room = np.repeat(bounds[1:], np.diff(bounds)) - np.arange(len(symbols))
        first, shape = np.flatnonzero(room > lag * (length - 1)), (int(symbols.max()) + 1,) * length
        codes = np.ravel_multi_index([symbols[first + lag * place] for place in range(length)], shape)
        found, counts = np.unique(codes, return_counts=True)
        cells = np.column_stack(np.unravel_index(found, shape)).astype(np.uint32)
        return cls(cells, counts / max(len(first), 1), len(first))

    def perturbed(self, rng: np.random.Generator) -> "Frequencies":
        """Each share times a uniform factor that varies as much as sampling makes its count vary."""
        reach = np.sqrt(3 / (self.shares * self.windows)).clip(max=1)
        return self._replace(shares=self.shares * (1 + reach * rng.uniform(-1, 1, len(reach))))

    @property
    def noise(self) -> float:
        """Half the squared distance to the true probabilities that sampling alone would cause."""
        return float(1 - self.shares @ self.shares) / (2 * max(self.windows, 1))

    @property
    def cell_noise(self) -> float:
        """The part of `noise` in a typical cell, which is about what one free parameter can absorb."""
        return float(self.shares @ self.shares) / (2 * max(self.windows, 1))


class Moments(NamedTuple):
    triples: Frequencies
    pairs: Frequencies
    symbols: int

    @classmethod
    def of(cls, symbols: Array, bounds: Array, lag: int = 1) -> "Moments":
        """From `symbols[event]`, where case c is `symbols[bounds[c]:bounds[c + 1]]`."""
        triples, pairs = (Frequencies.of(symbols, bounds, length, lag) for length in (3, 2))
        return cls(triples, pairs, int(symbols.max()) + 1)

    def perturbed(self, rng: np.random.Generator) -> "Moments":
        return Moments(self.triples.perturbed(rng), self.pairs.perturbed(rng), self.symbols)

    @property
    def noise(self) -> float:
        """The objective that the true model is expected to have."""
        return self.triples.noise + self.pairs.noise

    def chance_gain(self, size: int) -> float:
        """How much the objective falls when a `size`th state has only noise to fit."""
        return 3 * (self.symbols - 1) * self.triples.cell_noise + (2 * size - 1) * self.pairs.cell_noise


def pools(moments: Moments, rng: np.random.Generator) -> Array:
    """[symbol] Its pool. In a large alphabet, symbols with like neighbours share one.

    The pooled symbols come from the same hidden chain, and their counts are fewer and less noisy.
    """
    triples, pairs, symbols = moments
    most = int(np.clip(np.cbrt(triples.windows), _MOST_POOLS / 3, _MOST_POOLS))
    if symbols <= most or len(triples.cells) <= min(_MOST_TRIPLES, triples.windows / _LEAST_REPEATS):
        return np.arange(symbols)
    joint = csr_array((pairs.shares, pairs.cells.T), shape=(symbols, symbols))
    share = (joint.sum(axis=0) + joint.sum(axis=1)) / 2 + 1e-12
    root = np.sqrt(share)[:, None]
    scaled = (joint / root / root.T).tocsr()
    axes = rng.normal(size=(symbols, _AXES))
    for _ in range(12):  # subspace iteration towards the leading singular vectors
        axes = np.linalg.qr(axes)[0]
        axes = scaled @ (scaled.T @ axes) + scaled.T @ (scaled @ axes)
    return _k_means(axes / root, share, most, rng)


def _k_means(places: Array, weights: Array, most: int, rng: np.random.Generator) -> Array:
    """[point] Its cluster, from `places[point, axis]`, seeded as k-means++ is."""
    centres, distance = places[:0], np.ones(len(places))
    for _ in range(most):
        chances = weights * distance**2 + 1e-300
        centres = np.vstack([centres, places[rng.choice(len(places), p=chances / chances.sum())]])
        cluster, distance = vq(places, centres)
    for _ in range(10):
        members = (np.unique(cluster)[:, None] == cluster) * weights
        cluster = vq(places, members @ places / members.sum(axis=1, keepdims=True))[0]
    return np.unique(cluster, return_inverse=True)[1]
