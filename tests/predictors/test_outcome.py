"""Outcomes, on a process whose true chances are known."""

import numpy as np
import polars as pl
import pytest

import monitord
from monitord import Engine, InputError, Rules
from monitord.events.batch import SECOND
from monitord.predictors.outcome.labels import outcome_of
from monitord.predictors.outcome.scoring import auc
from monitord.units import DAY
from tests.engine.test_invariance import commit, pieces, same
from tests.loans import loans, loans_model, opening
from tests.models import START, batch, order_log, order_model

UNWANTED = Rules(unwanted_outcomes=("decline", "other"))


def after_the_offer(second, days):
    engine = Engine(loans_model())
    engine.process(opening("a", second))
    return monitord.explaining.explain(engine, "a", round((START + (0.4 + days) * DAY) * SECOND))


@pytest.mark.parametrize(
    ("second", "days", "truth"),
    [
        ("clear", 0, (0.6, 0.2, 0.2)),
        ("flag", 0, (0.1, 0.9, 0)),
        ("clear", 5, (0, 15 / 34, 19 / 34)),
        ("flag", 5, (0, 1, 0)),
        ("clear", 30, (0, 0, 1)),
    ],
)
def test_the_chances_are_the_true_ones_at_events_and_in_silence(second, days, truth):
    found = after_the_offer(second, days)
    chances = {each["name"]: each["probability"] for each in found["outcomes"]}
    assert list(chances.values()) == pytest.approx(truth, abs=0.1)
    assert (
        found["estimate"]["outcome_probability"]
        == chances[found["estimate"]["outcome"]]
        == max(chances.values())
    )


def test_the_first_outcome_holds_for_good_in_any_lifecycle():
    later = batch(("a", DAY, "approve+start"), ("a", 2 * DAY, "decline"), ("a", 3 * DAY, "letter"))
    estimates = monitord.replay(loans_model(), pl.concat([opening("a"), later]), close=True)
    assert estimates[5:].select("outcome", "outcome_probability").unique().rows() == [("approve", 1.0)]


def test_a_case_that_an_end_activity_closes_without_an_outcome_has_other():
    estimates = monitord.replay(loans_model(), opening("a"), rules=Rules(end_activities=("offer",)))
    assert estimates[4:].select("outcome", "outcome_probability").rows() == [("other", 1.0)] * 2


def test_a_whole_name_goes_before_one_without_a_lifecycle():
    activities = ["pay+start", "pay+complete", "pay", "payment", "a+b+start"]
    assert outcome_of(activities, ["pay", "pay+complete", "a+b"]).tolist() == [0, 1, 0, 3, 2]


def test_without_outcomes_the_fields_are_null_and_the_endings_are_listed():
    estimates = monitord.replay(order_model(), order_log(5))
    assert estimates.select("outcome", "outcome_probability", "outcome_risk").unique().rows() == [(None,) * 3]
    endings = monitord.train(loans(300).filter(pl.col("activity") != "letter").drop("time")).training[
        "endings"
    ]
    assert endings == pytest.approx({"approve": 0.433, "decline": 0.433, "offer": 0.133}, abs=0.07)


def test_a_log_without_times_has_outcomes_too():
    model = monitord.train(loans(400).drop("time"), outcomes="decline", settings={"max_leaves": 1})
    last = monitord.replay(model, opening("a", "flag").drop("time")).row(-1, named=True)
    assert (last["outcome"], last["outcome_probability"]) == ("decline", pytest.approx(0.9, abs=0.1))


@pytest.mark.parametrize(
    ("name", "complaint"),
    [("aprove", "did you mean 'approve'"), ("other", "reach no outcome"), ("", "unknown")],
)
def test_an_outcome_that_the_log_lacks_is_refused(name, complaint):
    with pytest.raises(InputError, match=complaint):
        monitord.train(loans(50), outcomes=[name])


def test_a_warning_that_could_never_come_is_refused():
    with pytest.raises(InputError, match="no outcome 'fraud', only approve, decline, other"):
        monitord.Monitor(loans_model(), Rules(unwanted_outcomes=("fraud",)))


