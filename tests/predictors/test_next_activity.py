import numpy as np
import polars as pl
import pytest

import monitord
from tests.models import batch, order_log, order_model


def test_next_comes_as_often_as_its_probability_says():
    estimates = monitord.replay(order_model(), order_log(400, faulty=0), close=True)
    assert estimates["next"].is_null().equals(estimates["next_probability"].is_null())
    steps = estimates.filter(trigger="event").with_columns(came=pl.col("observed").shift(-1).over("case"))
    steps = steps.drop_nulls(["came", "next"])
    for part in steps.with_columns(sure=pl.col("next_probability") > 0.9).partition_by("sure"):
        assert (part["next"] == part["came"]).mean() == pytest.approx(
            part["next_probability"].mean(), abs=0.05
        )


def test_the_counts_of_activities_name_no_step_that_never_follows_the_last():
    """A reopened ticket has seen the same activities as a resolved one, and cannot be closed yet."""
    events = []
    for case in range(300):
        again = ["take", "resolve"] * 2 if case % 10 == 0 else []
        again = ["take", "wait", *again] if case % 20 == 0 else again
        steps = ["open", "wait", "take", "resolve", *again, "close"]
        events += [(str(case), case * 100 + step, activity) for step, activity in enumerate(steps)]
    log = batch(*events)
    estimates = monitord.replay(monitord.train(log), log).filter(observed="take")
    assert "resolve" in set(estimates["next"]) <= {"resolve", "wait"}


def test_the_last_gap_and_a_count_decide_what_comes_next():
    """A quick reply leads to `fix` and a slow one to `escalate`. The fifth `ask` is the last."""

    def tickets(count, seed):
        random, events = np.random.default_rng(seed), []
        for case in range(count):
            slow = random.random() < 0.5
            steps = ["open", *["ask"] * 5, "reply", "escalate" if slow else "fix", "close"]
            gaps = random.uniform(1, 10, len(steps)) + 100 * slow * (np.array(steps) == "reply")
            events += [
                (str(case), 50 * case + time, step) for time, step in zip(gaps.cumsum(), steps, strict=True)
            ]
        return batch(*events).sort("time")

    scores = monitord.evaluate(monitord.train(tickets(300, 0), settings={"max_leaves": 1}), tickets(100, 1))
    assert scores["next_activity"]["accuracy"] > 0.99
    assert scores["next_activity"]["calibration_error"] < 0.03
