import json
import re
from urllib.parse import quote

import pytest

from tests.daemon.harness import events_by_case

CASE = "a/b#c?d=%2F <script>alert(1)</script>/timeline"
ACTIVITY = '<img src="x.png">'
PATH = f"/api/v1/cases/{quote(CASE, safe='')}"


def event(case, activity, minute):
    time = f"2024-01-01T{minute // 60:02}:{minute % 60:02}:00Z"
    return json.dumps({"case": case, "activity": activity, "time": time}).encode()


def test_a_timeline_repeats_the_estimates_and_says_when_events_are_missing(start, orders, tmp_path):
    daemon = start("--model", orders.model, "--state-dir", tmp_path / "state").ready()
    daemon.post(orders.lines[:300])
    daemon.post(orders.lines[300:600])
    said = events_by_case(daemon.get("/api/v1/estimates?limit=10000")["estimates"])["order 3"]
    timeline = daemon.get("/api/v1/cases/order%203/timeline")
    assert timeline["incomplete"] is None
    for told, original in zip(timeline["events"], said, strict=True):
        assert sum(told.pop("belief")) == pytest.approx(1, abs=0.01)
        assert told.pop("likeliest") in timeline["intentions"]
        assert told.items() <= original.items()
    assert sum(visit["events"] for visit in timeline["path"]) == len(said)

    found, overview = daemon.get("/api/v1/cases?sort=risk&limit=5"), daemon.get("/api/v1/overview")
    assert (len(found["cases"]), found["matches"]) == (5, overview["open"])
    assert daemon.request("/api/v1/cases?sort=size")[0] == 400

    daemon.post([event("long", "check", 200)] * 600)
    timeline = daemon.get("/api/v1/cases/long/timeline")
    assert [timeline["events"][end]["index"] for end in (0, -1)] == [101, 600]
    assert "100 of this case's 600 events" in timeline["incomplete"]


def test_someone_on_call_follows_a_link_and_walks_the_views(start, orders, tmp_path, monkeypatch, visit):
    monkeypatch.setenv("MONITORD_HTTP__TOKEN", "secret")
    daemon = start("--model", orders.model, "--state-dir", tmp_path / "state").ready()
    token = {"Authorization": "Bearer secret"}
    lines = [event(CASE, "order", 0), event("calm", "order", 1), event(CASE, ACTIVITY, 30)]
    assert daemon.request("/api/v1/events", b"\n".join(lines), token)[0] == 200

    page = visit(daemon, f"case/{quote(CASE, safe='')}?process=orders")
    page.get_by_label("Token").fill("secret")
    page.get_by_role("button", name="Sign in").click()
    page.sees(".raised", ACTIVITY)
    assert page.text_content("h1") == CASE
    assert page.locator(".layer").count() > 0 < page.locator(".band").count()

    page.get_by_role("link", name="Overview").click()
    page.sees(".figure", re.compile(r"^Open cases2"))
    page.sees(".feed", ACTIVITY)
    page.get_by_role("link", name="1h", exact=True).click()
    page.sees(".figure", "Finishing within 60 min")
    page.locator("nav").get_by_text("Patterns").click()
    page.get_by_role("button", name="Accept").first.click()
    page.sees(".pattern", "Accepted")
    page.get_by_role("link", name="Models").click()
    page.sees(".model", "Champion")

    page.locator("nav").get_by_text("Cases").click()
    page.get_by_label("search").fill("#C?")
    page.sees(".note", "1 case")
    page.get_by_role("link", name=CASE).click()
    page.get_by_role("button", name="Close case").click()
    page.sees(".title .tag", "Closed")
    page.get_by_role("button", name="Erase").click()
    page.sees("h1", "Cases")

    assert daemon.request(f"{PATH}/timeline", headers=token)[0] == 404
    assert daemon.request("/api/v1/events", event(CASE, "order", 40), token)[0] == 200
    assert len(daemon.request(f"{PATH}/timeline", headers=token)[1]["events"]) == 1
