"""Severities, acknowledgement, summaries and going live, on clocks that the tests move."""

import json

import pytest

from monitord.daemon.metrics.gauges import PartitionState
from monitord.daemon.processing.alerting import book, conditions
from monitord.engine import Updates
from monitord.units import DAY, HOUR
from tests.daemon.test_alerts import WORDING, partition  # noqa: F401
from tests.engine.lists import listed

pytestmark = pytest.mark.usefixtures("partition")
ODD, MISSED, AT_RISK, STORM = "unknown_activity", "deadline_missed", "deadline_at_risk", "DeviationStorm"
GRAVE = {"severity": {ODD: "critical"}}
ONLY_MISSES = {"severity": {AT_RISK: "none", "stalled": "none"}}


@pytest.fixture
def shop(request):
    return request.getfixturevalue("partition")


def many(count, activity, prefix=""):
    return [(f"{prefix}{case}", activity) for case in range(count)]


def said(shop, *name):
    return shop.alerts()[0][name].annotations["description"]


def test_a_kind_has_the_severity_that_is_set_and_none_is_no_alert(shop):
    shop.restart({"severity": {ODD: "info", AT_RISK: "none"}}, deadline_seconds=60)
    shop.send(("a", "order"), ("b", "order"), ("a", "dance"))
    shop.idle(70)
    assert {name: each.labels["severity"] for name, each in shop.alerts()[0].items()} == {
        ("a", ODD): "info",
        ("a", MISSED): "critical",
        ("b", MISSED): "critical",
    }


def test_a_critical_one_off_outlasts_its_case_until_that_very_one_is_acknowledged(shop):
    shop.restart(GRAVE)
    shop.send(("a", "order"), ("b", "order"), ("a", "dance"), ("b", "dance"))
    first = shop.alerts()[0]["a", ODD]
    shop.wait(5)
    shop.send(("a", "dance"))
    assert shop.acknowledge(first) is None
    shop.restart(GRAVE, idle_seconds=HOUR, retention_seconds=HOUR)
    shop.commit(shop.processor.close("a"))
    shop.idle(30 * DAY, DAY)
    assert not shop.processor.engine.knows(["a"]).any()
    shop.restart(GRAVE)
    assert shop.firing() == {("a", ODD), ("b", ODD)}
    shop.acknowledge(shop.alerts()[0]["a", ODD])
    shop.commit(shop.processor.erase("b"))
    assert set(shop.alerts()[1]) == {("a", ODD), ("b", ODD)}
    assert shop.state["alerts"] == b"[]"


def test_an_acknowledged_condition_is_quiet_until_it_begins_again(shop):
    shop.send(("a", "order"), ("b", "order"))
    shop.wait_for("stalled")
    shop.acknowledge(shop.alerts()[0]["a", "stalled"])
    shop.restart()
    shop.idle(60)
    assert shop.firing() == {("b", "stalled")}
    shop.send(("a", "check"))
    shop.wait_for("stalled")
    assert ("a", "stalled") in shop.firing()


def test_lesser_alerts_crowd_out_no_critical_one(shop):
    shop.restart(GRAVE | {"per_minute": 1000}, deadline_seconds=HOUR)
    shop.send(*many(book.MOST_NAMED, "order"))
    shop.send(*many(1000, "order", "more "))
    shop.send(("0", "dance"))
    assert {("0", AT_RISK), (STORM, AT_RISK), ("0", ODD)} <= shop.firing()


def test_a_critical_summary_holds_until_acknowledged_and_forgets_an_erased_case(shop):
    shop.restart(GRAVE)
    shop.send(*many(30, "dance", "case "))
    shop.wait(2 * HOUR)
    shop.restart(GRAVE)
    assert said(shop, STORM, ODD).endswith(
        "30. Among the cases: case 25, case 26, case 27, case 28, case 29."
    )
    shop.commit(shop.processor.erase("case 29"))
    assert b"case 29" not in shop.state["alerts-summaries"]
    alert = shop.alerts()[0][STORM, ODD]
    assert alert.labels["severity"] == "critical"
    shop.acknowledge(alert)
    assert (STORM, ODD) not in shop.firing()


def test_a_summary_lasts_as_long_as_its_conditions_and_fires_again_for_a_newcomer(shop):
    settings = {"alerts": ONLY_MISSES | {"per_minute": 0, "hold_seconds": 20}, "deadline_seconds": 60}
    shop.restart(**settings)
    shop.send(*many(10, "order"))
    shop.idle(600)
    assert "own: 10." in said(shop, STORM, MISSED)
    shop.acknowledge(shop.alerts()[0][STORM, MISSED])
    shop.restart(**settings)
    shop.send(("new", "order"))
    shop.idle(50)
    assert not shop.firing()
    shop.idle(20)
    assert "own: 11." in said(shop, STORM, MISSED)
    for case, _ in [*many(10, ""), ("new", "")]:
        assert (STORM, MISSED) in shop.firing()
        shop.commit(shop.processor.close(case))
    assert (STORM, MISSED) not in shop.firing()


