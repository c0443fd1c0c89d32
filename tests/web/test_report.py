import shutil

import numpy as np
import pytest

import monitord
from monitord.model import Categorical, Columns, Gaussian, Model
from monitord.web.report import render
from monitord.web.report.matrix import matrix
from monitord.web.report.outline import outline
from tests.models import batch, model_of, order_log, order_model, random_hmm


def test_the_page_shows_names_as_text_and_fetches_nothing(tmp_path):
    browsers = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not on PATH")
    name = '<img src="x.png"> & {{ 1 }}'
    model = monitord.rename(order_model(), f"1={name}")
    report = tmp_path / "report.html"
    report.write_text(render(model, monitord.hindsight(model, order_log(), segments=True)), encoding="utf-8")
    with browsers.sync_playwright() as playwright:
        page, requests = playwright.chromium.launch(executable_path=chromium).new_page(), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(report.as_uri())
        assert requests == [report.as_uri()]
        assert page.locator("img, script").count() == 0
        assert name in page.inner_text("#story")
        assert page.locator("#diagram .card").count() == len(model.hmm.intentions)
        assert page.locator("#matrix .dot").count() >= len(model.hmm.leaves)
        assert page.locator("#timelines .strip span").first.bounding_box()["width"] > 0
        assert "One visit lasts" in page.inner_text("#durations")


def test_the_outline_agrees_with_simulated_cases():
    model = model_of(random_hmm(1, states=6))
    log = monitord.simulate(model, 5000)
    last = log.group_by("case").last()
    for intention in outline(model.hmm):
        reached = log.filter(intention=intention.name)["case"].n_unique()
        assert intention.reach == pytest.approx(reached / 5000, abs=0.03)
        assert intention.ends == pytest.approx((last["intention"] == intention.name).mean(), abs=0.03)


def test_thousands_of_activities_share_a_column_and_examples_are_said_to_be_made_up():
    model = model_of(random_hmm(0, symbols=2000, ends=False))
    page = render(model)
    assert "1,960 others" in page
    assert "made up" in page
    assert len(page) < 200_000


def test_numeric_sensors_show_their_distance_from_the_mean():
    emissions = (
        Gaussian(sensor="heat", mean=[900, 1000], spread=[1, 1]),
        Categorical(sensor="mode", symbols=("x", "y"), probabilities=np.eye(2)),
    )
    hmm = random_hmm(0, states=2).replace(emissions=emissions)
    model = Model(name="m", columns=Columns(sensors=("heat", "mode"), numeric=("heat",)), hmm=hmm)
    drawn = matrix(model, outline(hmm))
    heat = [dot for row in drawn.rows for dot in row.dots if drawn.columns[dot.column] == "heat"]
    assert [(dot.value, dot.below) for dot in heat] == [("900", True), ("1000", False)]
    assert "hollow below" in render(model)


@pytest.mark.parametrize("cases", [["a"], ["abcabc"], ["aaa", "aa"]])
def test_one_event_one_case_or_one_activity_is_learned_scored_and_drawn(cases):
    log = batch(*[(case, time, activity) for case in cases for time, activity in enumerate(case)])
    model = monitord.train(log)
    assert monitord.evaluate(model, log)["events"] == log.height
    assert "Cases begin in" in render(model, monitord.hindsight(model, log, segments=True))
