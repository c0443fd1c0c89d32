"""Counting, finding and erasing cases."""

from collections import Counter

import numpy as np
import polars as pl
import pytest

import monitord
from monitord.engine import Engine, Rules, counts, present
from tests.engine.lists import listed
from tests.engine.test_invariance import commit
from tests.models import START, batch, order_log, order_model


def busy():
    engine = Engine.restore({}, order_model(), Rules(deadline_seconds=24))
    estimates = engine.process(order_log(300, faulty=0.4)[:2500]).estimates
    return engine, estimates.filter(pl.col("trigger").last().over("case") != "close")


def test_the_counts_and_the_lists_agree_with_the_present_estimates():
    engine, of_open = busy()
    last, now = of_open.group_by("case").last(), engine.latest(at=engine.watermark.now)
    since_event = of_open.filter(pl.col("index") == pl.col("index").max().over("case"))
    stalled = set(since_event.filter(deviation="stalled")["case"])
    going = now.filter(pl.col("finished_probability") <= 0.5)
    at_risk = set(going.filter(pl.col("deadline_risk") >= 0.8)["case"])
    assert stalled
    assert at_risk
    list(engine.refreshing())
    counts = dict(engine.count_open([5, 10]))
    assert {name: each.open for name, each in counts.items() if each.open} == Counter(now["intention"])
    assert sum(each.stalled for each in counts.values()) == len(stalled)
    assert sum(each.at_risk for each in counts.values()) == len(at_risk)
    buckets = np.bincount(np.searchsorted([5, 10], going["remaining_seconds"]), minlength=3)
    assert sum(each.remaining for each in counts.values()).tolist() == buckets.tolist()
    assert set(listed(engine, status="stalled")[0]["case"]) == stalled
    assert set(listed(engine, status="at_risk")[0]["case"]) == at_risk
    urgent = at_risk | (stalled & set(going["case"]))
    assert set(listed(engine, limit=len(urgent))[0]["case"]) == urgent
    for sort, field in (("oldest", "elapsed_seconds"), ("remaining", "remaining_seconds")):
        assert (
            listed(engine, sort=sort, limit=9)[0][field].to_list()
            == now[field].sort(descending=True)[:9].to_list()
        )
    found, matches = listed(engine, "R-10016", sort="recent", limit=2)
    assert (found.height, matches) == (2, last["case"].str.contains("r-10016").sum())
    assert listed(engine, intention="no such")[1] == 0


def test_a_case_that_has_probably_finished_is_neither_work_to_come_nor_at_risk():
    random, events = np.random.default_rng(0), []
    for case in range(400):  # three in four are never answered
        events.append((str(case), case * 100, "ask"))
        events += [(str(case), case * 100 + random.exponential(100), "answer")] * (case % 4 == 0)
    engine = Engine(monitord.train(batch(*events).sort("time")), Rules(deadline_seconds=1))
    engine.process(batch(("a", 0, "ask")))
    engine.advance_to((START + 20) * 1_000_000)
    list(engine.refreshing())
    counts = [each for _, each in engine.count_open([])]
    assert np.sum(
        [(each.open, each.finished, each.at_risk, *each.remaining) for each in counts], 0
    ).tolist() == [1, 1, 0, 0]
    assert listed(engine, status="finished")[0].select("case", "deviation").rows() == [("a", None)]
    assert "deadline_at_risk" not in [each.kind for each in engine.conditions(["a"])]


@pytest.mark.takes(5)
def test_the_cache_of_a_large_table_stays_close_while_events_come_between_its_slices(monkeypatch):
    monkeypatch.setattr(present, "_LARGE", 1)
    monkeypatch.setattr(counts, "_SLICE", 7)
    engine = Engine(order_model(), Rules(deadline_seconds=24, max_closed=5))
    batches = order_log(400, faulty=0.4)[:3500].iter_slices(5)
    for events in batches:
        engine.process(events)
        for _ in zip(engine.refreshing(), range(2), strict=False):
            engine.process(next(batches, events.clear()))
    list(engine.refreshing())
    going = engine.latest(at=engine.watermark.now).filter(pl.col("finished_probability") <= 0.5)
    cached = sum(each.remaining_sum for _, each in engine.count_open([]))
    assert cached == pytest.approx(going["remaining_seconds"].sum(), rel=0.02)
    assert list(engine.refreshing()) == []


def test_an_erased_case_leaves_no_trace_in_the_stored_state():
    (engine, of_open), store = busy(), {}
    commit(store, engine)
    case = of_open.drop_nulls("pattern")["case"][-1]
    others = sum(engine.open_cases().values()) - 1
    assert any(case.encode() in value for value in store.values())
    assert engine.erase(case)
    commit(store, engine)
    assert not any(case.encode() in value for value in store.values())
    assert sum(Engine.restore(store, order_model()).open_cases().values()) == others
    assert not engine.erase(case)
