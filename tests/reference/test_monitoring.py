"""A model of a process, as an analyst uses it."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import polars as pl
import pytest

import monitord
from monitord.simulation.process import Process
from monitord.units import DAY
from tests.daemon.harness import monitord as command

NARROW = Path(__file__).parents[2] / "examples" / "narrow.toml"
START = datetime(2025, 1, 1, tzinfo=UTC)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("narrow") / "narrow.model"
    command("train", NARROW, "-o", path, "--set", "runs=500")
    return path


@pytest.fixture(scope="module")
def model(path):
    return monitord.load(path)


def seen(*looks):
    """From (day, observation)."""
    rows = [("site", START + timedelta(day), observation) for day, observation in looks]
    return pl.DataFrame(rows, ["case", "time", "observation"], orient="row")


@pytest.mark.takes(4)
def test_on_fresh_runs_the_interval_holds_and_elapsed_time_beats_the_mean(model):
    log = monitord.simulate(NARROW, 600, seed=5)
    found, elapsed = monitord.replay(model, log), log["elapsed"]
    assert found["trigger"].unique().to_list() == ["event"]
    held = log["remaining"].is_between(found["remaining_seconds_p10"], found["remaining_seconds_p90"])
    assert held.mean() == pytest.approx(0.8, abs=0.05)
    assert (found["elapsed_seconds"] - elapsed).abs().mean() < (elapsed - elapsed.mean()).abs().mean() / 2


def test_a_repeating_process_is_followed_through_run_after_run():
    process = Process.load(NARROW).replace(repeat=True)
    model = monitord.train(process, settings={"runs": 200, "phases": 8})
    log = monitord.simulate(process, 100, every="2d", joined=True, seed=5)
    found = monitord.replay(model, log)
    assert (
        log["remaining"].is_between(found["remaining_seconds_p10"], found["remaining_seconds_p90"]).mean()
        > 0.7
    )
    assert (found["remaining_seconds"] - log["remaining"]).abs().mean() < 5 * DAY


@pytest.mark.parametrize("size", [1, 7])
def test_batches_change_no_estimate(model, size):
    events = monitord.read(monitord.simulate(NARROW, 15), model.columns).events
    engine = monitord.Engine(model, monitord.Rules())
    pieces = pl.concat(engine.process(piece).estimates for piece in events.iter_slices(size))
    assert pieces.equals(monitord.Engine(model, monitord.Rules()).process(events).estimates)


def test_a_case_first_seen_midway_has_its_past_inferred(model):
    first = monitord.replay(model, seen((0, "C"))).row(0, named=True)
    assert (first["intention"], first["confidence"]) == ("Test", pytest.approx(0.7, abs=0.01))
    assert 20 < first["elapsed_seconds"] / DAY < 30


def test_silence_neither_stalls_nor_closes(model):
    log = pl.concat(
        [seen((0, "A")), seen((1, "A"), (400, "A"), (800, "A")).with_columns(case=pl.lit("other"))]
    )
    assert monitord.replay(model, log, at="2030-01-01").filter(case="site")["deviation"].to_list() == [
        None,
        None,
    ]


def test_hindsight_shows_the_activities_between_observations(model):
    visits = monitord.hindsight(model, seen((0, "A"), (1, "A"), (32, "D"), (33, "D")), segments=True)
    expected = [("Prepare", False), ("Build", True), ("Test", True), ("Ship", False)]
    assert visits.select("intention", "unobserved").rows() == expected


def test_replay_and_the_daemon_project_a_case_alike(model, path, start, tmp_path):
    log, at = seen((0, "A"), (2, "A"), (4, "A")), "2025-01-23T00:00:00Z"
    *_, last, projected = monitord.replay(model, log, at=at).rows(named=True)
    assert (last["intention"], projected["intention"]) == ("Prepare", "Test")
    assert projected["elapsed_seconds"] - last["elapsed_seconds"] == pytest.approx(18 * DAY)
    assert (last["remaining_seconds"] - projected["remaining_seconds"]) / DAY == pytest.approx(18, abs=1)

    daemon = start("--model", path, "--state-dir", tmp_path / "state").ready()
    daemon.post(log.write_ndjson().encode().splitlines())
    served = daemon.get(f"/api/v1/cases/site?at={at}")
    for field in ("intention", "confidence", "elapsed_seconds", "remaining_seconds"):
        assert served[field] == pytest.approx(projected[field])
    assert served["finished_probability"] < 0.05
    assert daemon.get("/api/v1/cases/site?at=2026-01-01T00:00:00Z")["finished_probability"] > 0.99


def test_a_simulated_log_needs_no_flags(path, tmp_path):
    log = tmp_path / "made.csv"
    command("simulate", NARROW, "--cases", 15, "--observations", "4-8", "-o", log)
    assert json.loads(command("evaluate", path, log, "--label", "intention", "--json").stdout)["intentions"]
    assert monitord.train(log).columns.sensors == ("observation",)
    with pytest.raises(monitord.InputError, match="needs a process"):
        monitord.train(log, method="reference")