def test_a_label_that_comes_later_or_changes_leaves_no_twin(shop):
    shop.restart(labels={"team": "desk"}, deadline_seconds=HOUR)
    shop.send(("a", "order"), ("b", "order"), ("a", "dance"))
    for old, new in (None, "north"), ("north", "south"):
        shop.alerts()
        shop.send(("a", "check"), fields={"desk": new})
        firing, resolved = shop.told.update({0: shop.processor}, WORDING, shop.now)
        teams = [each.labels.get("team") for each in firing.values() if each.labels["case"] == "a"]
        assert set(teams) == {new}
        assert {(each.labels["kind"], each.labels.get("team")) for each in resolved.values()} == {
            (ODD, old),
            (AT_RISK, old),
        }


def test_summaries_keep_their_labels_up_to_a_bound(shop, monkeypatch):
    monkeypatch.setattr(book, "MOST_SUMMARIES", 2)
    shop.restart(labels={"team": "desk"})
    for desk in "abcd":
        shop.send(*many(30, "dance", desk), fields={"desk": desk})
    found = shop.processor.alerts.committed.summaries
    assert [(each.labels, each.one_offs) for each in found] == [
        ({"team": "a"}, 30),
        ({"team": "b"}, 30),
        ({}, 60),
    ]


@pytest.mark.parametrize("others", [1, 104])
def test_after_a_backfill_what_holds_is_announced_and_a_deadline_pages_on_time(shop, monkeypatch, others):
    monkeypatch.setattr(conditions, "REVIEWED_A_SECOND", 50)
    shop.restart({"severity": {"stalled": "none"}}, deadline_seconds=3.1 * HOUR)
    shop.send(("due", "order"), ("other", "order"), age=3.1 * HOUR - 60)
    shop.send(*many(others, "order"), age=3 * HOUR)
    at_risk = list(shop.processor.engine.open_ids())
    shop.idle(20, 1)
    assert not shop.firing()
    shop.idle(35, 1)
    held = shop.processor.alerts.committed
    assert len(held.alerts) + sum(each.conditions for each in held.summaries) == len(at_risk)
    assert {kind for _, kind in shop.firing()} == {AT_RISK}
    assert len(shop.firing()) == 3 if others == 1 else (STORM, AT_RISK) in shop.firing()
    shop.idle(15, 1)
    assert {case for case, kind in shop.firing() if kind == MISSED} == {"due", "other"}
    assert ("due", AT_RISK) not in shop.firing()


def test_one_live_event_or_a_long_silence_mends_the_lag_of_a_recent_backfill(shop):
    def lag():
        return round(shop.now - shop.processor.engine.watermark.now / 1e6)

    shop.send(*many(2, "order"), age=3 * HOUR)
    shop.send(("live", "order"))
    shop.wait(1)
    assert lag() == 0
    shop.now += 1800
    shop.restart()
    shop.idle(890)
    assert lag() == 1800
    shop.idle(20)
    assert lag() == 0


@pytest.mark.parametrize("live_before", [False, True])
def test_last_years_log_pages_nobody_and_closes_nothing(shop, live_before):
    shop.restart(deadline_seconds=60)
    if live_before:
        shop.send(*many(2, "order", "live"))
        shop.commit(shop.processor.erase("live0"))
        shop.commit(shop.processor.erase("live1"))
    shop.send(*many(10, "order"), ("0", "dance"), age=365 * DAY)
    shop.idle(HOUR, 60)
    assert not shop.firing()
    assert sum(shop.processor.engine.open_cases().values()) == 10


def test_a_paused_backfill_resumes_with_no_record_and_no_alert_left_of_the_pause(shop):
    shop.restart(ONLY_MISSES, deadline_seconds=10 * HOUR, end_activities=["ship"])
    began = shop.now
    shop.send(*many(3, "order"), age=12 * HOUR)
    commits = shop.idle(HOUR, 60)
    for hours, activity in (1.2, "check"), (2.4, "pay"), (3.6, "ship"):
        commits.append(shop.send(*many(3, activity), age=shop.now - began + (12 - hours) * HOUR))
    assert not any(each.kinds[MISSED] or each.kinds["stalled"] for each in commits)
    assert not shop.firing()


def test_an_outage_stalls_nothing_but_a_deadline_in_it_pages_once(shop):
    shop.restart(
        {"severity": {AT_RISK: "none"}, "per_minute": 50}, deadline_seconds=3 * DAY, end_activities=["ship"]
    )
    shop.send(*many(30, "order"))
    commits = shop.idle(3 * DAY - 600, 600)
    assert shop.firing() == {("SourceSilent", None)}
    commits += shop.idle(1200, 600)
    assert shop.firing() == {("SourceSilent", None), *((case, MISSED) for case, _ in many(30, ""))}
    assert not any(each.kinds for each in commits)
    shop.send(("0", "ship"))
    assert ("0", MISSED) not in shop.firing()


