import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from monitord.engine import Engine, Rules, Updates
from monitord.events.batch import SECOND, TIME
from monitord.predictors.base import log_logistic
from tests.engine.test_life_of_a_case import WHOLE, case, run
from tests.models import START, batch, order_log, order_model


@pytest.mark.parametrize(
    ("activities", "kind", "words"),
    [
        ([*WHOLE[:3], *WHOLE[4:]], "unexpected_step", "went to Receive payment, which may have been skipped"),
        ([*WHOLE[:4], *WHOLE[3:]], "unexpected_step", "Receive payment was repeated"),
        (
            [*WHOLE[:6], WHOLE[7], WHOLE[6], *WHOLE[8:]],
            "unexpected_step",
            "Print label came after Pick item.",
        ),
        (
            [*WHOLE[:2], "Scan at depot", *WHOLE[2:]],
            "unexpected_intention",
            "all went to Send invoice",
        ),
        (WHOLE[1:], "unexpected_step", "The case began with Confirm order"),
    ],
)
def test_one_fault_raises_one_deviation_that_explains_itself(activities, kind, words):
    _, estimates = run(*case("a", activities))
    (found, reason), *others = estimates.drop_nulls("deviation").select("deviation", "reason").rows()
    assert (found, others) == (kind, [])
    assert words in reason
    assert "In training, 0 of " in reason
    assert estimates["trigger"][-1] == "close"
    assert estimates["deviation_score"][-1] > order_model().limits.surprise


def test_silence_moves_the_time_left_on_without_counting_down_to_zero():
    engine, estimates = run(*case("a", WHOLE[:2]))
    left = [
        engine.latest(["a"], at=int((START + 0.8 + wait) * SECOND))["remaining_seconds"][0]
        for wait in (0, 0.001, 10, 60)
    ]
    assert left[0] == estimates["remaining_seconds"][-1] == pytest.approx(left[1], abs=0.01)
    assert left[0] - 5 < left[2] < left[3]
    assert left[3] > left[0]


def test_the_distribution_passes_through_its_quantiles():
    remaining = np.array([[2.0, 10.0, 400.0]] * 3)
    assert log_logistic.outlasting(remaining, remaining[0]) == pytest.approx([0.9, 0.5, 0.1])
    later = log_logistic.left_after(remaining[:1], np.array([10.0]))[:, 1] + 10
    assert log_logistic.outlasting(remaining[:1], later) == pytest.approx([0.25])


def test_the_chance_of_missing_a_deadline_is_calibrated_and_raised_once():
    estimates = Engine(order_model(), Rules(deadline_seconds=22)).process(order_log(1500, faulty=0)).estimates
    events = estimates.filter(trigger="event").with_columns(
        missed=pl.col("elapsed_seconds").max().over("case") > 22
    )
    for low in (0, 0.25, 0.5, 0.75):
        part = events.filter(pl.col("deadline_risk").is_between(low, low + 0.25))
        assert part["missed"].mean() == pytest.approx(part["deadline_risk"].mean(), abs=0.08)
    raised = estimates.filter(deviation="deadline_at_risk")
    assert set(raised["trigger"]) == {"event", "silence"}
    assert raised["case"].is_unique().all()
    assert set(events.filter("missed")["case"]) <= set(raised["case"])


def test_deadlines_do_not_depend_on_batches():
    log, rules = order_log(20), Rules(deadline_seconds=20)
    engine = Engine(order_model(), rules)
    single = pl.concat(engine.process(part).estimates for part in log.iter_slices(3))
    assert_frame_equal(single, Engine(order_model(), rules).process(log).estimates, check_exact=True)


def test_a_deadline_on_an_event_holds_until_another_moves_it():
    stated = pl.Series([(START + 5) * SECOND, None, (START + 500) * SECOND, None]).cast(TIME)
    estimates = (
        Engine(order_model()).process(batch(*case("a", WHOLE[:4])).with_columns(deadline=stated)).estimates
    )
    assert estimates["deviation"].to_list() == ["deadline_at_risk", None, None, None]
    assert estimates["deadline_risk"].round(0).to_list() == [1, 1, 0, 0]
    assert "The deadline is in 5 seconds" in estimates["reason"][0]


def test_an_accepted_pattern_is_counted_and_raises_nothing_also_after_a_restore():
    engine, skipping = Engine.restore({}, order_model()), [*WHOLE[:3], *WHOLE[4:]]
    engine.process(batch(*case("a", skipping), *case("b", skipping, start=20)))
    (pattern,) = engine.patterns
    assert (pattern.pattern, pattern.count) == ("unexpected_step: Send invoice → Book payment", 2)
    assert pattern.examples == ["a", "b"]
    engine.update(Updates(revision=1, accepted=(pattern.pattern,)))
    engine = Engine.restore(engine.changes(), order_model())
    estimates = engine.process(batch(*case("c", skipping, start=40))).estimates
    assert estimates["deviation"].is_null().all()
    assert set(estimates["revision"]) == {1}
    assert (engine.patterns[0].count, engine.patterns[0].first_seen) == (3, pattern.first_seen)


def test_endings_sample_the_estimates_evenly_and_a_stretch_widens_them():
    coverage = []
    for stretch in (1, 2):
        engine = Engine.restore({}, order_model())
        engine.update(Updates(revision=1, stretch={order_model().id: stretch}))
        estimates = engine.process(order_log(2000, faulty=0)).estimates
        endings = engine.endings()
        assert len(endings) == (estimates["trigger"] == "close").sum()
        inside = (endings["p10"] <= endings["took"]) & (endings["took"] <= endings["p90"])
        coverage.append(np.average(inside, weights=endings["index"] - 1))
    assert coverage[0] == pytest.approx(0.8, abs=0.05)
    assert coverage[1] > 0.9


def test_a_check_adds_its_own_kind():
    class Restocks:
        kind = "out_of_stock"

        def check(self, events, estimates):
            return events.select(
                pl.when(pl.col("activity") == "Restock").then(pl.lit("The shelf was empty."))
            ).to_series()

    engine = Engine(order_model(), checks=[Restocks()])
    estimates = engine.process(batch(*case("a", [*WHOLE[:6], "Restock"]))).estimates
    assert estimates["deviation"].to_list() == [None] * 6 + ["out_of_stock"]
    assert engine.latest(["a"])["reason"][0] == "The shelf was empty."


def test_a_no_break_space_does_not_make_an_activity_unknown():
    log = order_log(20, faulty=0)
    pasted = log.with_columns(pl.col("activity").str.replace_all(" ", "\N{NO-BREAK SPACE}"))
    assert not pasted.equals(log)
    assert (
        Engine(order_model()).process(pasted).estimates.equals(Engine(order_model()).process(log).estimates)
    )
