import shutil

import numpy as np
import polars as pl
import pytest

import monitord
from monitord.errors import InputError
from monitord.model import Categorical, Columns, Gaussian, Model
from monitord.web.report import render
from monitord.web.report.durations import durations
from monitord.web.report.log import seen_in
from monitord.web.report.matrix import matrix
from monitord.web.report.outline import outline
from tests.models import batch, model_of, order_log, order_model, random_hmm

OUTSIDE = """(texts) => texts.filter((text) => {
  const own = text.getBoundingClientRect(), all = text.closest("svg").getBoundingClientRect();
  return own.left < all.left || own.right > all.right || own.top < all.top;
}).map((text) => text.textContent)"""


def test_the_page_shows_names_as_text_and_fetches_nothing(tmp_path):
    browsers = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not on PATH")
    name = '<img src="x.png"> & {{ 1 }}' + ", and a Long Name Goes On" * 4
    model = monitord.rename(order_model(), f"1={name}")
    report = tmp_path / "report.html"
    report.write_text(render(model, seen_in(model, order_log())), encoding="utf-8")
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
        assert name in [
            " ".join(each.locator("tspan").all_text_contents()) for each in page.locator(".name").all()
        ]
        assert page.eval_on_selector_all("svg text", OUTSIDE) == []
        assert "of cases end" in page.text_content("#diagram")
        assert page.locator("#story .badge.end").first.inner_text() == "nothing"

        page.emulate_media(color_scheme="dark")
        page.set_viewport_size({"width": 390, "height": 800})
        assert (
            page.eval_on_selector("section", "(each) => getComputedStyle(each).backgroundColor")
            == "rgb(24, 33, 49)"
        )
        assert page.eval_on_selector_all(
            "html, section", "(all) => all.every((each) => each.scrollWidth <= each.clientWidth)"
        )


def test_the_outline_agrees_with_simulated_cases():
    model = model_of(random_hmm(1, states=6))
    log = monitord.simulate(model, 5000)
    last = log.group_by("case").last()
    for intention in outline(model):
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
    drawn = matrix(model, outline(model))
    heat = [dot for row in drawn.rows for dot in row.dots if drawn.columns[dot.column] == "heat"]
    assert [(dot.value, dot.below) for dot in heat] == [("900", True), ("1000", False)]
    assert "hollow below" in render(model)


@pytest.mark.parametrize("cases", [["a"], ["abcabc"], ["aaa", "aa"]])
def test_one_event_one_case_or_one_activity_is_learned_scored_and_drawn(cases):
    log = batch(*[(case, time, activity) for case in cases for time, activity in enumerate(case)])
    model = monitord.train(log)
    assert monitord.evaluate(model, log)["events"] == log.height
    assert "Cases begin in" in render(model, seen_in(model, log))


def test_the_durations_are_those_of_the_log_although_most_cases_end_in_the_last_intention():
    random, events = np.random.default_rng(0), []
    for case in range(400):
        steps = [("ask", "work", 0), ("reply", "work", 100), ("close", "after", 200)]
        steps += [("reopen", "after", 5000)] * (case % 5 == 0)
        times = case * 10_000 + np.cumsum([gap * random.uniform(0.8, 1.2) for *_, gap in steps])
        events += [((str(case), time, step[0]), step[1]) for time, step in zip(times, steps, strict=True)]
    log = batch(*(event for event, _ in events)).with_columns(phase=pl.Series([phase for _, phase in events]))
    model = monitord.train(log, label="phase")
    work, after = durations(model, outline(model), seen_in(model, log).visits)
    assert after.remaining == pytest.approx([4200, 5000, 5800], rel=0.06)
    assert (work.visit[1], after.elapsed[1]) == pytest.approx((300, 305), rel=0.05)
    assert (work.mean_visit, after.mean_visit) == pytest.approx((300, 1000), rel=0.1)
    assert "One visit lasts, on average" in render(model)


def test_a_stream_has_no_end_and_its_visits_have_their_length():
    minutes = np.arange(3000)
    heat = np.where(minutes % 60 < 40, 20, 80) + np.random.default_rng(0).normal(size=len(minutes))
    model = monitord.train(pl.DataFrame({"time": 1_700_000_000 + 60 * minutes, "heat": heat}), sensors="heat")
    means = sorted(each.mean_visit for each in durations(model, outline(model), None))
    assert means == pytest.approx([20 * 60, 40 * 60], rel=0.1)
    assert "has no end" in render(model)
    assert "of cases end" not in render(model)


def test_the_log_of_another_process_is_refused_and_a_few_unknown_activities_are_mentioned():
    model, log = order_model(), order_log()
    with pytest.raises(InputError, match=r"another process.* 100% of its events, such as 'triage'"):
        seen_in(model, log.with_columns(activity=pl.lit("triage")))
    some = log.with_columns(log["activity"].scatter(range(0, log.height, 10), "triage"))
    assert "does not know the activity of 10%" in render(model, seen_in(model, some))
