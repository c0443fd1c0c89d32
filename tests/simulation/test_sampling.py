import numpy as np
import polars as pl
import pytest

import monitord
from monitord.model import Categorical, Columns, Hmm, Model


def two_stages(clock, transition, end, **more):
    shown = Categorical(sensor="s", symbols=tuple("abcd"), probabilities=[[0.5, 0.5, 0, 0], [0, 0, 0.5, 0.5]])
    hmm = Hmm(
        paths=(("x",), ("y",)), clock=clock, start=[1, 0], transition=transition, end=end, emissions=(shown,)
    )
    return Model(name="test", columns=Columns(case="case", time="time", sensors=("s",)), hmm=hmm, **more)


def test_under_the_time_clock_stays_follow_the_rates_whatever_the_sampling():
    model = two_stages("time", [[0, 1 / 100], [0, 0]], [0, 1 / 300])
    log = monitord.simulate(model, 4000, every=10)
    assert (log["intention"] == "y").mean() == pytest.approx(300 / 405, abs=0.02)
    assert log.filter(elapsed=0)["remaining"].mean() == pytest.approx(400, rel=0.05)
    assert monitord.simulate(model, 50, observations=3).height == 150


def test_a_chain_that_never_ends_has_no_time_remaining():
    log = monitord.simulate(two_stages("time", [[0, 1 / 100], [0, 0]], [0, 0]), 5, every=10, longest=30)
    assert log.height == 150
    assert log["remaining"].is_null().all()


def test_under_the_changes_clock_a_step_is_a_change_and_readings_are_held():
    model = two_stages("changes", [[0.8, 0.2], [0, 0.8]], [0, 0.2], training={"cases": 1, "events": 70})
    log = monitord.simulate(model, 2000)
    cases = log.group_by("case").agg(pl.len(), changes=pl.col("s").rle_id().max() + 1)
    assert np.array(cases.drop("case").mean().row(0)) == pytest.approx([70, 10], rel=0.05)
    with pytest.raises(monitord.InputError, match="moves in steps"):
        monitord.simulate(model, every="1h")
