import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from pydantic import ValidationError

import monitord
from benchmarks.planted import COLUMNS, SHAPES, filtered, plant, play, recover
from monitord.errors import InputError
from monitord.events.cases import Cases
from monitord.hooks import Plugins
from monitord.model import Model
from monitord.training.trainer import Task
from monitord_splitting import Settings


def cases_of(traces):
    rows = [(str(case), str(activity)) for case, trace in enumerate(traces) for activity in trace]
    events = pl.DataFrame(rows, schema={"case": pl.String, "activity": pl.String}, orient="row")
    return Cases.of(events, COLUMNS)


def fit(cases, **settings):
    return Plugins().trainer("splitting").fit(Task(cases), Settings(**settings))


@pytest.fixture(scope="module")
def planted():
    rng = np.random.default_rng(0)
    return Cases.of(play(plant(SHAPES["ordered"], rng), 123, rng).drop("truth"), COLUMNS)


@pytest.fixture(scope="module")
def model(planted):
    return fit(planted, threads=1)


@pytest.mark.parametrize("shape", SHAPES)
def test_planted_intentions_are_found(shape):
    outcome = recover(SHAPES[shape], seed=0)
    assert len(outcome.model.intentions) in (5, 6)
    assert outcome.model.depth >= 2
    assert outcome.accuracy > outcome.true_accuracy - 0.03


def test_intentions_that_share_activities_are_found_though_few_of_many_activities_repeat(monkeypatch):
    monkeypatch.setattr("benchmarks.planted.ACTIVITIES", tuple(f"a{number:03}" for number in range(150)))
    outcome = recover(SHAPES["overlapping"], seed=1)
    assert outcome.accuracy > outcome.true_accuracy - 0.03


def test_threads_do_not_change_the_model(planted, model):
    assert fit(planted, threads=3).model_dump() == model.model_dump()


def test_intentions_come_in_the_order_of_the_process(planted, model):
    found = filtered(Model(name="found", columns=COLUMNS, hmm=model), planted.events)
    steps = np.diff([model.intentions.index(name) for name in found])[~planted.is_last[:-1]]
    assert (steps < 0).mean() < 0.02


def test_a_heavier_prior_gives_a_smaller_model(planted, model):
    assert fit(planted, omega1=8).size < model.size < fit(planted, omega1=0.3).size


def test_limits_hold(planted):
    assert fit(planted, max_leaves=7).size == 7
    assert fit(planted, max_leaves=1).size == 1
    assert fit(planted, max_depth=1).depth == 1
    paths = fit(planted, max_intentions=2).paths
    for above in {path[:depth] for path in paths for depth in range(len(path))}:
        assert len({path[len(above)] for path in paths if path[: len(above)] == above}) <= 2


def stream(rng, length):
    """Three phases in a cycle, with two activities each."""
    return np.cumsum(rng.random(length) < 0.05) % 3 * 2 + rng.integers(2, size=length)


ODD_LOGS = {
    "one event": lambda rng: [["a"]],
    "one activity": lambda rng: [["a"] * length for length in rng.integers(1, 9, 50)],
    "cases of one event": lambda rng: [["a"], ["b"], ["c"]] * 20,
    "one short case": lambda rng: ["abcabd"],
    "a stream of 100,000": lambda rng: [stream(rng, 100_000)],
    "2,000 activities": lambda rng: rng.permutation(6_000).reshape(-1, 20) % 2_000,
    "awkward names": lambda rng: [["a/b", "a-b", " ", "+", "x" * 200, "x" * 201]] * 50,
}


@pytest.mark.parametrize("log", ODD_LOGS)
def test_odd_logs_give_sound_models(log):
    cases = cases_of(ODD_LOGS[log](np.random.default_rng(0)))
    model = fit(cases)
    assert model.activities.symbols == cases.activities
    for probabilities in (model.start, model.transition, model.end, model.activities.probabilities):
        assert probabilities.min() > 0
    assert len(set(model.paths)) == model.size
    assert all(0 < len(name) < 100 and "/" not in name for path in model.paths for name in path)


