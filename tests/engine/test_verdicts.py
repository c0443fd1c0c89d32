"""Patterns that an operator has accepted, or marked as faults."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import monitord
from monitord.engine import Engine, Updates
from monitord.training.challenge import recent_cases
from tests.engine.lists import listed
from tests.engine.test_invariance import commit
from tests.engine.test_life_of_a_case import WHOLE, case
from tests.models import batch, order_log, order_model

FRAUD, UNPAID = "unknown_activity: Check fraud", "unexpected_step: Send invoice → Book payment"
SKIPPING = [*WHOLE[:3], *WHOLE[4:]]
NEW_WAYS = {
    "added": [*WHOLE[:2], "Check fraud", *WHOLE[2:]],
    "added first": ["Check fraud", *WHOLE],
    "added twice": [*WHOLE[:2], "Check fraud", "Check fraud", *WHOLE[2:]],
    "added late": [*WHOLE[:-1], "Check fraud", WHOLE[-1]],
    "renamed": [WHOLE[0], "Check fraud", *WHOLE[2:]],
    "renamed last": [*WHOLE[:-1], "Check fraud"],
    "skipped": [WHOLE[0], *WHOLE[2:]],
    "skipped first": WHOLE[1:],
    "repeated": [*WHOLE[:2], *WHOLE[1:]],
    "swapped": [WHOLE[0], WHOLE[2], WHOLE[1], *WHOLE[3:]],
    "inserted": [*WHOLE[:2], "Scan at depot", *WHOLE[2:]],
}


def engine_with(model=None, **verdicts):
    engine = Engine(model or order_model())
    engine.update(Updates(revision=1, **verdicts))
    return engine


def raised(activities, model=None, **verdicts):
    engine = engine_with(model, **verdicts)
    estimates = pl.concat([engine.process(batch(*case("a", activities))).estimates, engine.close().estimates])
    return estimates.drop_nulls("deviation")["pattern"].to_list()


@pytest.mark.parametrize("way", NEW_WAYS)
@pytest.mark.parametrize("has_ngrams", [True, False])
def test_the_usual_steps_after_an_accepted_one_stay_quiet(way, has_ngrams):
    model = order_model() if has_ngrams else order_model().replace(ngrams=None, predictors={})
    assert raised(NEW_WAYS[way], model, accepted=raised(NEW_WAYS[way], model)[:1]) == []


@pytest.mark.parametrize("way", ["added", "added twice", "renamed", "skipped", "repeated", "inserted"])
@pytest.mark.parametrize("faults", [(), (UNPAID,)])
def test_an_accepted_step_hides_no_fault_after_it(way, faults):
    unpaid = [each for each in NEW_WAYS[way] if each != "Receive payment"]
    assert raised(unpaid, accepted=raised(NEW_WAYS[way])[:1], faults=faults) == [UNPAID]


def test_what_comes_directly_after_an_accepted_new_activity_is_judged_by_the_one_before_it():
    begun = [*WHOLE[:3], "Check fraud"]
    (jump,) = raised([*begun, *WHOLE[7:]], accepted=(FRAUD,))
    assert jump.endswith(": Send invoice → Print label")
    assert raised([*begun, *WHOLE[7:]], accepted=(FRAUD, jump)) == []
    assert raised([*begun, *WHOLE[4:]], accepted=(FRAUD,), faults=(UNPAID,)) == [UNPAID]
    assert [each.split(":")[0] for each in raised(begun, accepted=(FRAUD,))] == ["ended_early"]


def test_a_fault_is_raised_directly_after_another_deviation():
    both = [*SKIPPING[:2], "Check fraud", *SKIPPING[2:]]
    assert raised(both) == [FRAUD]
    assert raised(both, faults=(UNPAID,)) == [FRAUD, UNPAID]
    assert raised(both[:4], faults=("ended_early: Send invoice",)) == [FRAUD, "ended_early: Send invoice"]


def test_a_fault_that_the_model_has_learned_is_raised_but_not_a_step_that_most_cases_take():
    log = order_log(300, faulty=0)
    is_faulty = pl.col("case").rank("dense") % 5 == 0
    model = monitord.train(log.filter(~is_faulty | (pl.col("activity") != "Receive payment")))
    assert raised(SKIPPING, model) == []
    assert raised(SKIPPING, model, faults=(UNPAID,)) == [UNPAID]
    assert raised(WHOLE, model, faults=("unexpected_step: Place order → Confirm order",)) == []


def test_a_case_with_accepted_steps_alone_has_not_deviated():
    engine = engine_with(accepted=(FRAUD,))
    engine.process(batch(*case("fine", NEW_WAYS["added"][:5]), *case("odd", SKIPPING[:5])).sort("time"))
    assert listed(engine, status="deviated")[0]["case"].to_list() == ["odd"]


def test_an_accepted_pattern_does_not_hide_what_a_check_finds_in_the_same_event():
    class Always:
        kind = "watched"

        def check(self, events, estimates):
            return events["activity"]

    engine = Engine(order_model(), checks=[Always()])
    engine.update(Updates(revision=1, accepted=(FRAUD,)))
    assert engine.process(batch(("a", 0, "Check fraud"))).estimates["deviation"].to_list() == ["watched"]


def test_retraining_leaves_out_the_cases_with_a_fault_and_keeps_those_with_an_accepted_step():
    unpaid = [each for each in NEW_WAYS["added"] if each != "Receive payment"]
    ways = [(f"good {n}", NEW_WAYS["added"]) if n % 2 else (f"bad {n}", unpaid) for n in range(80)]
    events = batch(*(event for n, each in enumerate(ways) for event in case(*each, start=n))).sort("time")
    recent = recent_cases(events, order_model(), Updates(accepted=(FRAUD,), faults=(UNPAID,)))
    assert set(pl.concat(recent)["case"]) == {name for name, _ in ways[1::2]}


def test_verdicts_depend_neither_on_batches_nor_on_restarts():
    ways = [*NEW_WAYS.values(), *([each for each in way if each != WHOLE[3]] for way in NEW_WAYS.values())]
    events = batch(*(event for n, way in enumerate(ways) for event in case(str(n), way, n / 7))).sort("time")
    verdicts = {"accepted": [raised(way)[0] for way in NEW_WAYS.values()], "faults": (UNPAID,)}
    store, parts = {}, []
    for part in events.iter_slices(23):
        engine = Engine.restore(store, order_model())
        engine.update(Updates(revision=1, **verdicts))
        parts += [engine.process(each).estimates for each in part.iter_slices(2)]
        commit(store, engine)
    assert_frame_equal(pl.concat(parts), engine_with(**verdicts).process(events).estimates, check_exact=True)
