"""A machine's intentions are its modes, however its readings arrive."""

import numpy as np
import polars as pl
import pytest

import monitord
from monitord_splitting.modes import _by_level
from tests.plants import SENSORS, compressor, long_form

LEVELS = {"idle": "low", "unload": "medium", "load": "high"}


def in_long_form(log):
    return long_form(log).join(log.select("time", "mode"), on="time", maintain_order="left")


def at_different_rates(log):
    place = pl.col("tag").replace_strict(SENSORS, range(4), return_dtype=pl.Int64)
    kept = in_long_form(log).filter(pl.col("time").dt.minute() % (1 + 3 * place) == 0)
    return kept.with_columns(pl.col("time") + pl.duration(seconds=13 * place))


def machine(seed):
    return compressor(3, seed)


def fleet(seed):
    offsets = 3 * np.random.default_rng(0).normal(size=(6, 4))
    return pl.concat(compressor(1, seed + each, f"C{each}", offsets[each]) for each in range(6))


@pytest.mark.parametrize(
    "made",
    [
        machine,
        fleet,
        lambda seed: in_long_form(machine(seed)),
        lambda seed: at_different_rates(machine(seed)),
    ],
    ids=["wide", "fleet", "long", "rates"],
)
def test_modes_are_found_named_and_followed(made):
    model, later = monitord.train(made(0).drop("mode"), sensors=SENSORS), made(10).sort("time", "case")
    assert sorted(each.split()[0] for each in model.hmm.intentions) == ["high", "low", "medium"]
    found = monitord.replay(model, later).filter(trigger="event")["intention"].str.split(" ").list.first()
    assert (found == later["mode"].replace(LEVELS)).mean() > 0.99


def test_a_switch_keeps_modes_apart():
    valve = pl.when(pl.col("mode") == "load", pl.int_range(pl.len()) // 20 % 2 == 0)
    log = machine(0).with_columns(valve=valve.then(pl.lit("open")).otherwise(pl.lit("shut")))
    assert len(monitord.train(log, sensors=[*SENSORS, "valve"]).hmm.intentions) == 4


def test_many_modes_go_by_their_readings():
    names = _by_level("speed", np.array([1480.2, 0.0, 12.34, 1481.0]))
    assert names == ("speed near 1480", "speed near 0", "speed near 12.3", "speed near 1480 (2)")
