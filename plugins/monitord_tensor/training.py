"""From cases to a model: count, choose a size, polish by likelihood, and name the states."""

import logging
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import polars as pl

from monitord.model import Array, Hmm
from monitord.simulation.process import Process
from monitord.training.trainer import Task
from monitord_tensor import Settings
from monitord_tensor.evaluation import compare
from monitord_tensor.evidence import gaps_of, lag_of, likelihood_of
from monitord_tensor.moments import Moments, pools
from monitord_tensor.naming import names, numbered
from monitord_tensor.polishing import Guess, Likelihood, normalised
from monitord_tensor.rates import Gaps, bounded, fit_rates, transitions
from monitord_tensor.runs import beginning, simulated, with_ending
from monitord_tensor.selection import Candidate, Choice, candidate, choose, survey

_MIDWAY = 0.01
_BLUR = 0.01  # of the factors, since expectation-maximisation cannot leave a zero
_ROUGH = 0.02
_STEPPED = 0.05  # nats a step that rates may lose before a log counts as steps, not samples

_notes = logging.getLogger("monitord")


def train(task: Task, settings: Settings) -> Hmm:
    if task.process:
        return _from_process(task, task.process, settings)
    cases, labels = task.cases, task.cases.events.get_column("label", default=None)
    labels = labels if labels is not None and labels.count() else None
    likelihood, guess = _fit(task, settings, gaps_of(cases, task.every), labels)
    return _named(likelihood, guess, labels).replace(
        midway=_MIDWAY if likelihood.gaps or cases.columns.sensors else 0.0
    )


def _from_process(task: Task, process: Process, settings: Settings) -> Hmm:
    task.progress("simulating a stream")
    stream, gaps = simulated(process, task.every, settings.samples, task.seed)
    labels = stream.events["label"]
    likelihood, guess = _fit(replace(task, cases=stream), settings, gaps, labels)
    task.progress("aligning the states with the runs")
    if not process.repeat:
        likelihood, guess = with_ending(likelihood, guess, stream)
    guess = guess._replace(start=beginning(likelihood, guess, stream))
    return _named(likelihood, guess, labels).replace(midway=process.midway)


def _fit(
    task: Task, settings: Settings, gaps: Gaps | None, labels: pl.Series | None
) -> tuple[Likelihood, Guess]:
    cases, rng = task.cases, np.random.default_rng(task.seed)
    likelihood = likelihood_of(cases, rng)
    guess = _factorized(task, settings, likelihood, lag_of(cases, gaps, task.every), labels, rng)
    task.progress("polishing by likelihood")
    if gaps:
        guess = likelihood.polish(guess, _ROUGH)
        rates, loss = _rates(guess)
        if task.every or cases.columns.sensors or loss < _STEPPED:
            likelihood, guess = replace(likelihood, gaps=gaps), guess._replace(moves=rates)
    return likelihood, likelihood.polish(guess)


def _factorized(
    task: Task,
    settings: Settings,
    likelihood: Likelihood,
    lag: int,
    labels: pl.Series | None,
    rng: np.random.Generator,
) -> Guess:
    """The chosen size's centroids. How it was chosen goes to the task's notes."""
    task.progress("counting pairs and triples")
    rows, bounds, _, ended = likelihood.traces
    moments = Moments.of(rows, bounds, lag)
    pool = pools(moments, rng)
    if pool.max() < rows.max():
        moments = Moments.of(pool[rows], bounds, lag)
    candidates, (chosen, doubt) = _select(task, settings, moments)
    if doubt:
        doubt = f"the data does not identify a number of states: {doubt}. The best supported is {chosen.size}"
        _notes.warning("note: %s; --set states=N chooses another", doubt)
    truth = None if labels is None else numbered(labels)[1]
    stepwise = [each._replace(joint=_for_one_step(each.joint, lag)) for each in (chosen, *candidates)]
    task.notes["selection"] = {
        "states": chosen.size,
        "given": settings.states is not None,
        "doubt": doubt,
        "noise": moments.noise,
        "reference": "the chosen size" if labels is None else "the true states",
        "sizes": compare(stepwise[1:], stepwise[0], pool[rows], bounds, truth),
    }
    joint, even = stepwise[0].joint, np.full(chosen.size, 1 / chosen.size)
    state_given = normalised(chosen.emission * joint.sum(axis=1) + 1e-12) + _BLUR * even  # [pool, state]
    mass = np.bincount(rows)[:, None] * state_given[pool]
    moves = normalised(normalised(joint) + _BLUR / lag * even)
    return Guess(even, moves, np.full(chosen.size, ended.sum() / len(rows)), mass)


def _select(task: Task, settings: Settings, moments: Moments) -> tuple[list[Candidate], Choice]:
    with ThreadPoolExecutor(settings.threads or os.cpu_count()) as threads:

        def fit(size: int) -> Candidate:
            task.progress(f"factorizing at size {size}")
            return candidate(moments, size, settings.ensemble, task.seed, threads)

        if settings.states:
            given = fit(settings.states)
            return [given], Choice(given, None)
        candidates = list(survey(moments, settings.max_states, fit))
    # States beyond a process's super-activities would only be phases of durations that are not exponential.
    enough = task.cases.events["label"].n_unique() if task.process else None
    choice = choose(moments, candidates[:enough])
    return candidates, choice._replace(doubt=None) if choice.chosen.size == enough else choice


def _for_one_step(joint: Array, lag: int) -> Array:
    """[from, to] To first order, from the joint chances of states `lag` steps apart."""
    return np.asarray((joint + (lag - 1) * np.diag(joint.sum(axis=1))) / lag)


def _rates(guess: Guess) -> tuple[Array, float]:
    """The rates that come closest to one step in a mean gap, and the nats a step that they lose."""
    steps, one = normalised(guess.mass.sum(axis=0))[:, None] * guess.moves, np.ones(1)
    rates = fit_rates(bounded(guess.moves), steps[None], one, rounds=10)
    return rates, float((steps * np.log(guess.moves / transitions(rates, one)[0])).sum())


def _named(likelihood: Likelihood, guess: Guess, labels: pl.Series | None) -> Hmm:
    draft = _hmm(likelihood, guess, {state: (str(state),) for state in range(len(guess.start))})
    return _hmm(likelihood, guess, names(draft, likelihood, guess, labels))


def _hmm(likelihood: Likelihood, guess: Guess, paths: dict[int, tuple[str, ...]]) -> Hmm:
    """The states in the order of `paths`."""
    order, gaps = list(paths), likelihood.gaps
    if gaps:
        transition, end = guess.moves / gaps.unit, -np.log1p(-guess.end) / gaps.unit
    else:
        _, transition, end = likelihood.steps(guess)
    return Hmm(
        paths=tuple(paths.values()),
        clock="time" if gaps else "events",
        start=guess.start[order],
        transition=transition[np.ix_(order, order)],
        end=end[order],
        emissions=likelihood.emitter.emissions(guess.mass[:, order], likelihood.smoothing),
    )
