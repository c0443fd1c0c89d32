"""The page of one case, in a browser."""

import json
import signal
from datetime import UTC, datetime, timedelta
from urllib.parse import quote

from tests.daemon.harness import until

SETTINGS = """
[[cases.service_levels]]
name = "paid soon"
when = { tier = "gold" }
from = "order"
to = "pay"
within = "30m"

[[cases.service_levels]]
name = "shipped soon"
from = "order"
to = "ship"
within = "35m"
"""
NOW = datetime.now(UTC)


def event(case, activity, minutes_ago, **more):
    time = (NOW - timedelta(minutes=minutes_ago)).isoformat()
    return json.dumps({"case": case, "activity": activity, "time": time, **more}).encode()


def column(page, name):
    return page.locator(f".case-events td[data-label='{name}']").all_text_contents()


def test_a_timeline_holds_every_acknowledged_event_after_a_kill(start, orders, tmp_path, visit):
    flags = "--model", orders.model, "--state-dir", tmp_path / "state"
    daemon = start(*flags).ready()
    for activity, ago in ("order", 200), ("check", 150), ("pay", 100):
        daemon.post([event("K-1", activity, ago)])
    daemon.stop(signal.SIGKILL)
    daemon = start(*flags).ready()
    daemon.post([event("K-1", "ship", 50)])

    page = visit(daemon, "case/K-1")
    page.sees(".reason.calm", "no deviation")
    assert column(page, "#") == ["1", "2", "3", "4"]
    assert column(page, "Event") == ["order", "check", "pay", "ship"]
    assert page.locator(".caveat").count() == 0


def test_nothing_of_an_erased_case_remains(start, orders, tmp_path, visit):
    flags, erased = ("--model", orders.model, "--state-dir", tmp_path / "state"), "M-2 of Erased Ltd"
    daemon = start(*flags).ready()
    daemon.post([event("M-1", "order", 90), event("M-1", "audit", 80)])
    before = daemon.get("/api/v1/patterns")
    daemon.post([event(erased, "order", 70), event(erased, "check", 50), event(erased, "audit", 2)])
    daemon.post([event(erased, "its own oddity", 1)])
    assert daemon.get("/api/v1/patterns") != before

    page = visit(daemon, f"case/{quote(erased)}")
    page.get_by_role("button", name="Close case").press("Enter")
    page.sees(".title .tag", "Closed")
    assert page.evaluate("document.activeElement.tagName") == "H1"
    page.locator("main[aria-busy=false]").wait_for()
    page.get_by_role("button", name="Erase", exact=True).click()
    page.sees("h1", "Cases")
    assert [erased in each for each in page.questions] == [True, True]
    assert daemon.get("/api/v1/patterns") == before
    assert erased not in json.dumps(daemon.get("/api/v1/alerts"))
    daemon.get("/api/v1/cases/M-1/timeline")  # the history has done all that it was asked before
    daemon.stop(signal.SIGKILL)
    files = [each for each in (tmp_path / "state").rglob("*") if each.is_file()]
    assert [each.name for each in files if b"Erased Ltd" in each.read_bytes()] == []

    daemon = start(*flags).ready()
    assert daemon.get("/api/v1/patterns") == before
    page = visit(daemon, "patterns")
    page.sees(".pattern", before["patterns"][0]["reason"])
    assert "oddity" not in page.text_content("main")


def test_a_case_shows_what_holds_what_was_raised_and_what_lies_ahead(start, orders, tmp_path, visit):
    (config := tmp_path / "config.toml").write_text(SETTINGS)
    daemon = start("--config", config, "--model", orders.model, "--state-dir", tmp_path / "state").ready()
    case = "x" * 120
    daemon.post([event(case, "order", 60, tier="gold"), event(case, "audit", 50), event(case, "check", 0)])
    said = [each for each in daemon.get("/api/v1/estimates")["estimates"] if each["deviation"]]
    unknown = next(each for each in said if each["observed"] == "audit" and not each["rule"])
    verdict = json.dumps({"pattern": unknown["pattern"], "verdict": "accepted"}).encode()
    assert daemon.request("/api/v1/patterns/verdict", verdict)[0] == 200
    until(lambda: daemon.get("/api/v1/alerts")["alerts"])

    page = visit(daemon, f"case/{case}", width=390)
    page.sees(".holds", "paid soon")
    page.sees(".holds", "shipped soon")
    assert page.locator(".raised p").all_text_contents() == [each["reason"] for each in said][::-1][:5]
    assert page.locator(".deadlines .tag").all_text_contents() == ["Missed", "Missed"]
    assert page.text_content(".attributes") == "tiergold"
    steps = daemon.get(f"/api/v1/cases/{case}/explanation")["next_steps"]
    page.sees(".next li:first-child", steps[0]["activity"])
    assert page.text_content(".factors .total:last-child b") == page.text_content(
        ".figure:has-text('Remaining') b"
    )
    assert page.evaluate("document.documentElement.scrollWidth") == 390

    page.get_by_role("button", name="Acknowledge").first.click()
    page.sees(".case-alerts", "Acknowledged")
    assert sum(each["acknowledged"] for each in daemon.get("/api/v1/alerts")["alerts"]) == 1
