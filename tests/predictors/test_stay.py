"""The time left in a mode, against the distribution that the stays were drawn from."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest

import monitord
from monitord.engine import Engine
from monitord.predictors.stay.fitting import _mode
from monitord.predictors.stay.following import FOUND, MODE, SINCE, WIDTH, follow
from tests.plants import MINUTES, SENSORS, compressor, compressor_model

LEFT = "mode_remaining_seconds"


@pytest.fixture(scope="module")
def log():
    return compressor(1, seed=5)


@pytest.fixture(scope="module")
def estimates(log):
    return monitord.replay(compressor_model(), log).filter(trigger="event")


def test_it_is_the_median_given_how_long_the_stay_has_lasted(log, estimates):
    visit = pl.col("mode").rle_id()
    usual, lasted = pl.col("mode").replace_strict(MINUTES), pl.int_range(pl.len()).over(visit)
    median = (pl.max_horizontal(0.7 * usual, lasted) + 1.3 * usual) / 2 - lasted  # of a uniform length
    errors = log.with_columns(error=(estimates[LEFT] / 60 - median).abs() / usual).filter(visit > 0)["error"]
    assert errors.mean() < 0.04
    assert errors.max() < 0.1


def test_it_moves_in_silence(log, estimates):
    row = log["mode"].index_of("load") + 5
    later = monitord.replay(compressor_model(), log[: row + 1], at=log["time"][row] + timedelta(minutes=2))
    assert later[LEFT][-1] == pytest.approx(estimates[LEFT][row] - 120, abs=1)


def test_batching_changes_nothing(log, estimates):
    model = compressor_model()
    engine, events = Engine(model), monitord.read(log, model.columns).events
    parts = pl.concat(engine.process(each).estimates for each in events.iter_slices(37))
    assert parts.filter(trigger="event")[LEFT].equals(estimates[LEFT])


def test_it_is_scored_beside_a_lookup(log, estimates):
    scores = monitord.evaluate(compressor_model(), log)["mode_remaining"]
    visit = pl.col("mode").rle_id()
    left = 60 * (pl.len() - pl.int_range(pl.len())).over(visit)
    ended = log.with_columns(estimates[LEFT], left=left).filter(visit < visit.max())
    assert scores["events"] == len(ended)
    assert scores["error_seconds"] == pytest.approx((ended[LEFT] - ended["left"]).abs().mean(), abs=0.01)
    assert scores["error_seconds"] < scores["lookup_error_seconds"]


def test_cases_that_end_have_none(log):
    runs = log.with_columns(case=pl.int_range(pl.len()) // 240)
    model = monitord.train(runs, sensors=SENSORS, endless=False)
    assert "stay" not in model.predictors
    assert monitord.replay(model, runs)[LEFT].is_null().all()


def test_joined_intentions_have_none_and_the_others_keep_theirs(log, estimates):
    model = compressor_model()
    renamed = monitord.replay(monitord.rename(model, "1=Both", "2=Both"), log).filter(trigger="event")
    assert renamed.filter(intention="Both")[LEFT].is_null().all()
    kept = {"intention": model.hmm.intentions[2]}
    assert renamed.filter(**kept)[LEFT].equals(estimates.filter(**kept)[LEFT])


def test_a_flicker_does_not_end_a_stay():
    modes, stays = np.array([0] * 4 + [1] * 4 + [2, 0] + [1] * 2 + [0] * 4 + [1]), np.empty((17, WIDTH))
    follow(modes, np.arange(17.0), np.arange(17) - 1, 2.5, stays)
    assert stays[:, MODE].tolist() == modes.tolist()
    assert stays[:, SINCE].tolist() == [0] * 4 + [4] * 4 + [8, 9] + [4] * 2 + [12] * 4 + [16]
    assert stays[:, FOUND].tolist() == [1] * 4 + [0] * 13


def test_stays_without_memory_have_one_median_even_if_many_are_cut_short():
    lengths, cuts = np.random.default_rng(0).exponential([[100], [300]], (2, 20_000))
    mode = _mode(pl.DataFrame({"length": np.minimum(lengths, cuts), "ended": lengths < cuts}))
    for table in (mode.entered, mode.found):
        assert table.after(np.array([0.0, 50, 150])) == pytest.approx(100 * np.log(2), rel=0.07)


def test_a_stay_found_under_way_is_half_over():
    mode = _mode(pl.DataFrame({"length": [100.0] * 5, "ended": True}))
    assert mode.found.after(np.array([0.0, 60])) == pytest.approx([50, 20], abs=2)
    assert mode.entered.after(np.array([0.0, 60, 120])) == pytest.approx([100, 40, 10])
