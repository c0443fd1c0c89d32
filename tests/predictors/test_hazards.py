"""The time left of waiting cases, on processes whose true distributions are known."""

import functools

import numpy as np
import polars as pl
import pytest

import monitord
from monitord.engine import Engine, Rules
from monitord.events.cases import Cases
from monitord.predictors.boosting.forest import Forest, Trees, WideTrees, predict, predict_wide
from monitord.predictors.features.feature import Feature
from monitord.predictors.remaining.hazards import PiecewiseExponential
from monitord.training.censoring import with_open_cases
from monitord.units import DAY
from tests.models import START, batch


def tickets(count, days, seed, abandoned=0.0):
    """After `work`, 70% are answered in 1 to 3 days. The others time out after 30, unless they are abandoned."""
    random, events = np.random.default_rng(seed), []
    for case, began in enumerate(np.sort(random.uniform(0, days, count))):
        steps = [(0, "open"), (0.5, "work")]
        if random.random() >= abandoned:
            steps.append(
                (0.5 + random.uniform(1, 3), "answer") if random.random() < 0.7 else (30.5, "timeout")
            )
        events += [(str(case), round((began + after) * DAY), activity) for after, activity in steps]
    return batch(*events).sort("time")


def until(log, days):
    return log.filter(pl.col("time").dt.epoch("s") <= START + days * DAY)


@functools.cache
def model(abandoned=0.0):
    """The log is cut at a moment, so that it lacks the ends of many long cases."""
    return monitord.train(until(tickets(3000, 150, seed=0, abandoned=abandoned), 150))


def waiting(trained, days, rules=None):
    engine = Engine(trained, rules or Rules())
    engine.process(batch(("a", 0, "open"), ("a", 0.5 * DAY, "work")))
    return engine.latest(["a"], at=round((START + (0.5 + days) * DAY) * 1e6)).row(0, named=True)


@pytest.mark.parametrize(("waited", "median"), [(0, 1 + 2 * 5 / 7), (5, 25), (20, 10)])
def test_the_time_left_follows_the_wait(waited, median):
    found = waiting(model(), waited)
    assert found["remaining_seconds"] / DAY == pytest.approx(median, rel=0.12)
    assert (found["expected_end"] - found["time"]).total_seconds() == pytest.approx(
        found["remaining_seconds"]
    )


def test_the_interval_spans_both_humps_and_ends_on_the_timeout():
    found = waiting(model(), 0)
    assert found["remaining_seconds_p10"] / DAY == pytest.approx(1 + 2 / 7, rel=0.2)
    assert found["remaining_seconds_p90"] / DAY == pytest.approx(30, rel=0.02)


def test_a_long_wait_changes_what_comes_next():
    early, late = waiting(model(), 0.1), waiting(model(), 10)
    assert (early["next"], late["next"]) == ("answer", "timeout")
    assert early["next_probability"] == pytest.approx(0.7, abs=0.06)
    assert late["next_probability"] > 0.95


def test_the_risk_is_the_share_that_times_out_and_the_warning_comes_once_answers_are_over():
    rules = Rules(deadline_seconds=15 * DAY)
    assert waiting(model(), 0, rules)["deadline_risk"] == pytest.approx(0.3, abs=0.04)
    later = tickets(400, 60, seed=1)
    estimates = Engine(model(), rules).process(later).estimates
    warnings = estimates.filter(deviation="deadline_at_risk", trigger="silence")
    assert set(warnings["case"]) >= set(later.filter(activity="timeout")["case"])
    assert warnings["deadline_risk"].min() >= 0.8
    # The true risk reaches 80% when a tenth of the answers are still to come.
    assert warnings["elapsed_seconds"].median() / DAY == pytest.approx(0.5 + 2.8, abs=0.6)


def test_an_abandoned_case_is_no_work_to_come_and_no_risk():
    trained, rules = model(abandoned=0.2), Rules(deadline_seconds=15 * DAY)
    # Of the cases that are silent after five days, 0.2 are abandoned for each 0.8 * 0.3 that time out.
    assert waiting(trained, 5, rules)["finished_probability"] == pytest.approx(0.2 / 0.44, abs=0.08)
    assert waiting(trained, 5, rules)["deadline_risk"] == pytest.approx(0.24 / 0.44, abs=0.08)
    assert waiting(trained, 45, rules)["finished_probability"] > 0.9


@pytest.mark.parametrize("abandoned", [0, 0.2])
def test_the_cases_open_where_a_log_ends_are_counted(abandoned):
    whole = tickets(3000, 150, seed=2, abandoned=abandoned)
    seen = until(whole, 150)
    truth = whole[seen.height :]["case"].n_unique()
    found = with_open_cases(Cases.of(seen, model().columns)).open_chance.sum()
    assert found == pytest.approx(truth, rel=0.12)


def test_a_stall_quotes_the_share_of_cases_that_go_on_and_not_what_the_silence_suggests():
    log = tickets(300, 100, seed=3)
    stuck = pl.concat([batch(("stuck", 0, "open")), log]).sort("time")
    stall = Engine(model(), Rules()).process(stuck).estimates.filter(case="stuck", deviation="stalled")
    assert stall["reason"].item().endswith("All went on to work.")


@pytest.mark.parametrize("stretch", [0.7, 1, 1.6])
def test_quantiles_and_chances_come_from_one_distribution(stretch):
    random = np.random.default_rng(0)
    grid, hazards = np.append(0, np.geomspace(1, 1000, 12)), np.exp(random.normal(-2, 1.5, (200, 12)))
    delay = random.exponential(50, 200) * (random.random(200) < 0.5)
    left = PiecewiseExponential(np.zeros(200), grid, hazards.astype(np.float32), stretch, delay)
    for level, chance in enumerate((0.9, 0.5, 0.1)):
        assert left.outlasting(left.quantiles[:, level]) == pytest.approx(chance)


@pytest.mark.parametrize("outputs", [1, 16, 23, 40])
def test_wide_trees_sum_what_narrow_ones_do(outputs):
    random, features = np.random.default_rng(outputs), [Feature("last", str(each)) for each in range(5)]
    forest = Forest(
        features=features,
        splits=random.integers(0, 5, (7, 3)),
        above=random.normal(size=(7, 3)),
        leaves=random.normal(size=(7, 8, outputs)),
    )
    values, base = random.normal(size=(5, 333)).astype(np.float32), random.normal(size=outputs)
    wide = predict_wide(WideTrees.of(forest, features, base), values)[:, :outputs]
    assert wide == pytest.approx(predict(Trees.of(forest, features), values).T + base, abs=1e-5)
