"""Batching, interleaving and restarting never change an estimate."""

import itertools

import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from monitord.engine import Engine, Rules
from tests.models import order_log, order_model

seeds = st.integers(1, 10_000)


def untidy_log(seed, count=25):
    """Some events come late, and one has a wild date."""
    log, random = order_log(count, faulty=0.3, seed=seed).drop("intention"), np.random.default_rng(seed)
    shifts = np.where(random.random(log.height) < 0.05, -random.integers(0, 20 * 10**6, log.height), 0)
    shifts[random.integers(log.height)] = 10**13
    return log.with_columns(pl.col("time") + pl.Series(shifts).cast(pl.Duration("us")))


def pieces(log, seed, count=12):
    cuts = np.sort(np.random.default_rng(seed).integers(0, log.height, count))
    return [log[start:end] for start, end in itertools.pairwise([0, *cuts, log.height])]


def whole(log):
    return Engine(order_model()).process(log).estimates


def same(left, right):
    assert_frame_equal(left, right, check_exact=True)


def commit(store, engine):
    for key, value in engine.changes().items():
        if value is None:
            del store[key]
        else:
            store[key] = value


@given(seeds)
def test_batches_of_any_size_give_the_same_records_in_the_same_order(seed):
    log, engine = untidy_log(seed), Engine(order_model())
    same(pl.concat(engine.process(piece).estimates for piece in pieces(log, seed)), whole(log))


def test_one_event_at_a_time_gives_the_same_records():
    log, engine = untidy_log(3), Engine(order_model())
    estimates = pl.concat(engine.process(event).estimates for event in log.iter_slices(1))
    assert set(estimates["trigger"]) == {"event", "silence", "close"}
    same(estimates, whole(log))


@given(seeds)
def test_event_records_depend_on_their_own_case_alone(seed):
    log = order_log(25, faulty=0.3, seed=seed)
    turns = pl.Series(np.random.default_rng(seed).random(log.height))
    shuffled = log.with_columns(turn=turns).sort(pl.col("turn").sort().over("case"))
    one, other = (whole(each).filter(trigger="event").sort("case", "index") for each in (log, shuffled))
    same(one, other)


@given(seeds)
def test_restoring_after_every_batch_changes_nothing(seed):
    log, store, estimates = untidy_log(seed), {}, []
    for piece in pieces(log, seed, count=5):
        engine = Engine.restore(store, order_model())
        estimates.append(engine.process(piece).estimates)
        commit(store, engine)
    same(pl.concat(estimates), whole(log))
    restored, names = Engine.restore(store, order_model()), log["case"].unique().to_list()
    same(restored.latest(names), engine.latest(names))
    assert restored.open_cases() == engine.open_cases()


def test_stored_state_stays_in_proportion_to_the_cases_remembered():
    rules, store, sizes = Rules(retention_seconds=30), {}, []
    engine, log = Engine(order_model(), rules), order_log(6000)
    for piece in log.iter_slices(300):
        engine.process(piece)
        commit(store, engine)
        sizes.append(sum(map(len, store.values())))
    assert max(sizes[len(sizes) // 2 :]) < 1.1 * max(sizes[: len(sizes) // 2])
    names = log["case"].unique().to_list()
    assert 0 < engine.latest(names).height < 200
    same(Engine.restore(store, order_model(), rules).latest(names), engine.latest(names))
