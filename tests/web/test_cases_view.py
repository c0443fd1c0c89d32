import csv
import io
import json
from pathlib import Path

import pytest

from tests.daemon.harness import until

SETTINGS = """
[cases]
labels = { customer = "customer" }
[[cases.service_levels]]
name = "Gold"
when = { customer = "=gold" }
within = "10m"
"""


def event(case, activity="order", minute=0, **more):
    time = f"2024-01-01T00:{minute:02}:00Z"
    return json.dumps({"case": case, "activity": activity, "time": time, **more}).encode()


def numbered(count):
    return [event(f"Case {number}") for number in range(1, count + 1)]


def ids(page):
    return page.locator("td .case").all_text_contents()


@pytest.fixture
def daemon(start, orders, tmp_path):
    (tmp_path / "levels.toml").write_text(SETTINGS)
    return start(
        "-c", tmp_path / "levels.toml", "--model", orders.model, "--state-dir", tmp_path / "state"
    ).ready()


def test_pages_and_the_csv_hold_each_case_of_two_workers_once(stream):
    stream.create(2)
    first, second = stream.worker().ready(), stream.worker().ready()
    until(lambda: first.metric("monitord_partitions") == second.metric("monitord_partitions") == 1)
    first.post(numbered(2500))
    pages = [
        worker.get(f"/api/v1/cases?sort=risk&limit=900&offset={offset}")
        for worker, offset in ((first, 0), (second, 900), (first, 1800))
    ]
    paged = [each["case"] for page in pages for each in page["cases"]]
    assert sorted(paged) == sorted(f"Case {number}" for number in range(1, 2501))
    rows = csv.DictReader(io.StringIO(second.get("/api/v1/cases.csv?sort=risk")))
    assert [row["case"] for row in rows] == paged
    assert first.request("/api/v1/cases?level=Gold")[0] == 400


def test_a_whole_id_comes_first_and_pages_reach_the_others(daemon, visit):
    daemon.post(numbered(20_000))
    assert daemon.request("/api/v1/cases/Case%2024/close", b"", method="POST")[0] == 200
    page = visit(daemon, "cases?sort=recent")
    page.get_by_label("Search").fill("case 1 ")
    page.sees(".pager", "1 to 100 of 11,111")
    shown = ids(page)
    assert shown[0] == "Case 1"
    page.get_by_role("button", name="Next").last.click()
    page.sees(".pager", "101 to 200 of 11,111")
    assert len({*shown, *ids(page)}) == 200

    link = page.locator("td .case").nth(60)
    link.scroll_into_view_if_needed()
    place, case = page.evaluate("scrollY"), link.text_content()
    link.click()
    page.sees("h1", case)
    page.go_back()
    page.sees(".pager", "101 to 200 of 11,111")
    assert page.evaluate("scrollY") == place > 0

    page.get_by_label("Search").fill("Case 24")
    page.sees(".pager", "1 to 100 of 111")
    assert ids(page)[0] == "Case 24"
    assert "Closed" in page.locator("tbody tr").first.text_content()

    daemon.post([event(f"More {number}") for number in range(30_002)])
    page.get_by_label("Search").fill("")
    page.sees(".toolbar", "A CSV holds at most 50,000 cases")
    status, refusal = daemon.request("/api/v1/cases.csv")
    assert (status, refusal["error"][:18]) == (400, "50,001 cases match")


def test_a_refresh_leaves_the_selection_the_focus_and_the_sideways_scroll(daemon, visit):
    daemon.post([*numbered(3), event("100%"), event("a-long-id-" * 3, customer="x" * 30)])
    page = visit(daemon, "cases?sort=recent", width=730)
    page.get_by_role("link", name="Case 2").focus()
    page.evaluate("getSelection().selectAllChildren(document.activeElement)")
    sideways = page.eval_on_selector(".scroll", "(box) => ((box.scrollLeft = 20), box.scrollLeft)")
    before = ids(page)
    daemon.post([event("Case 1", "check", 5), event("Case 4", minute=5)])
    page.sees(".pager", "6 cases")
    assert ids(page) == [*before, "Case 4"]
    kept = "[document.activeElement.textContent, String(getSelection()), document.querySelector('.scroll').scrollLeft]"
    assert page.evaluate(kept) == ["Case 2", "Case 2", sideways]
    assert sideways == 20

    page.set_viewport_size({"width": 390, "height": 800})
    boxes = page.eval_on_selector_all(
        "td, select, input", "(all) => all.map((each) => each.getBoundingClientRect().right)"
    )
    assert max(boxes) <= page.evaluate("document.documentElement.scrollWidth") == 390
    assert page.get_by_role("link", name="Case 2").bounding_box()["height"] < 25

    page = visit(daemon, "case/100%")
    page.sees("h1", "100%")
    page.sees("#pulse", "Live")


def test_filters_are_shown_removed_and_downloaded_with_the_token(start, orders, tmp_path, monkeypatch, visit):
    monkeypatch.setenv("MONITORD_HTTP__TOKEN", "secret")
    (tmp_path / "levels.toml").write_text(SETTINGS)
    daemon = start(
        "-c", tmp_path / "levels.toml", "--model", orders.model, "--state-dir", tmp_path / "state"
    ).ready()
    lines = [
        event("=1+1", customer="=gold"),
        event("plain"),
        event("plain", "check", 30),
        event("new", minute=30),
    ]
    assert daemon.request("/api/v1/events", b"\n".join(lines), {"Authorization": "Bearer secret"})[0] == 200
    assert daemon.request("/api/v1/cases.csv")[0] == 401

    page = visit(daemon, "cases?step=order&status=overdue&level=Gold")
    page.get_by_label("Token").fill("secret")
    page.get_by_role("button", name="Sign in").click()
    page.sees(".pager", "1 case")
    assert page.locator(".chip").all_text_contents() == [
        "Status: Overdue",
        "Last step: order",
        "Service level: Gold",
    ]
    row = dict(
        zip(page.locator("th").all_text_contents(), page.locator("td").all_text_contents(), strict=True)
    )
    assert (row["Customer"], row["Deadline risk"]) == ("=gold", "OverdueGold")
    assert row["Elapsed"] in ("30 min", "31 min")  # the present moves on
    assert "Outcome" not in row
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    (saved,) = csv.DictReader(io.StringIO(Path(download.value.path()).read_text()))
    assert (saved["case"], saved["customer"], saved["service_level"]) == ("'=1+1", "'=gold", "Gold")

    page.get_by_role("button", name="Status: Overdue").click()
    page.get_by_role("button", name="Service level: Gold").click()
    page.sees(".pager", "2 cases")
    page.get_by_role("button", name="Last step: order").click()
    page.sees(".pager", "3 cases")
    assert "step" not in page.url
