import functools

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import monitord
from monitord.engine import Engine
from monitord.events.cases import Cases
from monitord.model import Model
from monitord.predictors.boosting.booster import Binned, Booster, Recipe
from monitord.predictors.boosting.forest import Trees, predict
from monitord.predictors.features.feature import Feature
from monitord.predictors.intention.fitting import _CrossEntropy
from monitord.training.trace import feature_values
from tests.models import order_log, order_model


def shifts(count, seed):
    """The label depends on how often `fix` has happened and on the hour, which no small chain can know."""
    random = np.random.default_rng(seed)
    case = np.repeat(np.arange(count), 30)
    log = pl.DataFrame(
        {
            "case": case,
            "time": 1.7e9 + case * 20_000 + np.tile(np.arange(30) * 900, count),
            "activity": random.choice(["fix", "test", "wait"], len(case)),
            "noise": random.random(len(case)) < 0.2,
        }
    )
    tired = (pl.col("activity") == "fix").cum_sum().over("case") > 5
    night = pl.col("time") % 86_400 < 6 * 3600
    return log.with_columns(
        label=pl.when(night).then(pl.lit("night")).otherwise((tired ^ pl.col("noise")).cast(pl.String))
    )


@functools.cache
def shift_model():
    return Model.from_bytes(monitord.train(shifts(150, 0), label="label").to_bytes())


def test_the_readout_learns_what_the_chain_cannot_and_knows_how_often_it_is_right():
    log = shifts(300, 1).sort("time", maintain_order=True)
    with_it, without = (
        monitord.replay(model, log).filter(trigger="event")
        for model in (shift_model(), shift_model().replace(readout=None))
    )
    right = with_it["intention"] == log["label"]
    assert right.mean() > 0.82 > (without["intention"] == log["label"]).mean() + 0.05
    about = with_it["confidence"].is_between(0.7, 0.9)
    assert about.mean() > 0.4
    assert right.filter(about).mean() == pytest.approx(with_it["confidence"].filter(about).mean(), abs=0.03)


def test_batches_and_restores_do_not_change_a_readout():
    events = monitord.read(shifts(4, 2), shift_model().columns).events
    store, parts = {}, []
    for size, start in zip([1, 1, 2, 17, 99], [0, 1, 2, 4, 21], strict=True):
        engine = Engine.restore(store, shift_model())
        parts.append(engine.process(events.slice(start, size)).estimates)
        store |= engine.changes()
    assert_frame_equal(pl.concat(parts), Engine(shift_model()).process(events).estimates, check_exact=True)


def test_features_equal_their_definitions():
    model = order_model().replace(columns=order_model().columns.replace(timezone="Asia/Kolkata"))
    cases = Cases.of(order_log(), model.columns)
    on, time = pl.col("activity") == "Pick item", pl.col("time").to_physical() / 1e6
    place, local = pl.int_range(pl.len()), pl.col("time").dt.convert_time_zone("Asia/Kolkata").dt
    gap = time.diff().fill_null(0)
    definitions = {
        Feature("count", "activity", "Pick item"): on.cum_sum(),
        Feature("steps", "activity", "Pick item"): place - pl.when(on).then(place).forward_fill(),
        Feature("ago", "activity", "Pick item"): time - pl.when(on).then(time).forward_fill(),
        Feature("first", "activity", "Pick item"): time - pl.when(on).then(time).cum_min().forward_fill(),
        Feature("last", "gap"): gap,
        Feature("early", "gap"): pl.when(place < 20).then(gap.cum_sum() / (place + 1)).forward_fill(),
        Feature("long", "gap"): gap.cum_sum() / (place + 1),
        Feature("hour"): local.hour() + local.minute() / 60 + local.second() / 3600,
        Feature("weekday"): local.weekday() - 1,
    }
    names, values = feature_values(model, cases, list(definitions))
    for feature, definition in definitions.items():
        expected = cases.events.select(definition.over("case").cast(pl.Float64).fill_null(1e30)).to_series()
        assert values[names.index(feature)] == pytest.approx(expected.to_numpy(), rel=1e-4, abs=1e-4), feature


def test_a_stored_forest_predicts_what_was_fitted():
    random = np.random.default_rng(0)
    values = random.normal(size=(3, 1500)).astype(np.float32)
    values[1, ::7] = np.nan
    names, truth = [Feature("last", name) for name in "abc"], (values[0] > 0.3) * 1 + np.isnan(values[1])
    booster = Booster(
        Binned.of(names, values),
        _CrossEntropy(truth, 3),
        np.zeros((3, 1500)),
        np.arange(1000),
        Recipe(30, 3, 0.3),
        0,
    )
    for _ in range(30):
        booster.grow()
    scores = predict(Trees.of(booster.forest(), names), values)
    assert scores == pytest.approx(booster.scores, abs=1e-5)
    assert (scores.argmax(axis=0) == truth)[1000:].mean() > 0.95


def test_the_clocks_lean_toward_the_latest_cases():
    case = np.repeat(np.arange(18), 2)
    # Too few cases for a forest. The early ones are slow, and the majority.
    taken = np.tile([0, 1], 18) * np.where(case < 10, 900 - case, 100 + case)
    log = pl.DataFrame(
        {"case": case, "time": 1.7e9 + case * 5000 + taken, "activity": ["Ask", "Answer"] * 18}
    )
    assert monitord.replay(monitord.train(log), log.head(1))["remaining_seconds"][0] < 200
