"""Simulated cases to train on, seen as a user's will be: a few times each, and seldom from start to end."""

import numpy as np
import polars as pl

from monitord.events.batch import Batch, measured
from monitord.model import Array
from monitord.simulation.ensemble import run_ensemble, sightings
from monitord.simulation.looks import Looks
from monitord.simulation.process import Process

_RUNS = 4000
_MOST_LOOKS = 20
_MOST_REGULAR_LOOKS = 60
_SEEN_AT_START = 0.1
"""At least this share of cases, whatever the process expects."""


def rehearse(process: Process, seed: int, every: float | None = None) -> Batch:
    """A case for each run, one after another, with the true `state`, `elapsed` and `remaining`."""
    ensemble, random = run_ensemble(process, _RUNS, seed), np.random.default_rng([seed, 2])
    when = _looks(ensemble.lengths, random, every, min(process.midway, 1 - _SEEN_AT_START))
    # Times count from 0, which tells training that their hour and weekday mean nothing.
    log, columns = sightings(process, ensemble, when, np.zeros(_RUNS), random), process.columns
    return log.select(
        "case",
        "time",
        *(
            pl.col(name).cast(pl.Float64 if name in columns.numeric else pl.String).alias(measured(name))
            for name in columns.sensors
        ),
        "state",
        "elapsed",
        "remaining",
    )


def _looks(lengths: Array, random: np.random.Generator, every: float | None, midway: float) -> Looks:
    """The observer does not know how long a run will last, or the read-out would learn that from the gaps."""
    runs = len(lengths)
    if every:
        gaps = np.full((runs, _MOST_REGULAR_LOOKS), every)
    else:
        usual = lengths.mean() / _MOST_LOOKS ** random.uniform(0.2, 1.2, (runs, 1))
        gaps = usual * random.exponential(size=(runs, _MOST_LOOKS))
    # Half of the observers are there before the run begins, and half come upon it.
    first = np.where(random.random(runs) < 0.5, gaps[:, 0], random.permutation(lengths)) * random.random(runs)
    first = np.where(first < lengths, first, lengths * random.random(runs))
    gaps[:, 0] = first * (random.random(runs) < midway)
    elapsed = gaps.cumsum(axis=1)
    run, number = np.nonzero(elapsed < lengths[:, None])
    return Looks(run, elapsed[run, number])
