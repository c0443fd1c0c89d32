"""Retries, disorder and outages."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from polars.testing import assert_frame_equal

from monitord.engine import Engine, Rules
from monitord.events.batch import SECOND
from tests.engine.test_invariance import commit, pieces, seeds, whole
from tests.models import batch, order_log, order_model


def restarting(parts, rules):
    """Feeds each part to an engine restored from the last one's state."""
    store, outcomes = {}, []
    for part in parts:
        engine = Engine.restore(store, order_model(), rules)
        outcomes.append(engine.process(part))
        commit(store, engine)
    return engine, store, outcomes


@given(seeds)
def test_a_grace_period_undoes_any_disorder_within_it(seed):
    log = order_log(12, seed=seed).drop("intention")
    delays = np.random.default_rng(seed).integers(0, 3 * SECOND, log.height)
    arriving = log[np.argsort(log["time"].to_physical().to_numpy() + delays)]
    engine, store, outcomes = restarting(pieces(arriving, seed, count=4), Rules(grace_seconds=3))
    assert engine.waiting > 0
    estimates = pl.concat([*(each.estimates for each in outcomes), engine.advance(3 * SECOND).estimates])
    assert_frame_equal(estimates.filter(trigger="event"), whole(log).filter(trigger="event"))
    commit(store, engine)
    assert not any(key.startswith("waiting/") for key in store)


def test_waiting_events_are_applied_when_the_grace_period_is_turned_off():
    log = order_log(3).drop("intention")
    _, store, (first,) = restarting([log], Rules(grace_seconds=1000))
    assert first.estimates.is_empty()
    assert (
        Engine.restore(store, order_model()).advance(0).estimates["trigger"] == "event"
    ).sum() == log.height


def test_a_repeated_request_is_dropped_whole_even_for_one_long_case_and_after_a_restart():
    events = batch(*(("a", n, "Pick item") for n in range(500))).with_columns(
        event_id=pl.int_range(500).cast(pl.String)
    )
    other = events.head(5).with_columns(case=pl.lit("b"))
    *_, outcomes = restarting([events.drop("event_id").head(1), events, events, other], Rules())
    assert [each.duplicates for each in outcomes] == [0, 0, 500, 0]


def test_a_case_knows_its_last_ids_after_the_partition_has_forgotten_them(monkeypatch):
    monkeypatch.setattr("monitord.engine.state.retries.PARTITION_IDS", 2)
    events = batch(*((name, 0, "Place order") for name in "abcdef")).with_columns(event_id=pl.lit("1"))
    _, store, outcomes = restarting([*events.iter_slices(1), events.head(1)], Rules())
    assert outcomes[-1].duplicates == 1
    assert sum(key.startswith("ids/") for key in store) == 2


def test_a_refused_event_can_be_sent_again():
    engine = Engine(order_model(), Rules(max_cases=1))
    events = batch(("a", 0, "Place order"), ("b", 0, "Place order")).with_columns(event_id=pl.lit("1"))
    assert engine.process(events).refused.tolist() == [1]
    engine.close()
    assert engine.process(events).estimates["case"].to_list() == ["b"]


def test_a_silent_source_closes_no_case():
    engine = Engine(order_model())
    engine.process(order_log(200, faulty=0)[:1500])
    open_cases = sum(engine.open_cases().values())
    silent = pl.concat(engine.advance(SECOND).estimates for _ in range(100))
    assert engine.source_silent
    assert open_cases >= 20
    assert "ended_early" not in silent["deviation"].to_list()
    engine.process(order_log(200, faulty=0)[1500:1501])
    assert not engine.source_silent


@pytest.mark.parametrize("earlier", [0, 1, 3])
@pytest.mark.parametrize("tick", [1, 200])
def test_an_outage_closes_no_case_whatever_silences_came_before(earlier, tick):
    engine = Engine(order_model())
    for number in range(earlier):
        engine.advance(600 * SECOND)
        engine.process(batch((f"early {number}", 600 * number, "Place order")))
    engine.advance(600 * SECOND)
    engine.process(batch(*((str(number), 600 * earlier, "Place order") for number in range(30))))
    silent = pl.concat(engine.advance(tick * SECOND).estimates for _ in range(400 // tick))
    assert "close" not in silent["trigger"]
    assert engine.source_silent


def test_the_wait_for_the_first_event_is_no_pause_of_the_source():
    engine = Engine(order_model())
    engine.advance(600 * SECOND)
    engine.process(batch(*((str(number), 0, "Place order") for number in range(30))))
    assert engine.watermark.pause == 0
