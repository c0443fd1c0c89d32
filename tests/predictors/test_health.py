"""Sensor faults, planted in machines whose normal running is known."""

import re
from functools import cache

import numpy as np
import polars as pl
import pytest
import scipy

import monitord
from monitord import Engine, Rules
from monitord.engine import Updates
from monitord.predictors.health import normal_of
from monitord.predictors.health.charts import begin, eliminate
from monitord.predictors.health.modes import join_states
from monitord.training.challenge import recent_cases
from tests.engine.lists import listed
from tests.engine.test_invariance import commit, pieces, same
from tests.plants import (
    MODES,
    NOISE,
    SENSORS,
    as_log,
    changed,
    compressor,
    compressor_model,
    during,
    lingering,
    long_form,
    plant,
)

FIRST, LAST = 1000, 1960
"""Sixteen hours."""
TEMPERATURE, VIBRATION = pl.col("temperature"), pl.col("vibration")


def replayed(log, model=None, **options):
    return monitord.replay(model or compressor_model(), log.drop("mode"), **options)


def faulty(**readings):
    return changed(compressor(1.7, seed=1), FIRST, LAST, **readings)


def raised(estimates):
    return estimates.drop_nulls("deviation")


def test_a_month_of_normal_running_raises_nothing_and_scores_below_the_limit():
    estimates = replayed(compressor(30, seed=2))
    assert raised(estimates).height <= 1
    assert (estimates["anomaly_score"] >= 1).mean() < 1e-3 < estimates["anomaly_score"].median()


@pytest.mark.parametrize(
    ("readings", "kind", "suspects", "delay"),
    [
        ({"temperature": TEMPERATURE + 5}, "unexpected_reading", "temperature", 15),
        # Within its own usual range, but no longer in step with the current.
        ({"pressure": pl.col("pressure") + 0.2}, "unexpected_reading", "pressure", 15),
        ({"temperature": pl.lit(-999.0)}, "out_of_range", "temperature", 0),
        ({"current": pl.lit(40.1)}, "frozen", "current", 30),
        ({"current": None, "pressure": None, "vibration": None}, "missing", "current,pressure,vibration", 12),
    ],
)
def test_a_fault_is_raised_once_names_its_sensors_and_holds_for_as_long_as_it_lasts(
    readings, kind, suspects, delay
):
    estimates = replayed(faulty(**readings))
    assert raised(estimates).filter(deviation=kind).height == 1
    lasting = estimates[FIRST + max(delay, 30) : LAST]
    assert lasting.select("condition", "suspects").unique().rows() == [(kind, suspects)]
    assert estimates["condition"].is_not_null().arg_max() in range(FIRST, FIRST + delay + 1)
    assert lasting["anomaly_score"].median() > 1
    after = estimates[LAST + 40 :]
    assert after.select("condition", "suspects").unique().rows() == [(None, None)]
    assert after["anomaly_score"].max() < 1


def test_a_reason_gives_the_reading_beside_the_modes_own_level():
    log = faulty(temperature=TEMPERATURE + 8)
    (alarm,) = raised(replayed(log)).iter_rows(named=True)
    reading, expected = map(
        float, re.search(r"temperature reads (\S+) where (\S+) is expected", alarm["reason"]).groups()
    )
    row = log.row(alarm["index"] - 1, named=True)
    assert reading == pytest.approx(row["temperature"], abs=0.06)
    assert expected == pytest.approx(MODES[row["mode"]][2], abs=0.6)


def test_a_broken_sensor_hides_no_other_fault():
    log = changed(faulty(temperature=pl.lit(-999.0)), 1400, 1700, vibration=VIBRATION + 1)
    estimates = replayed(log)
    assert raised(estimates).select("index", "deviation").rows() == [
        (1001, "out_of_range"),
        (1401, "unexpected_reading"),
    ]
    assert set(estimates["suspects"][1400:1700]) == {"temperature,vibration"}


