"""Stages in logs where little recurs, and what they are called."""

from itertools import combinations

import numpy as np
import polars as pl
import pytest

from benchmarks.planted import filtered
from monitord.events.cases import Cases
from monitord.model import Columns, Model
from monitord.training.trainer import Task
from monitord_splitting import Settings, Splitting
from monitord_splitting.precedence import precedence_of

COLUMNS = Columns(case="case", activity=("activity",), time="time")
DAY = 86_400


def cases_of(traces):
    """A trace lists activities, and between them the seconds that pass."""
    rows = []
    for case, trace in enumerate(traces):
        clock = 0
        for each in trace:
            if isinstance(each, str):
                rows.append((str(case), int(clock * 1e6), each))
            else:
                clock += each
    events = pl.DataFrame(rows, schema=["case", "time", "activity"], orient="row")
    return Cases.of(events.cast({"time": pl.Datetime("us", "UTC")}), COLUMNS)


def fit(cases, **settings):
    return Splitting().fit(Task(cases), Settings(**settings))


def online(hmm, cases):
    found = filtered(Model(name="found", columns=COLUMNS, hmm=hmm), cases.events)
    return cases.events.with_columns(found)


def groups(hmm, cases):
    return set(map(frozenset, online(hmm, cases).group_by("intention").agg("activity")["activity"]))


def permit(rng, variant):
    """Five stages of 40 activities, of which a case does six in any order, often at one time; then a last step."""
    trace = []
    for stage in range(5):
        for step in rng.choice(20, 6, replace=False):
            trace += [f"{(step + 20 * variant) * 7 % 40}-{stage}", rng.choice([0, 0, 60])]
        trace.append(rng.exponential(5 * DAY))
    return [*trace, "archive-5"]


def test_concurrent_steps_and_variants_of_a_stage_stay_together():
    rng = np.random.default_rng(0)
    cases = cases_of([permit(rng, case % 2) for case in range(300)])
    stages = [{name for name in cases.activities if name.endswith(f"-{stage}")} for stage in range(6)]
    assert groups(fit(cases), cases) == set(map(frozenset, stages))


@pytest.mark.parametrize("cut", [2, 3, 4])
def test_steps_in_a_fixed_order_are_cut_at_the_long_wait(cut):
    rng, steps = np.random.default_rng(0), "abcdef"

    def case():
        waits = [rng.exponential(DAY if step == cut else 60) for step in range(6)]
        return [each for pair in zip(waits, steps, strict=True) for each in pair]

    cases = cases_of([case() for _ in range(100)])
    assert groups(fit(cases, max_intentions=2), cases) == {frozenset(steps[:cut]), frozenset(steps[cut:])}


def test_the_order_in_which_tied_events_are_listed_does_not_count():
    cases = cases_of([[*"abcdef", DAY, *"ghijkl"]] * 50)
    assert groups(fit(cases), cases) == {frozenset("abcdef"), frozenset("ghijkl")}


def test_each_ending_is_an_intention_even_if_earlier_work_is_closed_after_it():
    rng = np.random.default_rng(0)

    def case():
        trace = ["Submit", DAY]
        for work in ("Screen", "Assess"):
            trace += [f"{work}+start", 600, f"{work}+complete", DAY] * rng.integers(4)
            trace += [f"{work}+start", 600]
            if rng.random() < 0.3:
                return [*trace, "Decline", f"{work}+complete"]
            trace += ["Approve"] * (work == "Assess") + [f"{work}+complete", DAY]
        return trace

    cases = cases_of([case() for _ in range(300)])
    events = online(fit(cases), cases)
    ends = events.group_by("case").agg(pl.last("intention"), declined=(pl.col("activity") == "Decline").any())
    assert set(ends.select("declined", "intention").rows()) == {
        (True, "Decline stage"),
        (False, "Approve stage"),
    }


def test_an_activity_out_of_its_usual_order_still_shows_its_stage():
    hmm = fit(cases_of([["a", DAY, "b", DAY, "c", DAY, "d"]] * 5_000))
    found = online(hmm, cases_of([["d", 1, "b", 1, "a", 1, "c"]]))["intention"]
    assert found.to_list() == ["d stage", "b stage", "a stage", "c stage"]


def test_the_score_equals_a_count_over_all_pairs():
    rng = np.random.default_rng(0)
    traces = [
        [each for step in rng.permutation(list("abcdef"))[:5] for each in (step, rng.integers(3))]
        for _ in range(20)
    ]
    cases, stage = cases_of(traces), np.array([0, 0, 1, 1, 2, 2])
    waits, of = cases.gaps[cases.gaps > 0], stage[cases.symbols]
    before, endings, switches = np.zeros((3, 3)), np.zeros((3, 6)), 0
    for first in cases.bounds[:-1]:
        for one, other in combinations(range(first, first + 5), 2):
            trust = (waits <= cases.seconds[other] - cases.seconds[one]).mean() ** 0.25
            before[of[one], of[other]] += (1 + trust) / 2
            before[of[other], of[one]] += (1 - trust) / 2
            switches += other == one + 1 and of[one] != of[other]
        np.add.at(endings, (of[first : first + 5], cases.symbols[first + 4]), 1)
    order = (before * np.log(before / (before + before.T))).sum()
    ending = (endings * np.log(endings.clip(min=1e-9) / endings.sum(axis=1, keepdims=True))).sum()
    score = precedence_of(cases, cases.symbols).pooled(stage).score()
    assert score == pytest.approx((order + ending - 0.38 * switches) / 15 / 20)


@pytest.mark.parametrize(
    ("traces", "name"),
    [
        ([["Order", "Check", "Pay"]], "Order to Pay stage"),
        ([["Pack", "Bill"], ["Bill", "Pack"]], "Bill and Pack stage"),
        ([["Check+start", "Check+complete"]], "Check stage"),
        ([["Queued+New", "Queued+Urgent"]], "Queued+New to Queued+Urgent stage"),
        ([["Check"]] * 9 + [["Check", "Escalate"]], "Check stage"),
        ([["Pay"]] * 9 + [["Pay stage"]], "Pay stage (2)"),
        (
            [["Travel expense claim sent by employee", "Travel expense claim approved"]],
            "Travel expense claim sent by employee to …approved stage",
        ),
    ],
)
def test_a_default_name_says_what_the_stage_spans_and_is_no_activity(traces, name):
    assert fit(cases_of(traces * 10), max_intentions=1).intentions == (name,)
