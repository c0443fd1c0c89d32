"""Cutting, thinning and deduplicating traces, so that the search sees few events."""

import numpy as np

from monitord.inference.smoothing import Counts, Traces
from monitord.model import Array

# A sample takes whole traces, so longer ones are cut first.
_LONGEST = 500


def case_of(traces: Traces) -> Array:
    """[event]"""
    return np.repeat(np.arange(len(traces.ended)), np.diff(traces.bounds))


def event_weights(traces: Traces) -> Array:
    """[event]"""
    return np.repeat(traces.weights, np.diff(traces.bounds))


def event_count(traces: Traces) -> float:
    return float(event_weights(traces).sum())


def positions(bounds: Array) -> Array:
    """[event] How far through its stretch it lies, between 0 and 1."""
    lengths = np.diff(bounds)
    return np.asarray((_offsets(bounds) + 0.5) / np.repeat(lengths, lengths))


def visit_bounds(traces: Traces, path: Array) -> Array:
    """[visit + 1] A visit is a run of events of one case in one state of `path[event]`."""
    return np.union1d(traces.bounds, np.flatnonzero(np.diff(path)) + 1)


def visits(traces: Traces, path: Array, state: int) -> Traces:
    """Each visit to `state` as a trace of its own."""
    cut = _cut(traces, visit_bounds(traces, path), ends=True)
    return distinct(_select(cut, np.flatnonzero(path[cut.bounds[:-1]] == state)))


def path_counts(traces: Traces, path: Array, rows: int) -> Counts:
    """The counts if the states `path[event]` were observed."""
    size, weights, last = path.max() + 1, event_weights(traces), traces.bounds[1:] - 1
    mass = np.bincount(traces.rows * size + path, weights, rows * size).reshape(rows, size)
    weights[last] = 0
    transition = np.bincount(path * size + np.roll(path, -1), weights, size * size).reshape(size, size)
    start = np.bincount(path[traces.bounds[:-1]], traces.weights, size)
    return Counts(0.0, start, transition, np.bincount(path[last], traces.weights * traces.ended, size), mass)


def distinct(traces: Traces) -> Traces:
    """Equal traces as one, with their weights added."""
    seen: dict[tuple[bytes, bool], int] = {}
    spans = zip(traces.bounds[:-1].tolist(), traces.bounds[1:].tolist(), traces.ended.tolist(), strict=True)
    twin = [
        seen.setdefault((traces.rows[first:stop].tobytes(), ended), case)
        for case, (first, stop, ended) in enumerate(spans)
    ]
    kept = np.array(list(seen.values()), dtype=np.int64)
    weights = np.bincount(np.array(twin, dtype=np.int64), traces.weights)
    return _select(traces, kept)._replace(weights=weights[kept])


def sample(traces: Traces, events: int, rng: np.random.Generator) -> Traces:
    """A uniform sample of the cases behind `traces`, as large as fits in about `events` distinct events."""
    if len(traces.rows) <= events:
        return traces
    pieces = np.append(np.flatnonzero(_offsets(traces.bounds) % _LONGEST == 0), len(traces.rows))
    cut = _cut(traces, pieces, ends=False)
    # Give every case a uniform ticket, and admit tickets from the lowest up until the room is used.
    lowest = rng.beta(1, cut.weights)
    order = np.argsort(lowest)
    admitted = order[: np.searchsorted(np.cumsum(np.diff(cut.bounds)[order]), events) + 1]
    chance = (lowest[admitted[-1]] - lowest[admitted]) / (1 - lowest[admitted])
    others = rng.binomial(cut.weights[admitted].astype(np.int64) - 1, chance)
    return _select(cut, admitted)._replace(weights=1.0 + others)


def _offsets(bounds: Array) -> Array:
    """[event] Its number within its stretch."""
    return np.asarray(np.arange(bounds[-1]) - np.repeat(bounds[:-1], np.diff(bounds)))


def _cut(traces: Traces, bounds: Array, *, ends: bool) -> Traces:
    """The same events within finer `bounds`. `ends` says whether a new cut counts as an ending."""
    case = case_of(traces)[bounds[:-1]]
    is_last = bounds[1:] == traces.bounds[case + 1]
    return Traces(traces.rows, bounds, traces.weights[case], np.where(is_last, traces.ended[case], ends))


def _select(traces: Traces, cases: Array) -> Traces:
    lengths = np.diff(traces.bounds)[cases]
    bounds = np.append(0, np.cumsum(lengths))
    events = np.repeat(traces.bounds[cases], lengths) + _offsets(bounds)
    return Traces(traces.rows[events], bounds, traces.weights[cases], traces.ended[cases])
