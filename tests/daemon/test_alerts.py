"""Which alerts hold and what sinks hear, on clocks that the tests move."""

import json
import threading
from datetime import UTC, datetime

import pytest

from monitord.daemon.alerts.delivery import MOST_RESOLVED, FiringAlerts, Notifier
from monitord.daemon.alerts.wording import Wording
from monitord.daemon.metrics.gauges import PartitionState
from monitord.daemon.metrics.instruments import Metrics
from monitord.daemon.processing import processor as processing
from monitord.daemon.processing.commit import Checkpoint
from monitord.daemon.processing.processor import Processor
from monitord.daemon.settings import AlertSettings, Settings
from monitord.model.model import Model
from tests.daemon.harness import until
from tests.daemon.processing import process

WORDING = Wording("my orders", "http://127.0.0.1:1/")


class Partition:
    """A processor, its store, and the wall clock."""

    def __init__(self, model, folder):
        self.folder = folder
        self.model, self.now, self.state = model, 1_800_000_000.0, {}
        self.restart()

    def time(self):
        return self.now

    def restart(self, alerts=(), **cases):
        settings = Settings(cases=cases, alerts=dict(alerts), state_dir=self.folder)
        self.processor, self.told = Processor(Checkpoint(self.state), self.model, settings), FiringAlerts()

    def send(self, *events, age=0, fields=(), **facts):
        time = datetime.fromtimestamp(self.now - age, UTC).isoformat()
        lines = [
            json.dumps({"case": case, "activity": did, "time": time} | dict(fields)).encode()
            for case, did in events
        ]
        return self.commit(process(self.processor, lines, **facts))

    def commit(self, commit):
        if commit:
            self.state = {key: value for key, value in (self.state | commit.state).items() if value}
            self.processor.confirm(commit)
        return commit

    def wait(self, seconds):
        self.now += seconds
        return self.commit(process(self.processor, quiet=seconds))

    def wait_for(self, kind):
        assert any((commit := self.wait(300)) and commit.kinds[kind] for _ in range(1000))

    def idle(self, seconds, step=10):
        """The commits of a silence, in ticks."""
        return list(filter(None, [self.wait(step) for _ in range(int(seconds // step))]))

    def alerts(self):
        """Those that fire and those just resolved, by their case or else their name, and their kind."""
        return tuple(
            {name_of(each.labels): each for each in found.values()}
            for found in self.told.update({0: self.processor}, WORDING, self.now)
        )

    def firing(self):
        return set(self.alerts()[0])

    def acknowledge(self, alert):
        return self.commit(self.processor.acknowledge(alert.annotations["id"]))


def name_of(labels):
    return labels.get("case", labels["alertname"]), labels.get("kind")


@pytest.fixture
def partition(orders, monkeypatch, tmp_path):
    partition = Partition(Model.load(orders.model), tmp_path)
    monkeypatch.setattr(processing, "time", partition)
    return partition


def test_a_wrong_step_alerts_after_its_commit_survives_a_restart_and_expires(partition):
    case = "a/b <i>é?"
    partition.send((case, "order"), ("fine", "order"))
    line = json.dumps({"case": case, "activity": "<b>", "time": "2027-01-15T08:00:00Z"}).encode()
    commit = process(partition.processor, [line])
    assert not partition.firing()
    partition.commit(commit)
    partition.restart()
    (alert,) = partition.alerts()[0].values()
    assert (alert.labels["case"], alert.labels["kind"]) == (case, "unknown_activity")
    assert "<b>" in alert.annotations["description"]
    assert alert.link == "http://127.0.0.1:1/#/case/a%2Fb%20%3Ci%3E%C3%A9%3F?process=my%20orders"
    partition.wait(3600)
    firing, resolved = partition.alerts()
    assert (firing, list(resolved)) == ({}, [(case, "unknown_activity")])


def test_an_alert_outlasts_a_case_that_closes_at_once_but_not_for_long(partition):
    partition.restart(end_activities=["ship"])
    partition.send(("a", "order"), ("a", "dance"), ("a", "pay"), ("a", "ship"))
    assert ("a", "unknown_activity") in partition.firing()
    partition.wait(120)
    assert ("a", "unknown_activity") not in partition.firing()


def test_a_stall_holds_until_its_own_case_moves(partition):
    partition.send(("a", "order"), ("b", "order"))
    partition.wait_for("stalled")
    assert partition.firing() == {("a", "stalled"), ("b", "stalled")}
    partition.send(("a", "check"))
    firing, resolved = partition.alerts()
    assert (list(firing), list(resolved)) == ([("b", "stalled")], [("a", "stalled")])
    assert partition.told.update({}, WORDING, partition.now) == ({}, {})  # The next owner's to resolve.


def test_a_new_owner_resolves_an_alert_that_ends_before_its_first_look(partition):
    partition.send(("a", "order"), ("b", "order"))
    partition.wait_for("stalled")
    partition.restart()
    partition.send(("a", "check"))
    firing, resolved = partition.alerts()
    assert (list(firing), list(resolved)) == ([("b", "stalled")], [("a", "stalled")])
    assert not partition.alerts()[1]


def test_a_risk_holds_until_the_case_closes_and_an_erased_case_leaves_no_alert(partition):
    partition.restart(deadline_seconds=60)
    partition.send(("a", "order"), ("b", "order"))
    partition.send(("a", "check"))
    assert partition.firing() == {("a", "deadline_at_risk"), ("b", "deadline_at_risk")}
    partition.commit(partition.processor.erase("b"))
    partition.commit(partition.processor.close("a"))
    assert partition.firing() <= {("a", "ended_early")}


def test_a_risk_is_worded_as_of_now_once_it_is_old(partition):
    def said():
        return partition.alerts()[0]["a", "deadline_at_risk"].annotations["description"]

    partition.restart(deadline_seconds=600)
    partition.send(("a", "order"), ("b", "order"))
    assert "deadline is in 10 minutes" in said()
    partition.wait(300)
    assert "deadline is in 5 minutes" in said()


def test_old_events_never_alert_and_fresh_ones_wait_for_the_partition_to_catch_up(partition):
    assert partition.send(("old", "dance"), age=1000).kinds["unknown_activity"]
    assert not partition.firing()
    partition.send(("new", "dance"), live=False)
    assert not partition.firing()
    partition.wait(1)
    assert partition.firing() == {("new", "unknown_activity")}


def test_a_straggler_is_no_backfill_but_many_old_events_are(partition):
    partition.send(("a", "order"), ("b", "order"))
    partition.send(("late", "order"), age=1000)
    assert not partition.processor.alerts.committed.phase.backfill
    partition.send(*((str(case), "order") for case in range(50)), age=1000)
    assert partition.processor.alerts.committed.phase.backfill


def test_an_outage_is_one_notice(partition):
    partition.send(*((str(case), "dance") for case in range(5000)))
    (alert,) = partition.alerts()[0].values()
    assert alert.labels["alertname"] == "DeviationStorm"
    assert "5,000" in alert.annotations["description"]


def test_a_trickle_is_limited_by_the_minute(partition):
    for case in range(25):
        partition.send((str(case), "dance"))
    assert len(partition.firing()) == 20 + 1
    partition.now += 60
    partition.send(("later", "dance"))
    assert ("later", "unknown_activity") in partition.firing()


@pytest.mark.parametrize(("age", "expected"), [(0, {("SourceSilent", None)}), (10**6, set())])
def test_a_silent_source_is_one_alert_unless_it_was_a_backfill(partition, age, expected):
    partition.send(*((str(case), "order") for case in range(50)), age=age)
    until(lambda: [partition.wait(60)] and partition.processor.engine.source_silent)
    assert partition.firing() == expected
    partition.send(("new", "order"), age=age)
    assert ("SourceSilent", None) not in partition.firing()


def test_gauges_add_up_over_partitions_and_forget_a_released_one(partition):
    partition.send(("a", "order"), ("b", "order"))
    partition.wait_for("stalled")
    owned = {0: partition.processor, 1: partition.processor}

    def total(name, **labels):
        samples = [each for family in PartitionState("p", owned).collect() for each in family.samples]
        return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())

    assert total("monitord_stalled_cases") == total("monitord_remaining_cases", within="+Inf") == 4
    del owned[1]
    assert total("monitord_stalled_cases") == 2


class Sink:
    name = "pager"

    def __init__(self):
        self.heard, self.down, self.free = [], False, threading.Event()
        self.free.set()

    def send(self, alerts):
        self.free.wait()
        if self.down:
            raise OSError("down")
        self.heard.append(alerts)


def test_a_sink_that_raises_or_hangs_is_counted_and_later_hears_what_holds():
    sink, metrics, alert = Sink(), Metrics("p", None), WORDING.silence(0)
    notifier, firing = Notifier(sink, AlertSettings()), {("a",): alert}

    def count(name):
        return metrics.registry.get_sample_value(f"monitord_{name}", {"process": "p", "sink": "pager"})

    def tend_until(now, name, value):
        until(lambda: notifier.tend(firing, {}, metrics, now) or count(name) == value)

    sink.down = True
    tend_until(0, "alert_failures_total", 1)
    sink.down = False
    sink.free.clear()
    notifier.tend(firing, {}, metrics, 5)
    tend_until(20, "alert_failures_total", 2)
    sink.free.set()
    tend_until(20, "alerts_sent_total", 1)
    tend_until(60, "alerts_sent_total", 2)
    assert sink.heard == [[alert], [alert]]

    ended = {(str(case),): alert._replace(resolved=alert.began) for case in range(MOST_RESOLVED + 7)}
    notifier.tend(firing, ended, metrics, 61)
    tend_until(61, "alerts_sent_total", 2 + MOST_RESOLVED)
    assert (count("alerts_dropped_total"), count("alerts_queued")) == (7, 0)