def test_an_unwanted_outcome_is_warned_of_once_and_as_often_as_stated():
    log = loans(400, seed=1)
    estimates = monitord.replay(loans_model(), log, rules=UNWANTED)
    warnings = estimates.filter(deviation="outcome_at_risk")
    assert warnings["case"].is_unique().all()
    assert warnings["outcome_risk"].min() >= 0.8
    assert set(warnings["case"]) >= set(log.filter(activity="flag")["case"])
    approved = warnings["case"].is_in(log.filter(activity="approve+complete")["case"].implode())
    assert 1 - approved.mean() == pytest.approx(warnings["outcome_risk"].mean(), abs=0.08)
    by_silence = warnings.filter(trigger="silence")
    # Without a flag, the true risk reaches 80% once a sixth of the approvals are still to come.
    assert by_silence["elapsed_seconds"].median() / DAY == pytest.approx(0.4 + 2.7, abs=1)
    assert by_silence["reason"].str.contains("days after offer, the chance of decline or no outcome is").all()
    assert estimates.filter(observed="letter")["outcome_risk"].is_null().all()


@pytest.mark.parametrize("seed", range(3))
def test_batches_and_restarts_change_no_outcome_and_no_warning(seed):
    log, store, estimates = loans(120, seed), {}, []
    for piece in pieces(log, seed, count=25):
        engine = Engine.restore(store, loans_model(), UNWANTED)
        estimates.append(engine.process(piece).estimates)
        commit(store, engine)
    same(pl.concat(estimates), Engine(loans_model(), UNWANTED).process(log).estimates)


def test_a_case_keeps_its_outcome_under_a_model_that_numbers_them_otherwise():
    other = monitord.train(loans(200), outcomes=["flag", "approve"], settings={"max_leaves": 1})
    engine = Engine(loans_model())
    engine.process(pl.concat([opening("a"), batch(("a", DAY, "approve+complete"))]))
    for number in range(4):
        engine.use(other.replace(name=f"m{number}"))
        engine.process(batch((str(number), DAY, "apply")))
    last = engine.process(batch(("a", DAY + 1, "letter"))).estimates.row(0, named=True)
    assert (last["model"][:2], last["outcome"], last["outcome_probability"]) == ("m3", "approve", 1)


def test_the_forecast_counts_the_outcomes_still_to_come():
    log, at = loans(1500, seed=2), pl.from_epoch(pl.lit(START + 50 * DAY)).dt.replace_time_zone("UTC")
    found = monitord.forecast(loans_model(), log, at=pl.select(at).item())
    to_come = log.filter(pl.col("time").min().over("case") <= at, pl.col("time") > at)["activity"]
    expected = {each["name"]: each["cases"] for each in found["outcomes"]}
    assert expected["approve"] == pytest.approx((to_come == "approve+complete").sum(), abs=9)
    assert expected["decline"] == pytest.approx((to_come == "decline").sum(), rel=0.15)


def test_evaluate_scores_each_outcome():
    scores = monitord.evaluate(loans_model(), loans(500, seed=3))["outcome"]["outcomes"]
    assert scores["decline"]["share"] == pytest.approx(0.433, abs=0.06)
    assert scores["decline"]["auc"] > scores["decline"]["lookup_auc"] + 0.1
    assert max(each["calibration_error"] for each in scores.values()) < 0.05


def test_the_auc_is_the_share_of_pairs_in_the_right_order():
    random = np.random.default_rng(0)
    chances, came = random.integers(0, 6, 60) / 5, random.random(60) < 0.4
    assert auc(chances, came) == pytest.approx(np.sign(chances[came, None] - chances[~came]).mean() / 2 + 0.5)


def test_a_case_that_silence_closes_without_an_outcome_has_other():
    log = pl.concat([opening("a", "flag"), batch(("b", 3 * DAY, "apply"))])
    closed = monitord.replay(loans_model(), log, rules=Rules(idle_seconds=DAY)).filter(
        case="a", trigger="close"
    )
    assert closed.select("outcome", "outcome_probability").rows() == [("other", 1.0)]
