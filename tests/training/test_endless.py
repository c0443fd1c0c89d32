"""Machines that never stop get no countdown to the end of the export."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import monitord
from monitord.daemon.retraining.job import Job
from monitord.daemon.retraining.training import do
from monitord.errors import InputError

SAMPLES = 300


def fleet(first_samples=(0, 0, 0), start=datetime(2026, 3, 1)):
    rng, frames = np.random.default_rng(0), []
    for machine, first in enumerate(first_samples):
        minutes = np.arange(first, SAMPLES)
        times = [start + timedelta(minutes=int(each)) for each in minutes]
        power = 10.0 * (minutes // 20 % 2) + rng.normal(size=len(minutes))
        frames.append(pl.DataFrame({"case": f"m{machine}", "time": times, "power": power}))
    return pl.concat(frames)


@pytest.mark.parametrize(("log", "endless"), [(fleet(), None), (fleet((0, 100, 200)), True)])
def test_a_fleet_gets_no_time_remaining(log, endless):
    model = monitord.train(log, sensors="power", endless=endless)
    estimates = monitord.replay(model, log)
    assert not model.limits.ends
    for field in ("remaining_seconds", "expected_end", "finished_probability"):
        assert estimates[field].is_null().all()
    assert monitord.evaluate(model, log)["time_remaining"] is None


@pytest.mark.parametrize(
    ("log", "endless"),
    [
        (fleet(), False),
        (fleet((0, 0, 100)), None),
        (fleet(start=datetime(1970, 1, 1)), None),
        (fleet().gather_every(13), None),
    ],
    ids=["refused", "a shorter case", "cycles", "few events"],
)
def test_other_cases_end(log, endless):
    columns = monitord.read(log, sensors="power", endless=endless).columns
    assert not columns.endless
    assert "endless" not in columns.model_dump()  # which would change the hash


def test_no_case_can_both_end_and_be_endless():
    with pytest.raises(InputError, match="leave one out"):
        monitord.read(fleet().with_columns(activity=pl.lit("Stop")), end="Stop", endless=True)


def test_a_first_model_and_its_successor_stay_endless():
    log = monitord.read(fleet((0, 50, 100)), sensors="power", endless=True)
    job = Job("fleet", log.columns.model_dump_json(), fewest_cases=5)
    first = do(job, log.events).challenger
    successor = do(job, log.events, first).challenger
    assert not first.limits.ends
    assert not successor.limits.ends
