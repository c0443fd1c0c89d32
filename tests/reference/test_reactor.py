"""Batches that are reworked, or first seen late, under a description that does or does not expect it."""

from pathlib import Path

import polars as pl
import pytest

import monitord
from monitord.simulation.process import Process
from monitord.units import DAY, HOUR

EXAMPLES = Path(__file__).parents[2] / "examples"
REACTOR = Process.load(EXAMPLES / "reactor.toml")
MINUTE = HOUR / 60
STEPS = ("Charge", "Heat", "React", "Cool", "Discharge")


def changed(process, name, **keys):
    activity = process.activities[name].model_copy(update=keys)
    return process.replace(activities=process.activities | {name: activity})


_steps = {name: REACTOR.activities[name] for name in STEPS}
_steps["Discharge"] = _steps["Discharge"].model_copy(update={"after": ("Cool",), "readings": {"level": 40}})
STRAIGHT = REACTOR.replace(activities=_steps, midway=0)
REWORKED = changed(STRAIGHT, "Cool", next={"Heat": 0.5, "Discharge": 0.5})


@pytest.fixture(scope="module")
def reference():
    return monitord.train(STRAIGHT, settings={"runs": 300})


@pytest.fixture(scope="module")
def tensor():
    return monitord.train(STRAIGHT, method="tensor", settings={"samples": 20_000, "ensemble": 20})


@pytest.fixture(params=["reference", "tensor"])
def model(request):
    return request.getfixturevalue(request.param)


def batches(process, count=40, every="5m"):
    return monitord.simulate(process, count, every=every, seed=3).rename({"intention": "truth"}).drop("state")


def followed(model, log, **options):
    estimates = monitord.replay(model, log.select("case", "time", *model.columns.sensors), **options)
    return log.join(estimates.filter(trigger="event"), on=["case", "time"])


def accuracy(rows):
    return (rows["intention"] == rows["truth"]).mean()


def minutes_off(rows):
    return (rows["remaining_seconds"] - rows["remaining"]).abs().mean() / MINUTE


@pytest.mark.takes(6)
def test_a_described_loop_is_followed_and_its_chance_widens_the_interval():
    model = monitord.train(REACTOR, settings={"runs": 1500})
    hmm, rows = model.hmm, followed(model, batches(REACTOR, 150))
    testing, adjusting = (hmm.intention_of == hmm.intentions.index(name) for name in ("Test", "Adjust"))
    flows = hmm.occupancy[testing] @ hmm.transition[testing]
    assert flows[adjusting].sum() / flows[~testing].sum() == pytest.approx(0.2, abs=0.03)
    assert accuracy(rows) > 0.98
    held = rows["remaining"].is_between(rows["remaining_seconds_p10"], rows["remaining_seconds_p90"])
    assert held.mean() == pytest.approx(0.8, abs=0.08)
    assert rows.filter(truth="Adjust")["remaining_seconds"].median() > 5 * HOUR


def test_the_tensor_trainer_finds_a_described_loop():
    hmm = monitord.train(REWORKED, method="tensor", settings={"samples": 20_000, "ensemble": 20}).hmm
    assert sorted(hmm.intentions) == sorted(STEPS)
    onward = hmm.transition[hmm.intentions.index("Cool")]
    assert onward[hmm.intentions.index("Heat")] / onward.sum() == pytest.approx(0.5, abs=0.08)


def test_readings_move_the_belief_back_where_the_description_has_no_loop(model):
    rows = followed(model, batches(REWORKED)).filter(pl.col("elapsed") > 6 * HOUR)
    assert accuracy(rows) > 0.96
    assert rows["confidence"].mean() == pytest.approx(accuracy(rows), abs=0.03)


def test_weak_readings_move_it_too_if_they_persist():
    narrow = Process.load(EXAMPLES / "narrow.toml")
    model = monitord.train(narrow, settings={"runs": 200})
    looping = changed(narrow, "Test", next={"Prepare": 0.5, "Ship": 0.5})
    assert (
        accuracy(followed(model, batches(looping, every="12h")).filter(pl.col("elapsed") > 42 * DAY)) > 0.75
    )


def test_going_back_against_the_description_mostly_raises_a_deviation(reference):
    rows = followed(reference, batches(REWORKED)).filter(pl.col("elapsed").max().over("case") > 8 * HOUR)
    assert rows.group_by("case").agg(pl.col("deviation").count())["deviation"].sign().mean() > 0.8


def test_one_stray_sample_does_not_move_the_belief(reference):
    log, stray = batches(STRAIGHT), pl.col("elapsed") == 3 * HOUR
    log = log.with_columns(
        pl.when(stray).then(value).otherwise(name).alias(name)
        for name, value in {"temperature": 25, "rpm": 30, "level": 40}.items()
    )
    assert set(followed(reference, log).filter(stray)["intention"]) == {"React"}


def test_with_midway_a_batch_first_seen_in_its_last_step_is_nearly_done(model):
    log = batches(STRAIGHT).filter(pl.col("remaining") < 33 * MINUTE)
    rows = followed(model, log, midway=True)
    assert accuracy(rows) > 0.99
    assert minutes_off(rows) < 12
    assert (rows["elapsed_seconds"] - rows["elapsed"]).abs().mean() < 30 * MINUTE


def test_midway_changes_nothing_for_batches_seen_from_their_start(model):
    log = batches(STRAIGHT)
    assert followed(model, log, midway=True).equals(followed(model, log))


def test_a_model_of_a_log_takes_midway_too():
    model = monitord.train(
        batches(STRAIGHT, 60).drop("truth", "elapsed", "remaining"), sensors=[*REACTOR.sensors]
    )
    late = batches(STRAIGHT).filter(pl.col("remaining") < 33 * MINUTE)
    assert minutes_off(followed(model, late, midway=True)) < 12


def test_phases_know_more_of_the_time_left_than_the_fewest_states(reference, tensor):
    log = batches(STRAIGHT, 150)
    assert minutes_off(followed(reference, log)) < 0.95 * minutes_off(followed(tensor, log))


def test_a_minimal_model_has_no_more_states_than_the_process_has_steps():
    slow = STRAIGHT.replace(
        sensors={},
        activities={
            name: each.model_copy(update={"readings": {}, "shows": {name: 0.9, "noise": 0.1}})
            for name, each in STRAIGHT.activities.items()
        },
    )
    model = monitord.train(slow, method="tensor", every="20m", settings={"samples": 30_000, "ensemble": 20})
    assert model.hmm.size <= len(STEPS)


def test_further_states_become_leaves_of_their_activity():
    settings = {"states": 7, "samples": 20_000, "ensemble": 20}
    hmm = monitord.train(STRAIGHT, method="tensor", settings=settings).hmm
    assert (sorted(hmm.intentions), len(hmm.leaves)) == (sorted(STEPS), 7)


def test_a_numbered_namesake_counts_as_its_label(reference):
    paths = [("Charge (2)",) if state == 0 else path for state, path in enumerate(reference.hmm.paths)]
    split = reference.replace(hmm=reference.hmm.replace(paths=paths), readout=None)
    log = batches(STRAIGHT).drop("elapsed", "remaining")
    assert "Charge (2)" in followed(split, log)["intention"]
    assert monitord.evaluate(split, log, label="truth")["intentions"]["accuracy"] > 0.995
