"""From cases to a model: grow the hierarchy, regroup and refit it, smooth it and name it."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from monitord.events.cases import Cases
from monitord.hmm.chain import Path
from monitord.hmm.smoothing import Counts, Traces
from monitord.hmm.viterbi import viterbi
from monitord.model import Array, Categorical, Emission, Hmm
from monitord.training.groups import numbered_groups
from monitord.training.state_names import named
from monitord.training.trainer import Task
from monitord_splitting import Settings
from monitord_splitting.evidence import Evidence, evidence_of
from monitord_splitting.fitting import Steps, normalised
from monitord_splitting.labels import learn_beneath, numbered
from monitord_splitting.lifecycles import work_items
from monitord_splitting.modes import mode_names, modes_of
from monitord_splitting.ordering import in_sequence, places
from monitord_splitting.phases import ordered_phases
from monitord_splitting.refit import refit, shrunk
from monitord_splitting.regrouping import regroup
from monitord_splitting.spans import spans
from monitord_splitting.stages import little_recurs, stages_of
from monitord_splitting.traces import distinct
from monitord_splitting.tree import Grower, Node

# Observations' worth of probability that each state spreads over what it was never seen to do.
_UNSEEN = 0.5
_LEAK = 1e-12
_MIDWAY = 0.01
_REGROUPINGS = 3
# Labelled training runs once for each fold of the read-out, so its search sees fewer events.
_LABELLED_SAMPLE = 800


class _Hierarchy(NamedTuple):
    paths: tuple[Path, ...]
    """[leaf] Each starts with the number of its intention."""
    counts: Counts
    given: tuple[str, ...] = ()
    """Names for the first intentions: a person's, or those of modes."""
    allowed: Array | None = None
    """[intention, activity] Where the intentions are groups of activities."""
    is_ordered: bool = False


def train(task: Task, settings: Settings) -> Hmm:
    cases, rng = task.cases, np.random.default_rng(task.seed)
    evidence = evidence_of(cases, rng)
    emitter, traces = evidence.emitter, distinct(evidence.traces)
    with ThreadPoolExecutor(settings.threads or _cores()) as pool:
        found = _learn(Grower(emitter, settings, rng, pool, task.progress), cases, evidence, traces)
    paths, counts = found.paths, found.counts
    steps = _floored(shrunk(paths, counts), counts)
    smoothing = min(settings.smoothing, _UNSEEN * len(paths) / len(evidence.traces.rows))

    leaf = viterbi(steps, emitter.table(counts.mass), traces)
    intention, titles = np.array([int(path[0]) for path in paths]), found.given
    if cases.columns.activity:
        titles = spans(cases.activities, traces, intention[leaf], intention.max() + 1, found.given)
    names = named(paths, counts.mass, places(paths, leaf, traces), emitter, titles)
    if found.is_ordered:
        names = in_sequence(names)
    order = list(names)
    emissions = emitter.emissions(counts.mass[:, order], smoothing)
    if found.allowed is not None:
        emissions = _confined(emissions[0], found.allowed[intention[order]])
    hmm = Hmm(
        paths=tuple(names.values()),
        clock=evidence.clock,
        start=steps.start[order],
        transition=steps.transition[np.ix_(order, order)],
        end=steps.end[order],
        emissions=emissions,
        midway=0.0 if cases.columns.activity else _MIDWAY,
    )
    is_timed = cases.columns.time and not hmm.activities and hmm.clock == "events"
    return _timed(hmm, cases, evidence.step) if is_timed else hmm


def _timed(hmm: Hmm, cases: Cases, step: Array) -> Hmm:
    """Rates under which each state lasts as long as it does with a step for each usual gap."""
    first = np.flatnonzero(np.diff(step, prepend=-1))
    gaps = np.diff(cases.seconds[first])[np.diff(cases.case[first]) == 0]
    if not (gaps > 0).any():
        return hmm
    gap = np.median(gaps[gaps > 0])
    return hmm.replace(
        clock="time", transition=hmm.transition * (1 - np.eye(hmm.size)) / gap, end=hmm.end / gap
    )


