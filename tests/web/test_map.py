"""The map and the overview, beside the log that they are about."""

import json
import re
from datetime import UTC, datetime, timedelta
from urllib.parse import urlencode

import numpy as np
import polars as pl
import pytest

import monitord
from monitord.engine.steps import merged
from monitord.model.steps import MOST_DRAWN, layout_of, usual_waits
from monitord.predictors.waiting_times import waits_so_far
from monitord.simulation.orders import orders as shop_orders
from monitord.web.process_map import live_map

START, SLOWED = 1.7e9, "Print label"
RULES = monitord.Rules(end_activities=("Close order", "Cancel order"), idle_seconds=90)
SETTINGS = """
[cases]
end_activities = ["Close order", "Cancel order"]
idle_seconds = 90
service_levels = [{ name = "Shipped", to = "Hand to carrier", within = "16s" }]
rules = [{ name = "One reminder", at_most = 1, of = "Send reminder" }]
"""


@pytest.fixture(scope="module")
def shop():
    log = shop_orders(600, START, 3, faulty=0, seed=0)
    return monitord.train(log, name="shop", label="intention", outcomes=["Deliver", "Cancel order"])


def bare(model):
    """With no more than a model of format 1 must have."""
    return model.replace(predictors={}, ngrams=None, readout=None)


def stream(slowdown, seed=1):
    """A minute of orders, in which the wait after `SLOWED` is `slowdown` times as long."""
    log = shop_orders(1300, START, 20, faulty=0, seed=seed).drop("intention")
    waited = pl.col("time").diff().dt.total_microseconds().fill_null(0)
    delay = (waited * (pl.col("activity").shift() == SLOWED).fill_null(False) * (slowdown - 1)).cum_sum()
    log = log.with_columns(pl.col("time") + pl.duration(microseconds=delay.over("case")))
    return log.filter(pl.col("time") < datetime.fromtimestamp(START + 60, UTC)).sort("time")


def map_after(model, log):
    engine = monitord.Engine(model, RULES if model.hmm.activities else None)
    engine.process(monitord.read(log, model.columns).events)
    list(engine.refreshing())
    return live_map(model, layout_of(model), merged(engine.count_steps()))


def test_waits_so_far_are_those_of_the_cases_seen_waiting():
    chance = np.random.default_rng(0)
    waits = chance.lognormal(0, 1, 200_000)
    began = chance.uniform(0, 100, len(waits))
    seen = 100 - began[began + waits > 100]
    assert waits_so_far(waits) == pytest.approx(np.quantile(seen, [0.5, 0.9]), rel=0.06)
    assert waits_so_far(np.full(9, 60.0)) == pytest.approx([30, 54])
    assert waits_so_far(np.zeros(3)).tolist() == waits_so_far(np.zeros(0)).tolist() == [0, 0]


@pytest.mark.parametrize("reduced", [lambda model: model, bare])
def test_only_a_step_that_was_slowed_down_is_a_bottleneck(shop, reduced):
    def bottlenecks(log):
        return [each["name"] for each in map_after(reduced(shop), log)["steps"] if each["bottleneck"]]

    assert [bottlenecks(stream(1, seed)) for seed in range(5)] == [[]] * 5
    assert bottlenecks(stream(3)) == [SLOWED]


def test_the_counts_and_the_waits_are_the_log_s(shop):
    log = stream(3)
    last = log.group_by("case").last().filter(~pl.col("activity").is_in(RULES.end_activities))
    last = last.with_columns(wait=(log["time"].max() - pl.col("time")).dt.total_microseconds() / 1e6)
    found = map_after(shop, log)
    assert found["cases"] == sum(each["cases"] for each in found["intentions"]) == last.height
    for step in found["steps"]:
        waits = last.filter(activity=step["name"])["wait"].to_numpy()
        assert (step["cases"], step["long_waits"]) == (len(waits), (waits > step["long_wait_seconds"]).sum())
        median = np.quantile(waits, 0.5, method="inverted_cdf")
        assert step["wait_seconds"] == pytest.approx(median, rel=0.02, abs=0.002)


def test_every_flow_that_is_drawn_happens(shop):
    log = shop_orders(600, START, 3, faulty=0, seed=0)
    pairs = set(log.select("activity", after=pl.col("activity").shift(-1).over("case")).rows())
    outlines = layout_of(shop).intentions
    drawn = {(flow.source, flow.target) for each in outlines.values() for flow in each.flows}
    assert {("Pack parcel", SLOWED), ("Send invoice", "Receive payment")} <= drawn <= pairs
    assert next(iter(outlines.values())).steps[0] == "Place order"


