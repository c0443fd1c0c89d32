"""Many runs of a process, and what an observer sees of them."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import polars as pl

from monitord.events.batch import STREAM
from monitord.model import Array
from monitord.simulation import observing
from monitord.simulation.appearance import emissions
from monitord.simulation.observing import PerCase, Schedule
from monitord.simulation.process import Process
from monitord.simulation.routing import Routing
from monitord.simulation.run import Run, SuperActivity

_STRAYING = 1e-4
"""The share of real runs that are taken to leave their description."""


@dataclass(frozen=True)
class Ensemble:
    stretches: pl.DataFrame
    """In order: `run` from 0, `start` and `end` in seconds of that run, and the index of its `super_activity`."""
    super_activities: tuple[SuperActivity, ...]
    """Those that happened, in the order of the file."""

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(each.name for each in self.super_activities)

    @cached_property
    def lengths(self) -> Array:
        """[run] Seconds."""
        return observing.lengths_of(self.stretches)


def jump_rate(process: Process, seed: int) -> float:
    """`Hmm.jump_rate` for real runs of a process."""
    return float(_STRAYING / run_ensemble(process, 100, seed).lengths.mean())


def run_ensemble(process: Process, runs: int, seed: int) -> Ensemble:
    random = np.random.default_rng([seed, 0])
    # One draw from each of `runs` equal slices of a distribution gives its mean far sooner than free draws do.
    work = np.column_stack(
        [
            activity.quantiles((random.permutation(runs) + random.random(runs)) / runs).clip(min=1e-6)
            for activity in process.activities.values()
        ]
    )
    rows, seen, routing = [], dict[SuperActivity, int](), Routing(process.activities)
    for run, seconds in enumerate(work.tolist()):
        changes: dict[float, SuperActivity] = {}
        while len(changes) < 2:  # a run that skips every activity is no run
            changes = Run(
                process, routing, dict(zip(process.activities, seconds, strict=True)), random
            ).play()
        for start, end in pairwise(changes):
            rows.append((run, start, end, seen.setdefault(changes[start], len(seen))))
    number = {name: number for number, name in enumerate(process.activities)}
    ordered = sorted(
        seen,
        key=lambda each: ([*map(number.get, each.activities), len(number)], -len(each.running), each.name),
    )
    schema = {"run": pl.Int64, "start": pl.Float64, "end": pl.Float64, "super_activity": pl.Int64}
    renumbered = pl.col("super_activity").replace_strict([seen[each] for each in ordered], range(len(seen)))
    return Ensemble(pl.DataFrame(rows, schema, orient="row").with_columns(renumbered), tuple(ordered))


def observe(
    process: Process,
    ensemble: Ensemble,
    seed: int,
    every: float | None = None,
    per_case: PerCase | None = None,
    joined: bool = False,
) -> pl.DataFrame:
    """A log in time order: `case`, `time`, the sensors, and the true `intention`, `state`, `elapsed`, `remaining`.

    `every` and `per_case` are those of `observing.schedule`. `joined` lays the runs end to end, as one case.
    """
    random, lengths = np.random.default_rng([seed, 1]), ensemble.lengths
    if joined and every and per_case is None:  # the beat goes on from one run into the next
        moments = observing.schedule(lengths.sum(keepdims=True), random, every, None).elapsed
        when = observing.end_to_end(lengths, moments)
    else:
        when = observing.schedule(lengths, random, every, per_case, process.midway)
    if joined:
        log = sightings(process, ensemble, when, observing.EPOCH + lengths.cumsum() - lengths, random)
        return log.with_columns(case=pl.lit(STREAM))
    log = sightings(process, ensemble, when, observing.arrivals(lengths, random), random)
    return log.sort("time", maintain_order=True)


def sightings(
    process: Process, ensemble: Ensemble, when: Schedule, began: Array, random: np.random.Generator
) -> pl.DataFrame:
    """The rows of `observe` for these observations, at runs that `began` [run] so many seconds after 1970."""
    state = ensemble.stretches["super_activity"].to_numpy()[observing.stretch_at(ensemble.stretches, when)]
    readings = [
        observing.emit(emission, state, random).scatter(
            np.flatnonzero(random.random(len(state)) < sensor.missing), None
        )
        for emission, sensor in zip(
            emissions(process, ensemble.super_activities), process.observed.values(), strict=True
        )
    ]
    names = pl.Series(ensemble.names).gather(state)
    log = pl.DataFrame(
        [observing.as_cases(when.run), observing.as_times(began[when.run] + when.elapsed), *readings]
    )
    return log.with_columns(
        intention=names,
        state=names,
        elapsed=pl.Series(when.elapsed, dtype=pl.Float64),
        remaining=pl.Series(ensemble.lengths[when.run] - when.elapsed),
    )
