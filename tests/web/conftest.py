import shutil

import pytest

from tests.daemon.harness import PATIENCE, until


@pytest.fixture
def browser():
    """While it is open, Playwright holds the event loop of this thread, and `asyncio.run` fails."""
    browsers = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not on PATH")
    with browsers.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    """Opens a daemon's page at an address such as `cases?sort=risk`. It says yes to every question, and lists them in
    `page.questions`. An error of a script, or a user's text that has become markup, fails the test."""
    context, errors = browser.new_context(locale="en-GB", timezone_id="UTC"), []
    context.set_default_timeout(PATIENCE * 1000 / 3)

    def visit(daemon, address="", width=1280):
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 800})
        page.questions = []
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("dialog", lambda dialog: (page.questions.append(dialog.message), dialog.accept()))
        page.sees = lambda selector, text: page.locator(selector).filter(has_text=text).first.wait_for()
        page.goto(f"{until(lambda: daemon.said('listening'))[0]['url']}/#/{address}")
        return page

    yield visit
    markup = sum(page.locator("main img, main script").count() for page in context.pages)
    context.close()
    assert (errors, markup) == ([], 0)
