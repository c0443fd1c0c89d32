import json
from urllib.parse import quote

import pytest

from tests.daemon.harness import PATIENCE, until
from tests.daemon.test_retraining import changed, lines, local, model  # noqa: F401
from tests.models import START, order_model

JSON = {"Content-Type": "application/json"}


def tagged(page, role):
    return page.locator(".model").filter(has=page.locator(".tag", has_text=role)).locator("h2")


def rename(daemon, **names):
    return daemon.request("/api/v1/models/rename", json.dumps({"names": names}).encode(), JSON)


@pytest.mark.takes(19)
def test_the_buttons_retrain_promote_and_roll_back(local, visit):  # noqa: F811
    daemon, first = local(), order_model().id
    daemon.post(lines(changed(200, 2, START)))
    page = visit(daemon, "models")
    roll_back = page.get_by_role("button", name="Roll back")

    page.get_by_role("button", name="Retrain").click()
    second = tagged(page, "Challenger").text_content(
        timeout=PATIENCE * 1000
    )  # the trainer may have to compile
    page.get_by_role("heading", name="cases: better").wait_for()
    assert roll_back.count() == 0
    assert page.locator(".model .figure", has_text="Stored").count() == 2
    page.sees(".figure", "events, 14 Nov 2023 to 14 Nov 2023")

    page.get_by_role("button", name="Promote").click()
    assert (tagged(page, "Previous").text_content(), tagged(page, "Champion").text_content()) == (
        first,
        second,
    )
    roll_back.click()
    page.get_by_role("cell", name="Rolled back").wait_for()
    assert (tagged(page, "Champion").text_content(), roll_back.count()) == (first, 0)
    assert page.questions == [
        f"Give new cases to {new}, in place of {old}?" for new, old in [(second, first), (first, second)]
    ]


def test_new_names_reach_the_open_cases_and_change_nothing_else(start, orders, visit):
    daemon = start("--model", orders.model).ready()
    daemon.post(orders.lines[:40])

    def latest():
        cases = [each["case"] for each in daemon.get("/api/v1/cases?limit=1000")["cases"]]
        return {case: daemon.get(f"/api/v1/cases/{quote(case)}") for case in cases}

    before, page = latest(), visit(daemon, "models")
    old = next(iter(before.values()))["intention"]
    page.get_by_role("button", name="Rename intentions").click()
    page.get_by_label(old, exact=True).fill("<img src=x> New")
    page.wait_for_event("response")
    page.get_by_role("button", name="Save names").click()
    page.get_by_role("cell", name="Intentions renamed").wait_for()
    until(lambda: old not in [each["name"] for each in daemon.get("/api/v1/overview")["intentions"]])
    same = [(before[case], each) for case, each in latest().items() if each["trigger"] == "event"]
    assert any(was["intention"] == old for was, _ in same)
    for was, now in same:
        assert now["intention"] == ("<img src=x> New" if was["intention"] == old else was["intention"])
        assert (now["confidence"], now["remaining_seconds"]) == (was["confidence"], was["remaining_seconds"])

    other = next(name for name in daemon.get("/api/v1/models")["models"][1]["intentions"] if name != old)
    assert "one name" in rename(daemon, **{other: "<img src=x> New"})[1]["error"]
    assert "unknown intention" in rename(daemon, Nothing="Something")[1]["error"]


def test_a_rollback_that_someone_else_has_made_meanwhile_crowns_nobody(local, visit):  # noqa: F811
    daemon, name = local(), order_model().hmm.intentions[0]
    second = rename(daemon, **{name: "B"})[1]["champion"]
    rename(daemon, B="C")
    page = visit(daemon, "models")
    page.get_by_role("button", name="Roll back").wait_for()
    page.route("**/api/v1/models?*", lambda route: route.abort())
    assert daemon.request("/api/v1/models/rollback", b"{}", JSON)[1]["champion"] == second
    page.get_by_role("button", name="Roll back").click()
    page.sees(".failure", f"the champion has changed meanwhile, to {second}")
    assert daemon.get("/api/v1/status")["model"] == second
