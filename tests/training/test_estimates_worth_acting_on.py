"""Calibration, censoring and holidays, on simulated logs whose truth is known."""

from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest

import monitord
from monitord.events.cases import Cases
from monitord.predictors.boosting.pinball import _leaf_quantiles
from monitord.predictors.next_activity.fitting import _left_out
from monitord.training.censoring import with_open_cases
from tests.models import COLUMNS, order_log


def flagged(model, log):
    estimates = monitord.replay(model, log, close=True)
    return estimates.group_by("case").agg(pl.col("deviation").is_not_null().any())["deviation"].mean()


def spoiled(log, share, seed):
    """In that share of the cases, one activity is replaced by any other."""
    random, activities = np.random.default_rng(seed), log["activity"].to_numpy().copy()
    names = sorted(set(activities))
    for rows in log.with_row_index().group_by("case", maintain_order=True).agg("index")["index"].to_list():
        if random.random() < share:
            row = random.choice(rows)
            activities[row] = random.choice([name for name in names if name != activities[row]])
    return log.with_columns(activity=pl.Series(activities.tolist()))


@pytest.mark.takes(5)
@pytest.mark.parametrize(("faulty", "asked"), [(0, 0.05), (0, 0.01), (0.05, 0.01)])
def test_false_alarms_are_as_asked_even_if_training_held_scattered_anomalies(faulty, asked):
    model = monitord.train(spoiled(order_log(2500, faulty=0, seed=2), faulty, 0), false_alarms=asked)
    assert 0.3 * asked < flagged(model, order_log(4000, faulty=0, seed=3)) < 2 * asked
    assert flagged(model, spoiled(order_log(300, faulty=0, seed=4), 1, 1)) > 0.8


@pytest.mark.takes(5)
def test_open_cases_are_counted_and_do_not_shorten_the_estimates():
    whole = order_log(1500, faulty=0, seed=5)
    # Squeezing the arrivals into one case's lifetime leaves many open at the cut.
    first = pl.col("time").first().over("case")
    whole = whole.with_columns(pl.col("time") - (first - pl.col("time").min()) * 0.95).sort(
        "time", maintain_order=True
    )
    cut = whole.filter(pl.col("time") < pl.col("time").min() + timedelta(seconds=38))
    truly_open = cut.filter(~pl.col("activity").is_in(["Close order", "Cancel order"]).any().over("case"))
    cases = with_open_cases(Cases.of(cut, COLUMNS))
    assert len(set(cases.select(~cases.ended).events["case"]) ^ set(truly_open["case"])) < 5
    stray = cut.tail(1).with_columns(pl.col("time") + timedelta(days=30_000), case=pl.lit("stray"))
    assert (~with_open_cases(Cases.of(pl.concat([cut, stray]), COLUMNS)).ended).sum() > 600
    model = monitord.train(cut)
    assert model.training["open_cases"] == (~cases.ended).sum() > 600
    lifetime = whole.group_by("case").agg(
        (pl.col("time").max() - pl.col("time").min()).dt.total_milliseconds() / 1000
    )
    estimate = monitord.replay(model, whole.head(1))["remaining_seconds"][0]
    assert estimate == pytest.approx(lifetime["time"].median(), rel=0.08)


@pytest.mark.takes(5)
def test_intervals_hold_four_in_five_and_the_error_is_that_of_a_lookup_table():
    """In this shop the last activity tells nearly all, so which of the two is ahead is a matter of the seed."""
    scores = monitord.evaluate(monitord.train(order_log(1500, 0, seed=6)), order_log(1500, 0, seed=7))[
        "time_remaining"
    ]
    assert 0.77 < scores["coverage"] < 0.83
    assert scores["mean_error_seconds"] == pytest.approx(scores["lookup_mean_error_seconds"], rel=0.01)
    assert sum(each["events"] for each in scores["by_prefix"]) == scores["events"]


def test_a_holiday_counts_as_the_weekends_in_training_did():
    holiday = date(2024, 12, 18)
    days = [
        day for day in pl.date_range(date(2024, 1, 1), date(2024, 12, 1), eager=True) if day.weekday() < 5
    ]

    def tickets(days, each):
        rows = []
        for day in days:
            opened, answered = (
                datetime.combine(when, datetime.min.time())
                for when in (day, np.busday_offset(day, 1, holidays=[holiday]).item())
            )
            for minute in range(600, 600 + each):
                rows += [(f"{day} {minute}", opened + timedelta(minutes=minute), "Open")]
                rows += [(f"{day} {minute}", answered + timedelta(minutes=minute), "Answer")]
        return pl.DataFrame(rows, schema=["case", "time", "activity"], orient="row")

    model = monitord.train(tickets(days, 10), holidays=[holiday], timezone="Europe/Paris")
    estimates = monitord.replay(model, tickets([date(2024, 12, 16), date(2024, 12, 17)], 1))
    monday, tuesday = estimates.filter(observed="Open", trigger="event")["remaining_seconds"] / 86_400
    assert monday == pytest.approx(1, abs=0.2)
    assert tuesday > 1.5
    assert estimates["deviation"].is_null().all()


def test_left_out_counts_equal_those_of_the_other_cases():
    random = np.random.default_rng(0)
    context, symbol, unit = random.integers(0, [[4], [6], [5]], (3, 60))
    found = _left_out(context, context * 6 + symbol, unit)
    for step in range(60):
        others = symbol[(unit != unit[step]) & (context == context[step])]
        assert [each[step] for each in found] == pytest.approx(
            [len(others), (others == symbol[step]).sum(), len(set(others))]
        )


def test_leaf_quantiles_equal_numpys():
    random = np.random.default_rng(0)
    errors, weights, leaf = random.standard_t(3, 900), random.random(900), random.integers(0, 3, 900)
    expected = [
        np.quantile(errors[leaf == n], 0.9, weights=weights[leaf == n], method="inverted_cdf")
        for n in range(3)
    ]
    assert _leaf_quantiles(errors, weights, leaf, 3, 0.9) == pytest.approx(np.array(expected), abs=2e-3)
