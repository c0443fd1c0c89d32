"""Cases whose steps are all usual, but which close with an activity too few."""

import functools

import numpy as np
import polars as pl
import pytest

import monitord
from monitord.engine import Engine, Updates
from tests.predictors.test_contamination import log_of

# Only the counts tell that two copies are too few, since so many notes lie between them.
WHOLE = ["open", *["copy", *["note"] * 4] * 3, "seal"]
SHORT = WHOLE[:6] + WHOLE[11:]


def traces(count, seed):
    """A case that is urgent has two copies, and any other three."""
    random = np.random.default_rng(seed)
    for urgent in random.random(count) < 0.5:
        steps = ["open", *["urgent"] * int(urgent)]
        for _ in range(3 - urgent):
            steps += ["copy", *["note"] * random.geometric(0.25)]
        yield [*steps, "seal", *["post"] * int(random.random() < 0.3)]


@functools.cache
def trained(count=1000):
    return monitord.train(log_of(traces(count, 0)))


@functools.cache
def lenient():
    """No step is too surprising for it."""
    return trained().replace(limits=trained().limits.replace(surprise=40))


def started(steps, model=None, updates=None, midway=False):
    engine = Engine(model or lenient())
    engine.update(updates or Updates())
    engine.process(monitord.read(log_of([steps]), engine.model.columns).events, midway)
    return engine


def closing(engine, **how):
    return engine.close(**how).estimates.row(0, named=True)


def test_new_counts_are_raised_at_the_close_with_a_true_reason():
    record = closing(started(SHORT))
    assert (record["deviation"], record["pattern"]) == ("unexpected_counts", "unexpected_counts: seal")
    assert record["anomaly_score"] >= 1
    assert "fewer than 3 finished cases ended after the same activities in any order" in record["reason"]
    assert not any(each.count("copy") == 2 and "urgent" not in each for each in traces(1000, 0))
    assert closing(started(WHOLE))["deviation"] is None


def test_normal_cases_stay_within_the_budget():
    estimates = monitord.replay(trained(), log_of(traces(4000, 1)), close=True)
    assert trained().limits.counts
    assert estimates.filter(pl.col("deviation").is_not_null())["case"].n_unique() <= 40


def test_too_few_cases_cannot_show_that_new_counts_are_rare_enough():
    assert not trained(300).limits.counts


@pytest.mark.parametrize(
    ("steps", "accepted"),
    [
        (["dance", *SHORT], ()),
        (["dance", *SHORT], ("unknown_activity: dance",)),
        (SHORT, ("ended_early: seal",)),
        (SHORT, ("unexpected_counts: seal",)),
    ],
)
def test_what_was_raised_or_accepted_explains_the_counts(steps, accepted):
    assert closing(started(steps, updates=Updates(accepted=accepted)))["deviation"] is None


def test_a_close_by_hand_raises_nothing():
    assert closing(started(SHORT), final=True)["deviation"] is None


def test_a_case_without_its_beginning_is_not_counted():
    assert closing(started(WHOLE[6:], midway=True))["deviation"] is None
    engine = started(["open"])
    engine.erase("00000")
    engine.process(monitord.read(log_of([SHORT]), engine.model.columns).events)
    assert closing(engine)["deviation"] is None


def test_a_case_that_moves_to_another_model_is_not_counted():
    other = lenient().replace(limits=lenient().limits.replace(surprise=41))
    engine = started(WHOLE[:6])
    old = engine._state.groups[0]
    engine = Engine(other)
    engine._state.groups[0].take_over(old, as_they_are=False)
    engine.process(monitord.read(log_of([WHOLE[6:]]), other.columns).events)
    record = closing(engine)
    assert (record["index"], record["deviation"]) == (len(WHOLE), None)
