"""The daemon's answers about the present and the past, beside those of `replay` and `forecast`."""

import json
from datetime import datetime, timedelta
from urllib.parse import quote

import pytest

import monitord
from monitord.events.output.writers import json_lines
from tests.daemon.harness import until

RULES = monitord.Rules(deadline_seconds=18_000)


@pytest.fixture
def daemon(start, orders, tmp_path, monkeypatch):
    monkeypatch.setenv("MONITORD_CASES__DEADLINE_SECONDS", "18000")
    daemon = start("--model", orders.model, "--state-dir", tmp_path / "state").ready()
    assert daemon.get("/api/v1/forecast")["at"] is None
    daemon.post(orders.lines[:1500])
    return daemon


def replayed_at(orders, time):
    lines = json_lines(monitord.replay(monitord.load(orders.model), orders.log, at=time, rules=RULES))
    return {each["case"]: each for each in map(json.loads, lines.splitlines())}


def test_a_past_time_gives_what_replay_does(daemon, orders):
    daemon.post(orders.lines[1500:])
    for event in (each for each in map(json.loads, orders.lines) if each["case"] == "order 3"):
        time = datetime.fromisoformat(event["time"]) + timedelta(seconds=500)
        found = daemon.get(f"/api/v1/cases/order%203?at={quote(time.isoformat())}")
        assert found == replayed_at(orders, time)["order 3"]
    status, reply = daemon.request("/api/v1/cases/order%203?at=2024-01-01T00:00:00Z")
    assert (status, reply["error"]) == (404, "case 'order 3' had not begun at that time")
    assert daemon.request("/api/v1/cases/nobody?at=now")[0] == 404


def test_the_list_the_gauges_and_the_forecast_are_as_of_now(daemon, orders):
    cases = daemon.get("/api/v1/cases?sort=oldest&limit=1000")["cases"]
    assert len({each["time"] for each in cases}) == 1
    elapsed = [each["elapsed_seconds"] for each in cases]
    assert elapsed == sorted(elapsed, reverse=True)
    path = f"/api/v1/cases/{quote(cases[0]['case'])}"
    assert daemon.get(f"{path}?at=now")["elapsed_seconds"] == pytest.approx(elapsed[0], abs=60)
    assert daemon.get(path)["time"] < cases[0]["time"]

    at_risk = sum(each["deadline_risk"] >= 0.8 for each in cases)
    assert 0 < at_risk < len(cases)
    assert daemon.metric("monitord_at_risk_cases") == pytest.approx(at_risk, abs=1)

    found = daemon.get("/api/v1/forecast?within=1h")
    last = json.loads(orders.lines[1499])["time"]
    expected = monitord.forecast(monitord.load(orders.model), orders.log, last, "1h", rules=RULES)
    for name in ("open", "finishing", "finishing_p10", "finishing_p90", "missing_deadline"):
        assert found[name] == pytest.approx(expected[name], abs=2)
    gauge = daemon.metric("monitord_forecast_finishing_cases", within="3600")
    assert gauge == pytest.approx(found["finishing"], abs=1)
    assert [daemon.request(f"/api/v1/forecast?within={each}")[0] for each in ("0s", "soon", "999y")] == [
        400
    ] * 3


def test_any_worker_forecasts_and_looks_back_for_the_whole_group(stream, orders):
    stream.create(2)
    first, second = stream.worker().ready(), stream.worker().ready()
    until(lambda: all(each.metric("monitord_partitions") == 1 for each in (first, second)))
    first.post(orders.lines[:600])
    found = second.get("/api/v1/forecast?within=1h")
    assert found["unclosed"] == first.get("/api/v1/overview")["open"] > found["finishing"] > 0
    assert second.get("/api/v1/map")["cases"] == first.get("/api/v1/cases?status=under_way")["matches"]
    for daemon in (first, second):
        assert daemon.get("/api/v1/cases/order%200?at=2024-01-01T02:00:00Z")["time"] == "2024-01-01T02:00:00Z"
        assert daemon.request("/api/v1/cases/order%200?at=2023-01-01T00:00:00Z")[0] == 404
