import numpy as np
import polars as pl
import pytest

import monitord


def log_of(*cases):
    rows = [(case, activity) for case, activities in cases for activity in activities]
    return pl.DataFrame(rows, ["case", "activity"], orient="row").with_row_index("time")


def test_a_reused_id_is_a_new_case_after_an_end_activity():
    log = log_of(*((f"table {visit % 3}", "abc") for visit in range(60)))
    assert monitord.train(log).training["cases"] == 3
    model = monitord.train(log, end="c")
    assert model.training["cases"] == monitord.evaluate(model, log)["cases"] == 60
    estimates = monitord.replay(model, log).filter(trigger="event")
    assert estimates["index"].to_list() == [1, 2, 3] * 60
    assert estimates["case"].to_list() == log["case"].to_list()
    assert monitord.hindsight(model, log, ids="table 0")["case"].n_unique() == 20
    with pytest.raises(monitord.InputError, match="--end names 'z'"):
        monitord.train(log, end="z")


def test_one_case_without_the_usual_ending_leaves_the_model_finite():
    log = log_of(("short", "ab"), *((str(case), "abc") for case in range(30)))
    model = monitord.train(log)
    assert model.hmm.end.min() > 0
    scores = monitord.replay(model, log, close=True).select("deviation_score", "remaining_seconds")
    assert np.isfinite(scores.to_numpy()).all()


def test_a_lone_odd_value_at_the_end_collapses_no_variance():
    model = monitord.train(pl.DataFrame({"level": [7.0] * 299 + [7.5]}), sensors="level")
    assert np.allclose(model.hmm.transition.sum(axis=1) + model.hmm.end, 1)
    estimates = monitord.replay(model, pl.DataFrame({"level": [7.0, 7.5, 7.001, 7.0]}))
    assert np.isfinite(estimates["deviation_score"].to_numpy()).all()
    assert estimates["deviation"][2] is None