def test_a_miss_that_only_the_last_event_shows_fires_until_acknowledged(shop):
    shop.restart(ONLY_MISSES, deadline_seconds=60, end_activities=["ship"])
    shop.send(("a", "order"), ("b", "order"))
    shop.now += 100
    shop.send(("a", "ship"))
    shop.wait(2 * HOUR)
    shop.acknowledge(shop.alerts()[0]["a", MISSED])
    assert ("a", MISSED) not in shop.firing()


def test_a_critical_deviation_during_a_stop_pages_afterwards(shop):
    shop.restart(GRAVE)
    shop.send(("a", "order"), ("b", "order"))
    shop.now += 2 * HOUR
    shop.restart(GRAVE)
    shop.send(("a", "dance"), ("b", "ship"), age=HOUR)
    assert shop.firing() == {("a", ODD)}


def test_a_level_that_a_reload_adds_is_announced_with_its_rule_and_severity(shop):
    shop.send(("a", "order"), ("b", "order"))
    shop.idle(120)
    level = {"name": "quick", "within": "1m", "severity": "info"}
    shop.restart(ONLY_MISSES, service_levels=[level])
    shop.send(("a", "check"))
    shop.idle(20)
    labels = shop.alerts()[0]["a", MISSED].labels
    assert (labels["rule"], labels["severity"]) == ("quick", "info")
    shop.restart()
    shop.wait(1)
    assert not shop.firing()


def test_accepting_a_pattern_ends_its_alerts_and_taking_that_back_announces_what_holds(shop):
    shop.send(("a", "order"), ("b", "order"))
    shop.wait_for("stalled")
    shop.send(("c", "dance"))
    engine = shop.processor.engine
    engine.update(Updates(revision=1, accepted=[each.pattern for each in engine.patterns]))
    shop.wait(10)
    assert not shop.firing()
    engine.update(Updates(revision=2))
    shop.wait(10)
    assert shop.firing() == {("a", "stalled"), ("b", "stalled")}


def test_a_stalled_case_keeps_its_stall_once_its_deadline_is_at_risk(shop):
    shop.restart(deadline_seconds=14 * HOUR, idle_seconds=10 * DAY)
    shop.send(("a", "order"), ("b", "order"))
    shop.wait_for("stalled")
    assert ("a", AT_RISK) not in shop.firing()
    shop.wait_for(AT_RISK)
    shop.wait(60)
    assert {("a", "stalled"), ("a", AT_RISK)} <= shop.firing()
    engine = shop.processor.engine
    list(engine.refreshing())
    samples = [
        each for family in PartitionState("p", {0: shop.processor}).collect() for each in family.samples
    ]
    for gauge, status in ("monitord_stalled_cases", "stalled"), ("monitord_at_risk_cases", "at_risk"):
        assert (
            sum(each.value for each in samples if each.name == gauge) == listed(engine, status=status)[1] == 2
        )
    now = engine.latest(["a"], engine.watermark.now).row(0, named=True)
    assert (now["deviation"], now["condition"]) == ("stalled", "stalled")
    assert now["deadline_risk"] >= 0.8


def test_the_alerts_of_the_first_release_open(shop):
    shop.send(("a", "order"), ("b", "order"))
    alert = {
        "case": "a",
        "kind": ODD,
        "intention": None,
        "reason": "Odd.",
        "began": shop.now,
        "until": shop.now + 60,
    }
    tide = {"backfill": False, "storm_until": shop.now + 60, "suppressed": 77}
    shop.state |= {"alerts": json.dumps([alert]).encode(), "alerts-tide": json.dumps(tide).encode()}
    shop.state.pop("alerts-summaries", None)
    for _ in range(2):
        shop.restart()
        shop.wait(10)
        assert (said(shop, "a", ODD), "77" in said(shop, STORM, None)) == ("Odd.", True)
    shop.wait(60)
    assert not shop.firing()


def test_each_broken_rule_is_a_critical_alert_that_outlasts_the_case(shop):
    rules = [
        {"name": "paid twice", "at_most": 1, "of": "pay"},
        {"name": "unchecked", "never": "pay", "without": "check"},
    ]
    shop.restart(rules=rules, end_activities=["ship"])
    shop.send(*(("a", each) for each in ("order", "pay", "pay", "ship")))
    shop.wait(2 * HOUR)
    firing = shop.told.update({0: shop.processor}, WORDING, shop.now)[0].values()
    assert {(each.labels["kind"], each.labels["rule"], each.labels["severity"]) for each in firing} == {
        ("rule_broken", "paid twice", "critical"),
        ("rule_broken", "unchecked", "critical"),
    }
