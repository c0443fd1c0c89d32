import json
import re
from urllib.parse import quote

import pytest


@pytest.fixture
def daemon(start, orders, tmp_path):
    return start("--model", orders.model, "--state-dir", tmp_path / "state").ready()


def test_a_posted_event_shows_in_its_case_the_lists_and_the_counters(daemon):
    assert daemon.metric("monitord_events_total") == daemon.metric("monitord_open_cases") == 0
    assert daemon.metric("monitord_deviations_total") == daemon.metric("monitord_drifts_total") == 0
    assert daemon.get("/api/v1/cases").items() >= {"cases": [], "matches": 0}.items()
    case = "<b>a/{ü}</b> ?"
    event = json.dumps({"case": case, "activity": "order", "time": "2024-01-01T00:00:00Z"}).encode()
    reply = daemon.post([event, b" ", b'{"case":', b""])
    assert (reply["accepted"], reply["rejected"], reply["errors"][0]["line"]) == (1, 1, 3)

    path = f"/api/v1/cases/{quote(case, safe='')}"
    estimate = daemon.get(path)
    assert (estimate["case"], estimate["index"], estimate["time"]) == (case, 1, "2024-01-01T00:00:00Z")
    assert daemon.get(f"{path}?at=2024-01-01T00:10:00Z")["elapsed_seconds"] == 600
    assert [each["case"] for each in daemon.get("/api/v1/cases")["cases"]] == [case]
    assert daemon.get("/api/v1/status")["open_cases"][estimate["intention"]] == 1
    assert daemon.metric("monitord_open_cases", intention=estimate["intention"]) == 1
    assert daemon.metric("monitord_events_rejected_total", reason="not_json") == 1
    assert daemon.metric("monitord_model_info", model=estimate["model"]) == 1


def test_bad_requests_are_told_why_and_the_page_is_served(daemon):
    for path, body, status in [
        ("/api/v1/cases/nobody", None, 404),
        ("/api/v1/cases/nobody?at=soon", None, 400),
        ("/api/v1/cases?limit=0", None, 400),
        ("/api/v1/estimates?after=x", None, 400),
        ("/api/v1/events", None, 405),
        ("/api/v1/events", b"1\n" * 200_001, 413),
    ]:
        found, reply = daemon.request(path, body)
        assert (found, bool(reply["error"])) == (status, True), path
    assert daemon.post([])["accepted"] == 0
    for asset in re.findall(r'(?:src|href)="([^"]+)"', daemon.get("/")):
        assert daemon.get(f"/{asset}")
