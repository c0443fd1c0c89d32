"""Timelines against the records that were really given, and patterns against a run without the erased case."""

import json
import random
import signal
from datetime import UTC, datetime, timedelta

import pytest

from monitord.daemon.history import past, raised
from monitord.daemon.history.store import History
from monitord.daemon.history.timeline import retell
from monitord.daemon.messages.records import Records
from monitord.daemon.processing.commit import Checkpoint, InputBatch
from monitord.daemon.processing.processor import Processor
from monitord.daemon.settings import Settings
from monitord.engine import Updates
from monitord.events.output.writers import json_lines
from monitord.model import Model
from monitord.predictors.base.patterns import Pattern, without
from tests.daemon.harness import order, until

BEGAN = datetime(2024, 1, 1, tzinfo=UTC)
LEVELS = [{"name": name, "from": "order", "to": "pay", "within": "3h"} for name in ("quick", "brisk")]


class Partition:
    """A processor over a store in memory, which keeps every record."""

    def __init__(self, orders, folder, **settings):
        self.model, self.folder = Model.load(orders.model), folder
        self.state, self.offset, self.said, self.updates = {}, 0, [], Updates()
        self.restart(**settings)

    def restart(self, **settings):
        checkpoint = Checkpoint(dict(self.state), self.offset, keeps_input=False)
        self.processor = Processor(checkpoint, self.model, Settings(state_dir=self.folder, **settings))

    def commit(self, commit):
        self.state = {key: value for key, value in (self.state | commit.state).items() if value is not None}
        self.offset = commit.offset
        self.said += map(json.loads, json_lines(commit.estimates).splitlines())
        self.processor.confirm(commit)

    def post(self, events):
        lines = [json.dumps(each).encode() for each in events]
        batch = InputBatch(Records((), lines), self.offset, self.offset + len(lines))
        self.commit(self.processor.process(batch, self.model, self.updates))

    def read(self, case):
        return self.processor.present(case), self.processor.history.reading(case, 1000).result()

    def timeline(self, case):
        return retell(*self.read(case))


def event(case, activity, minute):
    return {"case": case, "activity": activity, "time": (BEGAN + timedelta(minutes=minute)).isoformat()}


def odd_orders(count, seed):
    chance = random.Random(seed)
    events = [each for case in range(count) for each in order(case * 10, chance)]
    for each in chance.sample(events, count):
        each["activity"] = chance.choice(["audit", "pay", "check"]) if each["activity"] != "ship" else "ship"
    return sorted(events, key=lambda each: each["time"])


@pytest.mark.parametrize(("grace", "delay"), [(0, 0), (1800, 0), (0, 2)])
def test_later_verdicts_widths_and_settings_leave_the_past_as_it_was(orders, tmp_path, grace, delay):
    """Every payment arrives `delay` hours late."""
    partition = Partition(orders, tmp_path, cases={"service_levels": LEVELS, "grace_seconds": grace})
    events, chance = odd_orders(30, seed=1), random.Random(2)
    events.sort(
        key=lambda each: (
            datetime.fromisoformat(each["time"]) + timedelta(hours=delay * (each["activity"] == "pay"))
        )
    )
    for number, start in enumerate(range(0, len(events), 15)):
        partition.post(events[start : start + 15])
        accepted = [each.pattern for each in partition.processor.engine.patterns if chance.random() < 0.4]
        stretch = {partition.model.id: chance.uniform(0.5, 2)}
        partition.updates = Updates(revision=number + 1, accepted=accepted, stretch=stretch)
        if number == 8:
            partition.restart(cases={"service_levels": LEVELS[:1], "grace_seconds": grace})

    withheld = set()
    for case in {each["case"] for each in partition.said}:
        said, told = [each for each in partition.said if each["case"] == case], partition.timeline(case)
        assert told.incomplete is None
        assert told.deviations == [each for each in said if each["deviation"]]
        for shown, record in zip(
            told.events, [each for each in said if each["trigger"] == "event"], strict=True
        ):
            differing = {name for name in shown.keys() & record.keys() if shown[name] != record[name]}
            assert {name: shown[name] for name in differing} == dict.fromkeys(differing)
            withheld |= differing
    assert withheld <= {"deadline", "deadline_risk", "condition", "deviation_score", "anomaly_score"}
    assert {each["rule"] for each in partition.said} == {None, "quick", "brisk"}


def test_a_past_moment_keeps_its_deviation_and_its_interval(orders, tmp_path):
    partition = Partition(orders, tmp_path)
    partition.post([event("a", "order", 0), event("a", "audit", 30)])
    said = partition.said[-1]
    partition.updates = Updates(revision=1, accepted=[said["pattern"]], stretch={partition.model.id: 2})
    partition.post([event("a", "pay", 60)])
    then = past.estimate_at(*partition.read("a"), round((BEGAN.timestamp() + 1800) * 1e6))
    assert said["deviation"]
    assert json.loads(json_lines(then)) == said