def test_accepting_one_fault_silences_no_other():
    first = faulty(temperature=TEMPERATURE + 8)
    accepted = Updates(accepted=tuple(raised(replayed(first))["pattern"]))
    both = raised(replayed(changed(first, 1400, 1700, vibration=VIBRATION + 1), updates=accepted))
    assert both["pattern"].str.extract(r"^(.*) in ").to_list() == ["unexpected_reading: vibration high"]
    assert raised(replayed(faulty(temperature=TEMPERATURE - 8), updates=accepted)).height == 1


def test_a_mode_that_goes_on_too_long_is_a_condition():
    idle = compressor(4, seed=3).filter(mode="idle")[:600]
    estimates = replayed(idle.with_columns(time=compressor(1)["time"][:600]))
    (alarm,) = raised(estimates).iter_rows(named=True)
    assert alarm["deviation"] == estimates["condition"][-1] == "overstay"
    assert 60 < alarm["index"] < 150
    assert re.search(r"where 4\d minutes is usual", alarm["reason"])


@pytest.mark.parametrize("idle", [None, 300])
def test_a_silent_machine_stalls_even_if_idleness_would_close_it(idle):
    other = compressor(0.2, seed=5, case="C2")
    estimates = replayed(pl.concat([compressor(0.1), other]).sort("time"), rules=Rules(idle_seconds=idle))
    assert raised(estimates).select("case", "deviation", "condition").rows() == [("C1", "stalled", "stalled")]


def test_a_sensor_that_warms_slowly_is_followed_through_each_change_of_mode():
    model = monitord.train(compressor(4, warming=0.1).drop("mode"), sensors=SENSORS)
    log = changed(compressor(3, seed=1, warming=0.1), FIRST, LAST, temperature=TEMPERATURE + 6)
    flagged = replayed(log, model)["condition"].is_not_null()
    assert (flagged[:FIRST].sum(), flagged[FIRST + 5 : LAST].all(), flagged[LAST + 40 :].sum()) == (
        0,
        True,
        0,
    )


@cache
def steady_model():
    return monitord.train(as_log(plant(500, 1)), sensors=[f"x{number}" for number in range(52)])


def test_many_sensors_and_few_samples_find_as_much_as_t2_and_say_what_they_support():
    random, scores = np.random.default_rng(0), []
    for seed in range(2, 10):
        readings = plant(600, seed)
        readings[300:, random.choice(52, 3)] += random.choice([-1, 1], 3) * readings.std(axis=0).mean()
        scores.append(
            monitord.evaluate(
                steady_model(), as_log(readings).with_columns(bad=during(300, 600)), faults="bad"
            )["faults"]
        )
    ours, theirs = (
        np.mean([each["recall"] for each in found])
        for found in (scores, [each["baselines"]["T² at 99.9%"] for each in scores])
    )
    assert ours > theirs - 0.01 > 0.3
    assert np.mean([each["normal_flagged"] for each in scores]) < 0.025
    assert steady_model().training["supported_false_alarms"] > 0.01


def test_evaluate_counts_rows_runs_and_delays():
    log = faulty(temperature=pl.lit(-999.0)).with_columns(
        fault=pl.when(during(990, LAST) | during(2200, 2300)).then(pl.lit("leak")).otherwise(pl.lit("0"))
    )
    log = changed(log, 100, 101, temperature=pl.lit(-999.0))
    flagged = replayed(log)["condition"].is_not_null().sum()
    found = monitord.evaluate(compressor_model(), log, faults="fault")["faults"]
    assert (found["faults"], found["faults_found"], found["delay_seconds"], found["false_alarms"]) == (
        2,
        1,
        600,
        1,
    )
    assert (found["recall"], found["precision"]) == pytest.approx((960 / 1070, 960 / flagged))
    assert found["false_alarms_a_day"] == pytest.approx(1440 / (log.height - 1070), rel=0.01)


