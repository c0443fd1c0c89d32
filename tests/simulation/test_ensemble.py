from pathlib import Path

import numpy as np
import polars as pl
import pytest

import monitord
from monitord.simulation.ensemble import observe, run_ensemble
from monitord.simulation.process import Process
from monitord.units import DAY, HOUR

EXAMPLES = Path(__file__).parents[2] / "examples"


def lasting(days, **more):
    return {"min": f"{days}d", "max": f"{days}d", **more}


@pytest.mark.parametrize(
    ("cranes", "expected"),
    [
        (2, [("a + b", 2, "crane+crew"), ("b", 3, "crane+crew"), ("c", 4, "nothing")]),
        (1, [("a", 2, "crane"), ("b", 5, "crane+crew"), ("c", 6, "nothing")]),
    ],
)
def test_activities_run_side_by_side_unless_they_contend(cranes, expected):
    activities = {
        "a": lasting(2, needs="crane"),
        "b": lasting(3, needs=["crew", "crane"]),
        "c": lasting(1, after=["a", "b"]),
    }
    process = Process(activities=activities, resources={"crane": cranes, "crew": 1})
    ensemble = run_ensemble(process, 1, 0)
    shown = dict(observe(process, ensemble, 0, every=HOUR).select("intention", "observation").rows())
    stretches = [(ensemble.names[kind], end / DAY) for _, _, end, kind in ensemble.stretches.rows()]
    assert [(name, end, shown[name]) for name, end in stretches] == expected


def test_overlapping_interruptions_delay_only_what_they_stop_and_lose_no_work():
    stoppage = {"every": "4d", "mean": "1d", "stops": "a"}
    process = Process(
        activities={"a": lasting(10), "b": lasting(5, after="a")},
        interruptions={"rain": stoppage, "strike": stoppage},
    )
    ensemble = run_ensemble(process, 300, 0)
    days = np.zeros((300, len(ensemble.names)))
    for run, start, end, kind in ensemble.stretches.rows():
        days[run, kind] += (end - start) / DAY
    assert ensemble.names == ("a", "a (rain)", "a (strike)", "b")
    assert np.allclose(days[:, [0, 3]], [10, 5])
    assert days[:, 1:3].sum(axis=1).mean() == pytest.approx(10 / 0.8**2 - 10, rel=0.12)


def test_sensors_read_as_stated_and_the_truth_adds_up():
    log = monitord.simulate(EXAMPLES / "terminal.toml", 400, observations=(20, 30))
    assert log.equals(monitord.simulate(EXAMPLES / "terminal.toml", 400, observations=(20, 30)))
    assert log["time"].is_sorted()
    cases = log.group_by("case").agg(pl.len(), drift=(pl.col("elapsed") + pl.col("remaining")).std())
    assert (cases["len"].min(), cases["len"].max()) == (20, 30)
    assert cases["drift"].max() < 1e-3
    assert log["crane_up"].is_null().mean() == pytest.approx(0.2, abs=0.02)
    assert log.filter(intention="Tanks")["crane_up"].mean() == pytest.approx(0.9, abs=0.03)
    heat = log.filter(intention="Commissioning")["heat"]
    assert (heat.mean(), heat.std()) == pytest.approx((9, 3), abs=0.3)


def test_joined_runs_are_one_stream_with_a_steady_beat():
    log = monitord.simulate(EXAMPLES / "sequential.toml", 1000, every="20h", joined=True)
    assert log["case"].n_unique() == 1
    assert log["time"].diff().drop_nulls().dt.total_seconds(fractional=True).to_numpy() == pytest.approx(
        20 * HOUR
    )
    assert (log["intention"] == "Third").mean() == pytest.approx(163 / 340, abs=0.01)
