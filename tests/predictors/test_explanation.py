"""One case in depth, on processes whose causes are known."""

import itertools
import json
import re

import numpy as np
import polars as pl
import pytest

import monitord
from monitord.explaining.factors import importances
from monitord.predictors.explanation.shapley import shapley
from monitord.units import DAY
from monitord.web import report
from tests.claims import claims, claims_model, with_due_date
from tests.loans import loans, loans_model
from tests.models import batch, model_of, order_log, random_hmm
from tests.predictors.test_outcome import after_the_offer


def test_shapley_values_of_pairwise_effects_are_those_of_all_orders():
    random = np.random.default_rng(0)
    pairs, case, usual = random.normal(size=(6, 6)), random.normal(size=6), random.normal(size=(6, 5))
    group_of = np.array([0, 1, 1, 2, 3, 0])

    def read_out(values):
        return np.einsum("ir,ij,jr->r", values, pairs, values)[:, None]

    def worth(groups):
        return read_out(np.where(np.isin(group_of, groups)[:, None], case[:, None], usual)).mean()

    exact = np.zeros(4)
    for order in itertools.permutations(range(4)):
        for place, group in enumerate(order):
            exact[group] += (worth(order[: place + 1]) - worth(order[:place])) / 24
    mean, effects = shapley(read_out, case, usual, group_of)
    assert [mean[0], *effects[:, 0]] == pytest.approx([worth([]), *exact], abs=1e-4)


def test_the_factors_add_up_to_the_estimate_at_any_moment():
    log, random = loans(60, seed=4), np.random.default_rng(0)
    for case, time in (
        log.filter(pl.col("activity") != "letter").sample(12, seed=0).select("case", "time").rows()
    ):
        found = monitord.explain(
            loans_model(), log, case, at=time + random.choice([0, 1, 30]) * (time.resolution * 4e9)
        )
        assert json.loads(json.dumps(found, allow_nan=False)) == found
        if left := found["remaining"]:
            assert left["seconds"] == pytest.approx(found["estimate"]["remaining_seconds"], abs=0.01)
            assert left["usual_seconds"] + sum(each["seconds"] for each in left["factors"]) == pytest.approx(
                left["seconds"]
            )
        for outcome in (each for each in found["outcomes"] if each["factors"]):
            moved = sum(each["probability"] for each in outcome["factors"])
            assert outcome["usual_probability"] + moved == pytest.approx(outcome["probability"])


def test_the_next_steps_have_their_true_chances_and_waits():
    steps = after_the_offer("clear", 0)["next_steps"]
    assert [each["activity"] for each in steps] == ["approve+complete", "decline"]
    assert [each["probability"] for each in steps] == pytest.approx([0.75, 0.25], abs=0.05)
    assert [each["seconds"] / DAY for each in steps] == pytest.approx([2, 10.5], rel=0.15)
    found = after_the_offer("clear", 6)
    first = found["next_steps"][0]
    assert (first["activity"], first["probability"]) == ("decline", found["estimate"]["next_probability"])
    assert first["seconds"] / DAY == pytest.approx(7, rel=0.35)


@pytest.mark.parametrize(
    ("second", "decision", "chance"), [("clear", "approve+complete", 0.75), ("flag", "decline", 0.9)]
)
def test_the_likeliest_path_leads_to_the_end(second, decision, chance):
    path = after_the_offer(second, 0)["path"]
    assert [each["activity"] for each in path["steps"]] == [decision, "letter"]
    assert path["steps"][1]["seconds"] == pytest.approx(0.1 * DAY, rel=0.01)
    assert path["probability"] == pytest.approx(chance, abs=0.06)


def test_a_long_silence_is_named_as_the_reason_for_an_outcome():
    def of_time(days):
        factors = after_the_offer("clear", days)["outcomes"][0]["factors"]
        return sum(
            each["probability"] for each in factors if re.search("ago|just now|is offer", each["reason"])
        )

    assert of_time(0) - of_time(6) > 0.3


@pytest.mark.parametrize(("priority", "sign"), [("urgent", -1), ("low", 1)])
def test_the_attribute_that_sets_the_pace_is_the_first_reason(priority, sign):
    log = claims(40, seed=5).filter(priority=priority, activity="Register").head(1)
    found = monitord.explain(claims_model(), with_due_date(log), log["case"][0])
    first = found["remaining"]["factors"][0]
    assert (first["reason"], np.sign(first["seconds"])) == (
        f"due is in {'29 hours' if sign < 0 else '24 days'}",
        sign,
    )


def test_the_report_ranks_what_matters_overall():
    sizes = importances(claims_model())["remaining"]
    assert max(sizes, key=lambda title: sizes[title][0]) == "due"
    assert "For the chance of decline" in report.render(loans_model())


def test_sensors_are_explained_by_their_readings():
    random = np.random.default_rng(0)
    rows = [
        (str(unit), cycle, 10 - (life - cycle) / 8 + random.normal(0, 0.1), random.normal())
        for unit, life in enumerate(random.integers(20, 80, 60))
        for cycle in range(life)
    ]
    log = pl.DataFrame(rows, ["case", "time", "heat", "noise"], orient="row")
    model = monitord.train(log, sensors=["heat", "noise"], settings={"max_leaves": 2})
    found = monitord.explain(model, log.filter(case="0").head(15), "0")
    assert (found["next_steps"], found["path"], found["outcomes"]) == ([], None, [])
    assert found["remaining"]["seconds"] == pytest.approx(found["estimate"]["remaining_seconds"], abs=0.01)
    assert not any("last event came" in each["reason"] for each in found["remaining"]["factors"])
    sizes = importances(model)["remaining"]
    assert sizes.get("noise", 0) < 0.2 * max(sizes.values())


def test_a_finished_case_a_bare_chain_and_a_log_without_times_have_less_to_tell():
    nothing = {"next_steps": [], "path": None, "remaining": None}
    log = loans(1, seed=1)
    assert monitord.explain(loans_model(), log, "0").items() >= nothing.items()
    assert monitord.explain(model_of(random_hmm(0)), batch(("a", 0, "a0")), "a").items() >= nothing.items()
    untimed = order_log(80, faulty=0).select("case", "activity")
    found = monitord.explain(monitord.train(untimed), untimed.head(1), untimed["case"][0])
    assert (found["remaining"], found["next_steps"][0]["seconds"]) == (None, None)
    with pytest.raises(monitord.InputError, match="there is no case 'b'"):
        monitord.explain(loans_model(), log, "b")
