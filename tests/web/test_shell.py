"""What every view relies on: the page says when it is out of date, and an action hits what the user meant."""

import json
import signal
from datetime import UTC, datetime

import pytest

from tests.daemon.harness import until

RULE = "[[cases.rules]]\nname = 'paid once'\nat_most = 1\nof = 'pay'\n"


def events(*steps):
    time = datetime.now(UTC).isoformat()
    return [
        json.dumps({"case": case, "activity": name, "time": time, "team": "north"}).encode()
        for case, name in steps
    ]


def oddities(activity, count):
    return events(*((f"{activity} {number}", activity) for number in range(count)))


def verdicts(daemon, query=""):
    return {each["pattern"]: each["verdict"] for each in daemon.get(f"/api/v1/patterns{query}")["patterns"]}


@pytest.mark.takes(18)
def test_a_daemon_that_hangs_is_named_and_another_process_shows_nothing_of_the_old(
    start, orders, tmp_path, visit
):
    config = tmp_path / "config.toml"
    config.write_text("".join(f"[[processes]]\nname = '{name}'\nmodel = '{orders.model}'\n" for name in "ab"))
    daemon = start("-c", config).ready()
    lines = [line for number in range(20) for line in oddities(f"odd{number}", 1)]
    assert daemon.request("/api/v1/events?process=a", b"\n".join(lines))[0] == 200
    page, other = visit(daemon, "patterns?process=a"), visit(daemon, "patterns?process=a")
    for each in page, other:
        each.sees(".pattern", "odd19")
        each.sees("#pulse", "Live")

    daemon.process.send_signal(signal.SIGSTOP)
    other.get_by_label("Process").select_option("b")
    other.sees("main", "Loading")
    assert other.locator(".pattern").count() == 0
    page.mouse.wheel(0, 2000)
    page.sees("#pulse", "Waiting")
    page.sees("#pulse", "Offline")
    page.sees("#notice", f"The daemon at {page.url.split('/')[2]} does not answer")
    assert page.evaluate("scrollY") > 500
    assert page.locator("#notice").bounding_box()["y"] == 0

    daemon.process.send_signal(signal.SIGCONT)
    page.sees("#pulse", "Live")
    other.sees("main", "No patterns yet")
    assert page.locator("#notice").count() == 0


def test_a_verdict_hits_the_pattern_under_the_hand_and_a_double_click_counts_once(start, orders, visit):
    daemon = start("--model", orders.model).ready()
    daemon.post(oddities("first", 3) + oddities("second", 2))
    page = visit(daemon, "patterns")
    page.get_by_role("button", name="Accept unknown_activity: first").focus()
    daemon.post(oddities("second", 1500)[2:])
    page.sees(".times", "1,500")
    assert page.locator(".pattern h3").all_text_contents()[0].endswith("first")
    assert page.locator(".times b").last.bounding_box()["height"] < 30
    page.keyboard.press("Enter")
    page.sees(".pattern", "Accepted")

    reject = page.get_by_role("button", name="Reject unknown_activity: second")
    reject.click()
    page.sees(".pattern", "Rejected as a fault")
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    page.wait_for_event("response")
    assert verdicts(daemon) == {"unknown_activity: first": "accepted", "unknown_activity: second": "fault"}


def test_an_alert_is_acknowledged_on_a_phone(start, orders, tmp_path, visit):
    config = tmp_path / "config.toml"
    config.write_text(f"[cases]\nlabels = ['team']\n{RULE}")
    daemon = start("-c", config, "--model", orders.model).ready()
    daemon.post(events(*((case, name) for case in "xy" for name in ("order", "check", "pay", "pay"))))
    page = visit(daemon, "alerts?severity=critical", width=390)
    page.sees(".row", "team: north")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    page.get_by_role("button", name="Acknowledge Case y").click()
    page.sees(".tags", "Critical: 1")
    firing = [each["labels"] for each in daemon.get("/api/v1/alerts")["alerts"] if not each["acknowledged"]]
    assert [each["case"] for each in firing if each["severity"] == "critical"] == ["x"]


def test_the_token_and_the_theme_serve_every_tab_until_one_signs_out(start, orders, monkeypatch, visit):
    monkeypatch.setenv("MONITORD_HTTP__TOKEN", "secret")
    daemon = start("--model", orders.model).ready()
    page = visit(daemon, "models")
    page.get_by_label("Token").fill("wrong")
    page.keyboard.press("Enter")
    page.sees(".sign-in", "That token was refused")
    page.get_by_label("Token").fill("secret")
    page.keyboard.press("Enter")
    page.sees(".model", "Champion")

    def brightness(tab):
        return tab.evaluate("+getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0]")

    light = brightness(page)
    page.get_by_role("button", name="Use the dark theme").click()
    other = visit(daemon, "models")
    other.sees(".model", "Champion")
    assert brightness(other) < 50 < 200 < light
    other.get_by_role("button", name="Sign out").click()
    until(lambda: page.locator(".sign-in").count())
    assert (page.locator(".model").count(), page.evaluate("localStorage.token")) == (0, None)
