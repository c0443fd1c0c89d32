"""Remaining life of units that wear out."""

import numpy as np
import polars as pl
import pytest
import scipy

import monitord
from monitord.engine import Engine
from monitord.predictors.features.feature import Feature
from monitord.predictors.remaining.fit_wear import _UNITS, _backward
from monitord.predictors.remaining.network import Layers, Network, forward

SENSORS = ["a", "b", "c"]


def units(count, seed):
    """Each has levels of its own, and wears ever faster until its `left` cycles are used up."""
    random, frames = np.random.default_rng(seed), []
    for case, life in enumerate(random.integers(60, 140, count)):
        left = np.arange(life)[::-1]
        readings = np.outer(np.exp(-left / 25), [6, -4, 3]) + random.normal(size=(life, 3))
        frame = pl.DataFrame(readings + 0.3 * random.normal(size=3), SENSORS)
        frames.append(frame.with_columns(case=case, time=np.arange(life), left=left))
    return pl.concat(frames)


@pytest.fixture(scope="module")
def model():
    return monitord.Model.from_bytes(monitord.train(units(60, 0), sensors=SENSORS).to_bytes())


def test_the_end_is_foreseen_and_the_interval_holds(model):
    later = units(100, 1)
    estimates = monitord.replay(model, later).filter(trigger="event").sort(pl.col("case").cast(int), "index")
    both = estimates.with_columns(later["left"]).filter(pl.col("left") > 0)
    error = (pl.col("remaining_seconds") - pl.col("left")).abs()
    held = pl.col("left").is_between("remaining_seconds_p10", "remaining_seconds_p90")
    assert model.readout.time.network
    assert both.filter(pl.col("left") <= 25).select(error.mean()).item() < 2.5
    assert both.select(held.mean()).item() == pytest.approx(0.8, abs=0.08)


def test_batching_and_a_silent_sensor_do_no_harm(model):
    events = monitord.read(units(3, 2).with_columns(c=None), model.columns).events
    engine, whole = Engine(model), Engine(model).process(events).estimates
    parts = pl.concat(engine.process(each).estimates for each in events.iter_slices(7))
    assert parts["remaining_seconds"].equals(whole["remaining_seconds"])
    assert whole["remaining_seconds"].is_between(0, 200).fill_null(False).all()


def test_the_network_equals_its_formula():
    random, features = np.random.default_rng(0), [Feature("index"), Feature("elapsed")]
    centre, bias, output = random.normal(size=2), *random.normal(size=(2, 5))
    weights, values = random.normal(size=(2, 5)), random.normal(size=(2, 9)).astype(np.float32)
    values[0, 0] = np.nan
    network = Network(
        features=features[::-1], centre=centre, weights=weights, bias=bias, output=output, offset=2
    )
    expected = 2 + np.tanh(bias + np.nan_to_num(values[::-1].T - centre) @ weights) @ output
    assert forward(Layers.of(network, features), values) == pytest.approx(expected, abs=1e-5)


def test_the_gradient_equals_finite_differences():
    random = np.random.default_rng(0)
    data = random.normal(size=(20, 2)), random.normal(size=20), random.random(20)

    def parts(flat):
        first, *others = np.split(flat, _UNITS * np.array([2, 3, 4]))
        return first.reshape(2, _UNITS), *others

    flat, gradient = random.normal(size=4 * _UNITS + 1), np.zeros(4 * _UNITS + 1)
    _backward(*data, parts(flat), parts(gradient))
    expected = scipy.optimize.approx_fprime(flat, lambda at: _backward(*data, parts(at), parts(0 * at)))
    assert gradient == pytest.approx(expected, abs=1e-4)
