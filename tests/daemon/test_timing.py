"""Late events, wrong clocks and ids, as a partition of the daemon handles them."""

import json
from datetime import UTC, datetime

import polars as pl
import pytest

from monitord.daemon.history.rerun import DUE
from monitord.daemon.history.store import Reading
from monitord.daemon.history.timeline import retell
from monitord.daemon.processing.commit import Checkpoint
from monitord.daemon.processing.processor import Processor
from monitord.daemon.settings import Settings
from tests.daemon.processing import process
from tests.daemon.test_alerts import partition  # noqa: F401
from tests.engine.test_life_of_a_case import OPENING
from tests.models import START, order_model

HOUR = 3600


def lines(*events, **fields):
    """From (case, seconds after START, activity)."""
    return [
        json.dumps({"case": case, "activity": activity, "time": iso(START + at)} | fields).encode()
        for case, at, activity in events
    ]


def iso(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat()


@pytest.mark.parametrize(
    ("settings", "duplicates"),
    [({}, 0), ({"cases": {"event_id": "event_id"}}, 1), ({"messages": {"fields": {"event_id": "id"}}}, 1)],
)
def test_an_id_counts_only_where_it_is_named(settings, duplicates):
    processor = Processor(Checkpoint(), order_model(), Settings(**settings))
    sent = lines(("a", 0, OPENING[0]), ("a", 1, OPENING[1]), event_id=7, id=8)
    assert process(processor, sent).duplicates == duplicates


def test_a_case_whose_first_event_was_parked_is_not_blamed():
    sent = [
        *lines(("a", 0, OPENING[0]), time="soon"),
        b"[",
        *lines(("a", 1, OPENING[2]), ("b", 1, OPENING[2])),
    ]
    commit = process(Processor(Checkpoint(), order_model(), Settings()), sent)
    assert commit.deviations.values("case") == ["b"]


@pytest.mark.parametrize("rebuilt", [False, True])
def test_a_timeline_shows_the_events_that_went_on_in_the_order_in_which_they_did(rebuilt):
    processor = Processor(Checkpoint(), order_model(), Settings(cases={"grace_seconds": 2}))
    arriving = [("a", 0.8 * step, OPENING[step]) for step in (1, 0, 3, 2, 4)]
    commit = process(processor, lines(*arriving, ("b", 4.5, OPENING[0])))
    stored = processor.uncommitted.filter(pl.col("case") == "a").with_columns(offset=0)
    told = retell(processor.present("a"), Reading(stored.drop(DUE) if rebuilt else stored, 0))
    assert [each["observed"] for each in told.events] == commit.estimates.values("observed") == OPENING[:4]
    assert (told.deviations, told.incomplete) == ([], None)


def test_a_late_event_ends_the_alert_that_its_absence_raised(partition):  # noqa: F811
    partition.send(("a", "order"), ("b", "order"), age=30)
    partition.send(("a", "ship"), ("b", "ship"), age=10)
    assert {case for case, _ in partition.firing()} == {"a", "b"}
    partition.restart()
    partition.send(("a", "pay"), age=20)
    assert {case for case, _ in partition.firing()} == {"b"}


def test_lateness_is_one_alert_that_names_the_activity_and_ends_by_itself(partition):  # noqa: F811
    cases = [str(number) for number in range(5)]
    partition.send(*((case, "check") for case in cases))
    assert len(partition.send(*((case, "order") for case in cases), age=8 * HOUR).delays) == 5
    partition.restart()
    (alert,) = partition.alerts()[0].values()
    assert alert.labels["alertname"] == "SourceLate"
    assert all(
        each in alert.annotations["description"] for each in ("order", "8 hours", "cases.grace_seconds")
    )
    partition.send(*((f"later {number}", "order") for number in range(20)))
    assert not partition.firing()


def test_all_that_is_stored_recovers_when_the_machines_clock_is_set_back(partition):  # noqa: F811
    partition.now += 10**9
    partition.send(("a", "order"), ("b", "order"), after_gap=True)
    partition.now -= 10**9
    partition.restart()
    partition.wait_for("stalled")
    ledger = json.loads(partition.state["ledger"])
    assert max(ledger["warm_up"]["began"], partition.processor.engine.watermark.now) <= partition.now * 10**6
