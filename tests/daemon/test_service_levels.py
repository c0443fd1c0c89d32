"""A service level that is added to a running daemon."""

import json
import signal
from datetime import UTC, datetime, timedelta

import pytest

from tests.daemon.harness import until
from tests.daemon.stream import Stream

LEVEL = """
[[cases.service_levels]]
name = "checked"
when = { tier = "gold" }
from = "check"
to = "pay"
within = "30m"

[[cases.rules]]
name = "paid once"
at_most = 1
of = "pay"
"""


def events(*steps):
    """From (case, tier, activity, minutes ago)."""
    now = datetime.now(UTC)
    return [
        json.dumps(
            {"case": case, "tier": tier, "activity": name, "time": (now - timedelta(minutes=ago)).isoformat()}
        ).encode()
        for case, tier, name, ago in steps
    ]


def waiting():
    return events(
        *(
            (case, "plain" if case == "plain" else "gold", "order", 60)
            for case in ("late", "plain", "paid", "young")
        ),
        *((case, None, "check", 45) for case in ("late", "plain", "paid")),
        ("paid", None, "pay", 20),
        ("late", None, "amend", 10),
        ("young", None, "check", 0),
    )


def add_level(daemon, config, send):
    until(lambda: daemon.metric("monitord_events_total") == len(waiting()))
    config.write_text(config.read_text() + LEVEL)
    daemon.process.send_signal(signal.SIGHUP)
    until(lambda: daemon.said("applied new settings"))
    send(events(("paid", None, "pay", 0)))

    def grave():
        labels = [each["labels"] for each in daemon.get("/api/v1/alerts")["alerts"]]
        return sorted((each["case"], each["rule"]) for each in labels if each["severity"] == "critical")

    until(lambda: len(grave()) >= 2)
    assert grave() == [("late", "checked"), ("paid", "paid once")]
    until(lambda: daemon.metric("monitord_deadlines_total", level="checked", result="missed") == 1)
    assert daemon.metric("monitord_rules_broken_total", rule="paid once") == 1
    assert daemon.metric("monitord_deadlines_running", level="checked") == 2
    assert daemon.metric("monitord_deadlines_overdue", level="checked") == 1
    send(events(("young", None, "pay", 0)))
    until(lambda: daemon.metric("monitord_deadlines_total", level="checked", result="met") == 1)


@pytest.mark.takes(8)
def test_without_a_broker_it_goes_by_the_history(start, orders, tmp_path):
    config = tmp_path / "config.toml"
    config.write_text("[cases]\nlabels = ['tier']\n")
    daemon = start("-c", config, "--model", orders.model).ready()
    daemon.post(waiting())
    add_level(daemon, config, daemon.post)
    assert daemon.get("/api/v1/cases/late")["tier"] == "gold"


def test_with_kafka_it_reads_back_a_field_that_nothing_had_asked_for(broker, start, orders, tmp_path):
    stream = Stream(broker, start, orders.model, tmp_path)
    stream.create(1)
    daemon = stream.worker().ready()
    stream.send(waiting())
    add_level(daemon, tmp_path / "config.toml", stream.send)
    missed = [each for each in stream.read("deviations") if each["deviation"] == "deadline_missed"]
    assert [(each["case"], each["service_level"]) for each in missed] == [("late", "checked")]


def test_an_attribute_that_no_event_has_is_warned_of(start, orders, tmp_path):
    config = tmp_path / "config.toml"
    config.write_text("[cases]\nlabels = ['activity']\n" + LEVEL)
    daemon = start("-c", config, "--model", orders.model).ready()
    daemon.post(orders.lines[:300])
    assert [each["attributes"] for each in daemon.said("no event has")] == [["tier"]]