@pytest.mark.parametrize("seed", range(2))
def test_batches_and_restarts_change_no_condition(seed):
    log = changed(faulty(current=pl.lit(40.1), pressure=None), 1200, 1500, vibration=VIBRATION * 10)
    events, store, estimates = monitord.read(log, compressor_model().columns).events, {}, []
    for piece in pieces(events, seed):
        engine = Engine.restore(store, compressor_model())
        estimates.append(engine.process(piece).estimates)
        commit(store, engine)
    same(pl.concat(estimates), Engine(compressor_model()).process(events).estimates)


def test_a_fault_is_found_again_under_a_new_model():
    events = monitord.read(faulty(temperature=TEMPERATURE + 8), compressor_model().columns).events
    engine = Engine(compressor_model())
    engine.process(events[:1200])
    engine.use(compressor_model().replace(name="next"))
    assert set(engine.process(events[1200:1300]).estimates["suspects"]) == {"temperature"}


def test_a_switch_that_contradicts_the_readings_still_deviates():
    def with_switch(log):
        return log.with_columns(
            valve=pl.col("mode").replace_strict({"idle": "shut", "load": "open", "unload": "half"})
        )

    model = monitord.train(with_switch(compressor(3)).drop("mode"), sensors=[*SENSORS, "valve"])
    log = changed(with_switch(compressor(0.5, seed=1)), 100, 101, valve=pl.lit("jammed"))
    assert raised(replayed(log, model)).select("index", "deviation").rows() == [(101, "unexpected_step")]


def test_eliminating_sensors_leaves_the_distance_of_the_others_and_what_they_suggest():
    random = np.random.default_rng(0)
    covariance, signals = scipy.stats.wishart(8, np.eye(6), seed=0).rvs(), random.normal(size=6)
    tableau, gone, kept = np.empty((6, 7)), [4, 1], [0, 2, 3, 5]
    distance = begin(np.linalg.inv(covariance), signals, tableau) - sum(
        eliminate(tableau, each) for each in gone
    )
    pull = np.linalg.solve(covariance[np.ix_(kept, kept)], signals[kept])
    assert distance == pytest.approx(signals[kept] @ pull)
    assert (signals - tableau[:, -1])[gone] == pytest.approx(covariance[np.ix_(gone, kept)] @ pull)


@pytest.mark.parametrize("accepted", [False, True])
def test_retraining_learns_a_lasting_change_only_once_it_is_accepted(accepted):
    log = changed(compressor(6, seed=4), 2500, 10**6, temperature=TEMPERATURE + 8)
    updates = Updates(accepted=tuple(raised(replayed(log))["pattern"]) * accepted)
    kept = recent_cases(monitord.read(log, compressor_model().columns).events, compressor_model(), updates)
    assert sum(map(len, kept)) == (log.height if accepted else 2500)


def test_each_machine_of_a_fleet_has_its_own_level_and_a_new_one_settles_in():
    offsets = np.random.default_rng(0).normal(0, 3, (6, 4))
    fleet = pl.concat(compressor(2, number, f"M{number}", each) for number, each in enumerate(offsets))
    model = monitord.train(fleet.sort("time").drop("mode"), sensors=SENSORS)
    hot = compressor(0.3, 7, "M1", offsets[1] + [0, 0, 9, 0])
    assert set(replayed(hot, model)["suspects"][1:]) == {"temperature"}
    new = changed(
        compressor(1.7, 8, "new", np.array([4, -3, 5, 2])), FIRST, LAST, temperature=TEMPERATURE + 9
    )
    assert raised(replayed(new, model)).select("index", "suspects").rows() == [(FIRST + 1, "temperature")]


@pytest.mark.parametrize("every", [1, 5])
def test_readings_in_long_form_at_different_rates_are_judged_as_well(every):
    def thinned(log):
        return long_form(log.with_columns(pl.when(pl.int_range(pl.len()) % every == 0).then(TEMPERATURE)))

    model = monitord.train(thinned(compressor(5)), sensor_name="tag", sensor_value="value")
    log = changed(faulty(temperature=TEMPERATURE + 17), 1400, 1700, pressure=pl.col("pressure") + 0.4)
    estimates = monitord.replay(model, thinned(log))
    first, second = raised(estimates).select("time", "deviation", "suspects").rows()
    assert first[1:] == ("unexpected_reading", "temperature")
    assert log["time"][FIRST] <= first[0] <= log["time"][FIRST + 2 * every]
    assert (second[0] - log["time"][1400]).total_seconds() < 1200
    assert set(second[2].split(",")) == {"temperature", "pressure"}
    assert (
        estimates.filter(pl.col("time").is_between(log["time"][FIRST + 11], log["time"][LAST]))["condition"]
        .is_not_null()
        .all()
    )