def _learn(grower: Grower, cases: Cases, evidence: Evidence, traces: Traces) -> _Hierarchy:
    """The top level is the labels, groups of activities, ordered phases, modes, or else what splitting finds."""
    settings = grower.settings
    if "label" in cases.events.columns and cases.events["label"].count():
        labels, label = numbered(cases.events["label"])
        return _Hierarchy(
            *learn_beneath(replace(grower, sample_events=_LABELLED_SAMPLE), evidence, label), labels
        )
    if cases.columns.activity:
        work = work_items(cases.activities, evidence.traces)
        if settings.intentions or little_recurs(work):
            return _staged(grower, cases, evidence, work)
    grower = replace(
        grower, settings=settings.model_copy(update={"omega1": settings.omega1 * evidence.redundancy})
    )
    root = grower.intentions(traces)
    phase = ordered_phases(evidence, root.fit.counts, grower.settings)
    if phase is None:
        draft = _Hierarchy(*_regrown(grower, root, traces))
        has_numbers = cases.columns.sensors and not cases.columns.activity and evidence.clock == "events"
        return _in_modes(grower, cases, evidence, draft) if has_numbers else draft
    # Held fixed, as labels are: a free refit would turn the phases back into what recurs.
    return _Hierarchy(*learn_beneath(grower, evidence, phase[evidence.step]), is_ordered=True)


def _in_modes(grower: Grower, cases: Cases, evidence: Evidence, draft: _Hierarchy) -> _Hierarchy:
    """The modes that the readings keep apart, if there are several, with the levels below grown again."""
    grower.progress("joining states into modes")
    table = grower.emitter.table(draft.counts.mass, grower.settings.smoothing)
    leaf = viterbi(_floored(shrunk(draft.paths, draft.counts), draft.counts), table, evidence.traces)
    mode = modes_of(cases, evidence.step, leaf)
    if not 1 < mode.max() + 1 <= grower.settings.max_intentions:
        return draft
    return _Hierarchy(*learn_beneath(grower, evidence, mode), mode_names(cases, mode))


def _staged(grower: Grower, cases: Cases, evidence: Evidence, work: pl.DataFrame) -> _Hierarchy:
    grower.progress("grouping activities into stages")
    given, group = numbered_groups(grower.settings.intentions, cases.activities)
    stage = stages_of(cases, work, group[cases.symbols], grower.settings)
    allowed = np.zeros((stage.max() + 1, len(cases.activities)), bool)
    allowed[stage, cases.symbols] = True
    return _Hierarchy(*learn_beneath(grower, evidence, stage), given, allowed)


def _regrown(grower: Grower, root: Node, traces: Traces) -> tuple[tuple[Path, ...], Counts]:
    """A draft finds the leaves, the leaves decide the intentions, and the levels below grow again."""
    emitter, settings = grower.emitter, grower.settings

    def refitted(root: Node) -> tuple[tuple[Path, ...], Counts]:
        grower.progress("refitting all levels together")
        paths, steps, mass = root.flat()
        return paths, refit(paths, steps, emitter.table(mass, settings.smoothing), emitter.table, traces)

    paths, counts = refitted(grower.grow(root))
    if settings.max_depth == 1:
        return paths, counts
    # A misplaced boundary leaves its mark on the leaves, so a log that is cheap to search gets more turns.
    for _ in range(_REGROUPINGS if len(traces.rows) <= grower.sample_events else 1):
        grower.progress("grouping leaves into intentions")
        drafted = np.array([int(path[0]) for path in paths])
        groups = regroup(counts, drafted, settings)
        if not groups.any() or np.array_equal(groups[:, None] == groups, drafted[:, None] == drafted):
            break
        leaf = viterbi(shrunk(paths, counts), emitter.table(counts.mass), traces)
        paths, counts = refitted(grower.grow_beneath(traces, groups[leaf]))
    return paths, counts


def _floored(steps: Steps, counts: Counts) -> Steps:
    """Makes every step possible, so that a filter recovers from whatever a case does."""
    size = len(steps.start)
    floor = _UNSEEN / (size + 1) / (counts.mass.sum(axis=0) + 50)  # [state]
    start = steps.start + _UNSEEN / size / (counts.start.sum() + 50)
    return normalised(start, steps.transition + floor[:, None], steps.end + floor)


def _confined(shows: Emission, allowed: Array) -> tuple[Emission]:
    """With activities all but impossible unless `allowed[leaf, activity]`, so that no odd step outweighs one."""
    assert isinstance(shows, Categorical)
    chances = shows.probabilities * np.where(allowed, 1, _LEAK)
    return (shows.replace(probabilities=chances / chances.sum(axis=1, keepdims=True)),)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
