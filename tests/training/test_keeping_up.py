import functools

import polars as pl
import pytest

import monitord
from monitord.engine import Engine, Updates
from monitord.events.cases import Cases
from monitord.simulation.orders import orders
from monitord.training.censoring import with_open_cases
from monitord.training.challenge import compare, finished_cases, recent_cases
from monitord.training.changes import changes
from monitord.training.drift import DriftWatch
from tests.models import START, order_log, order_model


def plain(count, seed, start=START, per_second=2):
    return orders(count, start, per_second, 0, seed).drop("intention")


def with_new_step(log):
    return log.with_columns(pl.col("activity").replace("Book payment", "Check fraud"))


def slower(log):
    late = (pl.col("activity") == "Hand to carrier").cum_sum().over("case")
    return log.with_columns(pl.col("time") + pl.duration(seconds=6 * late)).sort("time", maintain_order=True)


def new_opening(log):
    return log.with_columns(pl.col("activity").replace("Place order", "Open basket"))


def paced(log, factor):
    began = pl.col("time").first().over("case")
    return log.with_columns(time=began + (pl.col("time") - began) * factor).sort("time", maintain_order=True)


def without_ranges():
    """As earlier releases stored it."""
    facts = {name: each for name, each in order_model().training.items() if name != "drift_ranges"}
    return order_model().replace(training=facts)


def drifts(log, model=None, watch=None, engine=None):
    model = model or order_model()
    engine, watch = engine or Engine.restore({}, model), watch or DriftWatch(model)
    found = (watch.update(engine.process(part).batch, engine.endings()) for part in log.iter_slices(1000))
    return [each for each in found if each]


@pytest.mark.parametrize("per_second", [2, 200])
def test_a_steady_stream_raises_no_drift_even_as_it_fills_and_drains(per_second):
    assert drifts(plain(15_000, 1, per_second=per_second)) == []


@pytest.mark.parametrize(
    ("change", "words"),
    [(with_new_step, "Check fraud is new"), (slower, "The wait after Print label is now 7")],
)
def test_a_change_is_caught_within_a_few_hundred_cases_and_named(change, words):
    before, after = plain(2000, 1), change(plain(300, 2, START + 1000))
    (drift,) = drifts(pl.concat([before, after]).sort("time", maintain_order=True))
    assert drift.since.timestamp() == pytest.approx(START + 1020, abs=40)
    assert words in changes(order_model(), after)[0]
    assert changes(order_model(), before) == []


@pytest.mark.parametrize("model", [order_model, without_ranges])
@pytest.mark.parametrize(
    "change", [with_new_step, new_opening, lambda log: paced(log, 5), lambda log: paced(log, 0.3)]
)
def test_a_change_that_is_there_from_the_start_is_reported_once(model, change):
    (drift,) = drifts(change(plain(1000, 2)), model())
    assert drift.since.timestamp() == pytest.approx(START, abs=5)
    assert drift.cases < 400


@pytest.mark.parametrize("model", [order_model, without_ranges])
@pytest.mark.parametrize("per_second", [2, 50])
def test_no_drift_comes_of_starting_midway_or_of_a_restart_or_a_swap(model, per_second):
    log = plain(4000, 1, per_second=per_second)
    before, after = log[: log.height // 3], log[log.height // 3 :]
    assert drifts(after, model()) == []
    for earlier in (model(), model().replace(name="other")):
        engine = Engine.restore({}, earlier)
        engine.process(before)
        engine.endings()
        engine.use(model())
        assert drifts(after, model(), engine=engine) == []


def test_a_training_log_that_wobbles_is_no_drift_to_its_own_model():
    log = pl.concat([paced(plain(600, seed, START + 300 * seed), 1 + seed % 2) for seed in range(4)])
    log = log.sort("time", maintain_order=True)
    assert drifts(log, monitord.train(log)) == []


@pytest.mark.parametrize("cases", [20, 50])
def test_new_cases_are_no_drift_to_a_model_that_learned_from_few(cases):
    assert drifts(plain(3000, 1), monitord.train(plain(cases, 6))) == []


def test_a_stream_that_deviates_from_the_start_is_reported_once():
    def stream(seed):
        return plain(1500, seed, per_second=0.02).with_columns(case=pl.lit("shop"))

    model = monitord.train(stream(0)[:8000])
    assert drifts(stream(1), model) == []
    assert len(drifts(with_new_step(stream(1)), model)) == 1


def test_a_later_watch_reports_only_what_is_new():
    model, log = order_model(), paced(plain(1200, 2), 0.3)
    assert len(drifts(log, watch=(first := DriftWatch(model)))) == 1
    assert drifts(log, watch=DriftWatch(model, True, first.normal)) == []
    assert drifts(log, watch=DriftWatch(model, True)) == []
    assert len(drifts(with_new_step(log), watch=DriftWatch(model, True, first.normal))) == 1


@pytest.mark.parametrize(("per_second", "events"), [(200, 1500), (200, 20_000), (20, 1500), (20, 8000)])
def test_a_retraining_takes_no_open_case_for_a_finished_one(per_second, events):
    model, window = order_model(), plain(3000, 1, per_second=per_second)[:events]
    done = set(window.filter(pl.col("activity").is_in(["Close order", "Cancel order"]))["case"])
    recent = recent_cases(window, model, Updates())
    assert finished_cases(pl.concat(recent), model.columns, model) == len(done)
    assert finished_cases(window, model.columns) <= len(done)
    learned = with_open_cases(Cases.of(recent.training, model.columns))
    assert set(learned.select(learned.ended).events["case"]) == done & set(recent.training["case"])


def test_cases_with_a_new_last_step_finish():
    model, log = (
        order_model(),
        plain(400, 1).with_columns(pl.col("activity").replace("Close order", "Archive")),
    )
    assert finished_cases(pl.concat(recent_cases(log, model, Updates())), model.columns, model) > 300


@functools.cache
def challenger():
    recent = recent_cases(with_new_step(slower(plain(600, 3))), order_model(), Updates())
    return monitord.train(recent.training.drop("open_chance")), recent.held_out


def test_only_a_clear_win_is_better():
    model, held_out = challenger()
    won = compare(order_model(), model, held_out)
    assert won.verdict == "better"
    assert won.scores["deviating_share"].challenger < 0.05 < 0.8 < won.scores["deviating_share"].champion
    assert compare(order_model(), model, plain(200, 4)).verdict == "worse"
    assert compare(order_model(), order_model(), plain(200, 4)).verdict == "unclear"
    assert compare(order_model(), model, held_out.head(40)).verdict == "unclear"


def test_faults_and_cases_cut_by_the_window_stay_out_of_retraining():
    log = order_log(400, faulty=0.2).drop("intention")
    window, faults = log[1000:], Updates(faults=("unknown_activity: Override by hand",))
    training, held_out = recent_cases(window, order_model(), faults)
    assert not set(training["case"]) & set(held_out["case"])
    overridden = set(log.filter(activity="Override by hand")["case"])
    assert {*training["case"], *held_out["case"]} == set(window["case"]) - set(
        log[:1000]["case"]
    ) - overridden