def test_a_model_of_many_activities_and_no_times_has_a_small_map():
    chance = np.random.default_rng(0)
    rows = [
        (str(case), f"a{stage * 100 + chance.integers(100)}") for case in range(500) for stage in range(5)
    ]
    log = pl.DataFrame(rows, schema=["case", "activity"], orient="row")
    model = monitord.train(log, name="wide")
    engine = monitord.Engine(model)
    engine.process(monitord.read(log.gather_every(5), model.columns).events)
    found = live_map(model, layout_of(model), merged(engine.count_steps()))
    assert (found["cases"], found["timed"], usual_waits(model)) == (500, False, {})
    assert not any(each["bottleneck"] or each["wait_seconds"] for each in found["steps"])
    for each in found["intentions"]:
        assert 1 <= len(each["steps"]) <= MOST_DRAWN
        assert len(each["flows"]) <= 3 * MOST_DRAWN


def test_the_map_of_a_sensor_model_counts_its_modes():
    chance = np.random.default_rng(0)
    heat = np.tile(np.repeat([20.0, 80.0], 25), 8) + chance.normal(size=400)
    log = pl.DataFrame({"case": np.repeat(["a", "b"], 200), "heat": heat})
    model = monitord.train(log, name="ovens", sensors=["heat"])
    found = map_after(model, log.head(210))
    assert (found["steps"], found["timed"], len(found["flows"]) > 0) == ([], False, True)
    assert [each["cases"] for each in found["intentions"] if each["cases"]] == [1, 1]


def test_an_owner_finds_the_bottleneck_and_lists_its_cases(shop, start, tmp_path, visit):
    shop.save(tmp_path / "shop.model")
    (tmp_path / "shop.toml").write_text(SETTINGS)
    arguments = (
        "--model",
        tmp_path / "shop.model",
        "-c",
        tmp_path / "shop.toml",
        "--state-dir",
        tmp_path / "s",
    )
    daemon, log = start(*arguments).ready(), stream(3)
    page = visit(daemon)
    page.sees(".figure", "Too early")
    daemon.post([json.dumps(each, default=str).encode() for each in log.iter_rows(named=True)])

    # Time passes for a while after the last event, and stands still once the source counts as silent.
    page.sees(".doubt", "The source has fallen silent")
    page.sees(".doubt", "behind the clock")
    page.sees(".figure", "of the 80% intervals held")
    page.sees(".figure", "Finishing within 10 s")
    page.sees(".card", re.compile("^Expected outcomes"))
    page.sees(".verdict", f"Work is piling up after {SLOWED}")
    for step in daemon.get("/api/v1/map")["steps"]:
        assert daemon.metric("monitord_step_cases", step=step["name"]) == step["cases"]
        for intention, cases in step["by_intention"].items():
            query = urlencode({"step": step["name"], "intention": intention, "status": "under_way"})
            assert daemon.get(f"/api/v1/cases?{query}")["matches"] == cases

    page.get_by_role("button", name=re.compile("^Packing")).press("Enter")
    page.keyboard.press("Tab")
    assert page.locator("#steps :focus").count() == 1
    step = page.locator("#steps a.node").filter(has_text=SLOWED)
    waiting = log.group_by("case").last().filter(activity=SLOWED).height
    assert step.locator("b").text_content() == str(waiting)
    step.press("Enter")
    page.sees(".pager", re.compile(f"(of {waiting}|^{waiting} cases)"))

    (level,) = daemon.get("/api/v1/overview")["service_levels"]
    listed = [daemon.get(f"/api/v1/cases?level=Shipped&status={each}") for each in ("at_risk", "overdue")]
    assert [each["matches"] for each in listed] == [level["at_risk"] + level["overdue"], level["overdue"]]

    daemon.stop()
    after = start(*arguments).ready().get("/api/v1/overview")
    took = pl.col("time") - pl.col("time").first().over("case")
    met = log.filter(pl.col("activity") == "Hand to carrier", took <= timedelta(seconds=16)).height
    reminders = log.filter(activity="Send reminder")
    assert (after["service_levels"][0]["met"], after["service_levels"][0]["missed"]) == (met, level["missed"])
    assert after["rules"] == [
        {"name": "One reminder", "broken": reminders.height - reminders["case"].n_unique()}
    ]