def test_a_new_case_does_not_inherit_the_deviations_of_its_id(orders, tmp_path):
    partition, steps = Partition(orders, tmp_path), ["order", "audit", "pay", "ship", "order", "check", "pay"]
    partition.post([event("a", each, 30 * number) for number, each in enumerate(steps[:3])])
    assert partition.timeline("a").deviations
    partition.commit(partition.processor.close("a"))
    partition.post([event("a", each, 200 + 30 * number) for number, each in enumerate(steps[4:])])
    assert partition.timeline("a").deviations == []


def test_committed_events_outlast_a_history_that_was_never_written(orders, tmp_path, monkeypatch):
    partition = Partition(orders, tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(History, "append", lambda *_: None)
        partition.post([event("a", "order", 0), event("an erased case of a long name", "order", 1)])
        partition.post([event("a", "check", 30)])
        partition.commit(partition.processor.erase("an erased case of a long name"))
    assert not [key for key, value in partition.state.items() if b"erased case" in value]
    partition.restart()
    assert [each["observed"] for each in partition.timeline("a").events] == ["order", "check"]
    partition.commit(partition.processor.checkpoint())
    assert not [key for key in partition.state if key.startswith("unwritten")]


def test_what_is_gone_is_said_to_be_and_not_made_up(orders, tmp_path, monkeypatch):
    monkeypatch.setattr(raised, "MOST_BYTES", 0)
    partition = Partition(orders, tmp_path)
    for number, activity in enumerate(["order", "audit", "check", "pay"]):
        partition.post([event("a", activity, 30 * number)])
        partition.read("a")
    sorted(tmp_path.rglob("*.events"))[1].unlink()
    partition.restart()
    told = partition.timeline("a")
    assert [(each["index"], each["observed"]) for each in told.events] == [
        (None, "order"),
        (3, "check"),
        (4, "pay"),
    ]
    assert {each["intention"] for each in told.events} == {None}
    assert told.incomplete.startswith("1 of this case's 4 events are not in the history.")
    assert "no longer be on record" in told.incomplete


def test_patterns_after_erasures_are_those_of_the_other_cases(orders, tmp_path):
    partition = Partition(orders, tmp_path)
    partition.post(odd_orders(30, seed=3))
    cases = sorted({each["case"] for each in partition.said})
    random.Random(4).shuffle(cases)
    while cases:
        partition.commit(partition.processor.erase(cases.pop()))
        partition.restart()
        left = [each for each in partition.said if each["pattern"] and each["case"] in cases]
        assert {each.pattern for each in partition.processor.engine.patterns} == {
            each["pattern"] for each in left
        }
        for pattern in partition.processor.engine.patterns:
            own = [each for each in left if each["pattern"] == pattern.pattern]
            times = [datetime.fromisoformat(each["time"]) for each in own]
            assert (pattern.count, pattern.first_seen, pattern.last_seen) == (
                len(own),
                min(times),
                max(times),
            )
            assert (pattern.examples[-1], pattern.reason) == (own[-1]["case"], own[-1]["reason"])
            assert set(pattern.examples) <= {each["case"] for each in own}


def test_a_pattern_without_its_records_keeps_nothing_that_may_be_the_erased_cases():
    stored = [
        Pattern("p", 2, BEGAN, BEGAN, ["a", "b"], "b's story"),
        Pattern("q", 1, BEGAN, BEGAN, ["b"], "too"),
    ]
    assert without(stored, "b", []) == [Pattern("p", 1, None, None, ["a"], None)]


def test_erasing_drops_the_events_that_a_grace_period_holds(orders, tmp_path):
    partition = Partition(orders, tmp_path, cases={"grace_seconds": 3600})
    partition.post([event("an erased case of a long name", "order", 0), event("b", "order", 1)])
    partition.commit(partition.processor.erase("an erased case of a long name"))
    assert not [key for key, value in partition.state.items() if b"erased case" in value]
    partition.post([event("b", "check", 70), event("c", "order", 71)])
    assert {each["case"] for each in partition.said} == {"b"}


def test_another_worker_tells_the_same_story_after_a_kill(stream, tmp_path, monkeypatch):
    def worker(name):
        monkeypatch.setenv("MONITORD_STATE_DIR", str(tmp_path / name))
        return stream.worker().ready()

    def told(daemon, count):
        status, timeline = daemon.request("/api/v1/cases/a/timeline")
        return status == 200 and len(timeline["events"]) == count and not timeline["incomplete"] and timeline

    stream.create(2)
    first = worker("first")
    first.post([json.dumps(each).encode() for each in (event("a", "order", 0), event("a", "audit", 30))])
    before = until(lambda: told(first, 2))
    verdict = {"pattern": before["deviations"][0]["pattern"], "verdict": "accepted"}
    assert first.request("/api/v1/patterns/verdict", json.dumps(verdict).encode())[0] == 200
    first.stop(signal.SIGKILL)
    second = worker("second")
    second.post([json.dumps(event("a", "pay", 60)).encode()])
    after = until(lambda: told(second, 3))
    assert after["deviations"][0] == before["deviations"][0]
    assert [(each["observed"], each["revision"]) for each in after["events"]] == [
        ("order", 0),
        ("audit", 0),
        ("pay", 1),
    ]
