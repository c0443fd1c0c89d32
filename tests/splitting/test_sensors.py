import numpy as np
import polars as pl
import pytest

import monitord
from monitord.model import Binary, Categorical, Gaussian


def table(rng, cases=20, length=60):
    """Cases that pass from a cool phase to a hot one."""
    case, second = np.divmod(np.arange(cases * length), length)
    hot = second >= rng.integers(20, 40, cases)[case]
    return pl.DataFrame(
        {
            "case": case.astype(str),
            "time": 10 * second,
            "heat": 20 + 5 * hot + rng.normal(size=len(hot)),
            "fan": hot.astype(int),
            "mode": np.where(hot, "run", "rest"),
            "phase": np.where(hot, "hot", "cool"),
        }
    )


def agreement(model, frame):
    """The accuracy when each intention takes its commonest phase."""
    found = monitord.replay(model, frame).filter(trigger="event").sort("case", "index")["intention"]
    votes = frame.sort("case", "time").with_columns(found).group_by("intention", "phase").len()
    return votes.group_by("intention").agg(pl.max("len"))["len"].sum() / frame.height


@pytest.fixture
def frame():
    return table(np.random.default_rng(0))


def test_repeats_and_dropouts_of_discrete_sensors_are_no_evidence(frame):
    sensors = ["fan", "mode"]
    model = monitord.train(frame, sensors=sensors)
    dropouts = frame.with_columns(pl.col("time") + 1, fan=pl.lit(None, pl.Int64))
    assert model.hmm.clock == "changes"
    assert [type(emission) for emission in model.hmm.emissions] == [Binary, Categorical]
    assert agreement(model, frame) == 1
    doubled = monitord.train(pl.concat([frame, dropouts]), sensors=sensors)
    np.testing.assert_allclose(doubled.hmm.transition, model.hmm.transition)


def test_numeric_sensors_give_gaussians_and_rates(frame):
    model = monitord.train(frame, sensors=["heat", "mode"], label="phase")
    hmm = model.hmm
    assert (hmm.clock, hmm.midway, hmm.paths) == ("time", 0.01, (("cool",), ("hot",)))
    assert isinstance(hmm.emissions[0], Gaussian)
    assert hmm.emissions[0].mean == pytest.approx([20, 25], abs=0.15)
    assert hmm.emissions[0].spread == pytest.approx([1, 1], abs=0.1)
    assert 1 / hmm.transition[0, 1] == pytest.approx(10 * (frame["phase"] == "cool").sum() / 20, rel=0.02)


def test_phases_are_found_beside_constant_missing_and_nearly_constant_sensors(frame):
    row = pl.int_range(pl.len())
    frame = frame.with_columns(
        heat=pl.when(row % 7 > 0).then("heat"),
        fixed=5.0,
        odd=pl.when(row == pl.len() - 1).then(7.5).otherwise(7.0),
    )
    model = monitord.train(frame, sensors=["heat", "fixed", "odd"])
    assert agreement(model, frame) > 0.97
    assert model.hmm.emissions[2].spread.min() > 0.1


def test_wearing_machines_pass_through_numbered_phases_whatever_their_offsets():
    rng = np.random.default_rng(0)
    case, cycle = np.divmod(np.arange(40 * 120), 120)
    offsets = rng.normal(size=(40, 4))[case]
    readings = 8 * (cycle[:, None] / 120) ** 3 + offsets + 0.5 * rng.normal(size=offsets.shape)
    frame = pl.DataFrame(readings, schema=list("abcd")).with_columns(case=case)
    model = monitord.train(frame, sensors=list("abcd"))
    found = monitord.replay(model, frame).filter(trigger="event")
    phases = found.group_by("intention").agg(pl.mean("index"), pl.n_unique("case")).sort("index")
    assert 3 <= phases.height <= 6
    assert [name[:8] for name in phases["intention"]] == [f"Phase {n + 1}:" for n in range(phases.height)]
    assert phases["case"].min() >= 30


def test_an_untimed_stream_steps_by_rows(frame):
    hmm = monitord.train(frame.select("heat"), sensors="heat").hmm
    assert hmm.clock == "events"
    assert hmm.size >= 2
    assert hmm.occupancy @ hmm.end < 1e-3


def test_a_few_labelled_cases_name_the_top_level(frame):
    few = frame.with_columns(pl.when(pl.col("case") == "0").then("phase"))
    model = monitord.train(few, sensors="heat", label="phase")
    assert model.hmm.intentions == ("cool", "hot")
    assert agreement(model, frame) > 0.97


def test_a_label_that_lives_between_equal_samples_is_kept(frame):
    frame = frame.with_columns(phase=pl.when(pl.col("time") == 30).then(pl.lit("a/b")).otherwise("phase"))
    model = monitord.train(frame, sensors="fan", label="phase")
    assert set(model.hmm.intentions) == {"cool", "a/b", "hot"}
    assert "a/b" not in monitord.replay(model, frame)["intention"]


def test_there_are_as_many_intentions_as_labels():
    number = np.tile(np.arange(60), 3)
    log = pl.DataFrame({"case": np.arange(180) // 60, "activity": number % 7, "goal": number}).cast(pl.String)
    assert monitord.train(log, label="goal").hmm.intentions == tuple(map(str, range(60)))
