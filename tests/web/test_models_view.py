import shutil

import pytest

from tests.daemon.harness import PATIENCE
from tests.daemon.test_retraining import changed, lines, local, model  # noqa: F401
from tests.models import START, order_model


@pytest.mark.takes(19)
def test_the_buttons_retrain_promote_and_roll_back(local):  # noqa: F811
    browsers = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not on PATH")
    daemon, first = local(), order_model().id
    daemon.post(lines(changed(200, 2, START)))

    with browsers.sync_playwright() as playwright:
        page, errors, asked = playwright.chromium.launch(executable_path=chromium).new_page(), [], []
        page.set_default_timeout(PATIENCE * 1000)
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("dialog", lambda dialog: (asked.append(dialog.message), dialog.accept()))
        page.goto(daemon.said("listening")[0]["url"] + "/#/models")
        roll_back = page.get_by_role("button", name="Roll back")

        def tagged(role):
            return page.locator(".model").filter(has=page.locator(".tag", has_text=role)).locator("h2")

        page.get_by_role("button", name="Retrain").click()
        second = tagged("Challenger").text_content()
        page.get_by_role("heading", name="cases: better").wait_for()
        assert roll_back.count() == 0

        page.get_by_role("button", name="Promote").click()
        assert (tagged("Previous").text_content(), tagged("Champion").text_content()) == (first, second)
        roll_back.click()
        page.get_by_role("cell", name="Rolled back").wait_for()
        assert (tagged("Champion").text_content(), roll_back.count()) == (first, 0)

    assert asked == [f"Give new cases to {each}?" for each in (second, first)]
    assert errors == []