def test_the_phases_of_a_stream_are_found_and_it_is_not_expected_to_end():
    model = fit(cases_of([stream(np.random.default_rng(0), 5_000)]))
    assert set(model.intentions) == {"0 and 1 stage", "2 and 3 stage", "4 and 5 stage"}
    assert model.occupancy @ model.end < 1e-3


def test_a_phase_of_constant_length_is_one_intention():
    rng = np.random.default_rng(0)
    traces = [np.repeat([0, 2, 4], 8) + rng.integers(2, size=24) for _ in range(120)]
    assert fit(cases_of(traces)).intentions == ("0 and 1 stage", "2 and 3 stage", "4 and 5 stage")


def test_single_steps_of_short_cases_are_no_intentions():
    assert len(fit(cases_of(["abcdef", "abdcef", "abcf", "aef"] * 50)).intentions) <= 3


def test_an_ending_of_one_event_stays_apart_from_the_stage_that_it_cuts_short():
    rng = np.random.default_rng(0)

    def case(stages):
        steps = [step for usual in stages for step in rng.choice(list(usual), rng.integers(4, 9))]
        return steps if len(stages) == 4 else [*steps, "declined"]

    traces = [case(["ab", "cd", "ef", "gh"][: rng.choice([1, 4, 4])]) for _ in range(200)]
    assert "declined stage" in fit(cases_of(traces)).intentions


def test_ordered_phases_tell_equal_activities_apart_by_what_came_between():
    rng = np.random.default_rng(0)

    def phase(usual):
        return [name for _ in range(rng.integers(4, 8)) for name in rng.choice(list(usual), 1).repeat(6)]

    cases = cases_of([phase("ab") + phase("cd") + phase("ab") + phase("ef") for _ in range(20)])
    found = filtered(Model(name="found", columns=COLUMNS, hmm=fit(cases)), cases.events)
    events = cases.events.with_columns(
        found, late=pl.col("activity").is_in(["c", "d"]).cum_max().over("case")
    )
    votes = events.filter(pl.col("activity") <= "b").group_by("intention").agg(late=pl.mean("late"))
    assert ((votes["late"] < 0.1) | (votes["late"] > 0.9)).all()


def test_thousands_of_rare_activities_still_show_their_order():
    blocks = np.repeat(np.arange(10), 10)
    model = fit(cases_of(200 * blocks + np.random.default_rng(0).integers(200, size=(80, 100))))
    found = [int(name.split()[0]) // 200 for name in model.intentions]
    assert len(found) >= 9
    assert found == sorted(set(found))


def test_one_short_cycle_is_learned():
    assert fit(cases_of(["abc" * 10])).intentions == ("a stage", "b stage", "c stage")


def test_the_intention_that_opens_cases_comes_first_though_they_return_to_it():
    goals = ["desk", "work", "work", "desk", "desk", "desk"]
    log = pl.DataFrame({"case": np.arange(60) // 6, "activity": list("abbccc") * 10, "goal": goals * 10})
    assert monitord.train(log, label="goal").hmm.intentions == ("desk", "work")


def test_the_order_of_cases_does_not_change_the_model():
    traces = [stream(np.random.default_rng(case), 40) for case in range(200)]
    one, other = (fit(cases_of(each), max_leaves=6) for each in (traces, traces[::-1]))
    assert one.model_dump() == other.model_dump()


def test_a_boundary_that_the_first_regrouping_misplaces_is_moved():
    outcome = recover(SHAPES["neighbourly"], seed=12)
    assert outcome.accuracy > outcome.true_accuracy - 0.03


def test_progress_is_reported(planted):
    said = []
    Plugins().trainer("splitting").fit(Task(planted, progress=said.append), Settings(max_leaves=2))
    assert "splitting: 2 intentions" in said


def test_an_empty_log_is_refused():
    with pytest.raises(InputError, match="no events"):
        fit(cases_of([]))


@pytest.mark.parametrize("settings", [{"omega": 1}, {"omega1": 0}, {"max_intentions": 13}])
def test_bad_settings_are_refused(settings):
    with pytest.raises(ValidationError):
        Settings(**settings)


def test_loading_the_plugin_imports_nothing_heavy():
    code = "import sys, monitord_splitting; print({'numba', 'numpy', 'polars'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