@cache
def slow_model():
    """Its log has one outage of eight hours."""
    log = compressor(5, warming=0.05).filter(~during(3000, 3480))
    return monitord.train(log.drop("mode"), sensors=SENSORS)


@pytest.mark.parametrize("upset", ["dropped", "null", "twice"])
def test_a_slow_sensor_goes_by_time_and_not_by_readings(upset):
    log, some = compressor(4, seed=1, warming=0.05), pl.int_range(pl.len()) % 200 < 7
    upsets = {
        "dropped": log.filter(~some),
        "null": log.with_columns(pl.when(~some).then(TEMPERATURE)),
        "twice": pl.concat([log, log]).sort("time"),
    }
    assert raised(replayed(upsets[upset], slow_model())).is_empty()


def test_one_outage_in_training_does_not_excuse_silence():
    log = changed(compressor(1, seed=1, warming=0.05), 200, 300, pressure=None).filter(~during(600, 700))
    assert raised(replayed(log, slow_model()))["deviation"].to_list() == ["missing", "stalled"]


def test_a_wandering_sensor_may_neither_jump_nor_drift_far():
    def wandering(days, seed):
        cycle = 6 * (2 * np.pi * pl.int_range(pl.len()) / 1440).sin()
        return compressor(days, seed).with_columns(TEMPERATURE + cycle)

    model = monitord.train(wandering(2, 0).drop("mode"), sensors=SENSORS)
    assert model.predictors["health"].sensors.wandering[2] > 0
    stepped = replayed(changed(wandering(1.7, 1), FIRST, 1400, temperature=TEMPERATURE + 40), model)
    assert (raised(stepped).height, stepped["condition"][FIRST:1400].null_count()) == (1, 0)
    drifting = replayed(wandering(1.7, 1).with_columns(TEMPERATURE + pl.int_range(pl.len()) / 15), model)
    assert set(drifting["suspects"][-200:]) == {"temperature"}


def test_the_swings_of_slow_noise_are_no_modes():
    random = np.random.default_rng(0)
    causes = lingering(random, (500, 4), 0.98)
    readings = causes @ random.normal(size=(4, 52)) + 0.3 * random.normal(size=(500, 52))
    state = (causes[:, :3] > 0) @ [1, 2, 4]
    assert set(join_states(state, 8, readings / readings.std(axis=0), state * 0)) == {0}


def test_a_machine_with_accepted_conditions_alone_has_not_deviated():
    log = faulty(temperature=TEMPERATURE + 8)
    events = monitord.read(log.drop("mode"), compressor_model().columns).events
    (pattern,) = raised(replayed(log))["pattern"]
    for accepted, deviated in [((pattern,), 0), (("frozen: current",), 1)]:
        engine = Engine(compressor_model())
        engine.update(Updates(revision=1, accepted=accepted))
        engine.process(events)
        assert listed(engine, status="deviated")[1] == deviated


def test_long_form_teaches_the_same_spreads_as_wide_form():
    model = monitord.train(long_form(compressor(5)), sensor_name="tag", sensor_value="value")
    assert normal_of(model).modes.spread == pytest.approx(np.tile(NOISE, (3, 1)), rel=0.15)


def test_a_sensor_that_comes_back_is_in_step_with_the_one_that_it_moves_with():
    log = compressor(6, seed=4).with_columns(pl.when(pl.int_range(pl.len()) % 60 < 40).then("pressure"))
    assert set(raised(replayed(log))["deviation"]) == {"missing"}
