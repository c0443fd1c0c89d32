"""Training on logs that hold anomalies."""

import functools

import numpy as np
import polars as pl
import pytest

import monitord
from benchmarks import injection
from benchmarks.deviations import f1_by_threshold, ngram_scores, verdicts
from monitord.cli.words import in_words
from monitord.errors import InputError
from monitord.predictors.deviation.fitting import _past_crowd


def log_of(traces):
    rows = [(f"{case:05}", activity) for case, trace in enumerate(traces) for activity in trace]
    return pl.DataFrame(rows, schema=["case", "activity"], orient="row")


@functools.cache
def trained(share, contamination=None):
    traces, abnormal = injection.injected(injection.simulated(25, 1500, 1)[:1000], share, 0)
    return monitord.train(log_of(traces), contamination=contamination), traces, abnormal


def test_told_the_share_the_limit_finds_common_anomalies_in_new_cases():
    model = trained(0.3, 0.3)[0]
    traces, abnormal = injection.injected(injection.simulated(25, 1500, 1)[1000:], 0.3, 1)
    raised = verdicts(model, log_of(traces)).sort("case")["raised"].to_numpy()
    assert raised[abnormal].mean() > 0.85
    assert raised[~abnormal].mean() < 0.1
    assert "flag the oddest 30% of cases" in in_words(model)
    assert "looks contaminated" not in in_words(model)


def test_a_contaminated_log_is_pointed_out_and_a_clean_one_is_not():
    model = trained(0.3)[0]
    assert (share := model.training["seeming_contamination"]) in (0.2, 0.3)
    assert f"--contamination {share}" in in_words(model)
    assert "contamina" not in in_words(trained(0)[0])


def test_a_tiny_share_does_not_raise_the_limit():
    assert trained(0.3, 0.0001)[0].limits.surprise <= trained(0.3, 0)[0].limits.surprise


def test_the_closing_score_ranks_cases_as_well_as_plain_ngrams():
    model, traces, abnormal = trained(0.3)
    ours = verdicts(model, log_of(traces)).sort("case")["score"].to_numpy()
    peer = max(f1_by_threshold(ngram_scores(traces, traces, n), abnormal, 1).max() for n in (1, 2, 3))
    assert f1_by_threshold(ours, abnormal, 1).max() >= peer - 0.005


def test_sensors_take_no_contamination():
    readings = pl.DataFrame({"case": np.arange(200) // 20, "heat": np.random.default_rng(0).normal(size=200)})
    with pytest.raises(InputError, match="for logs of activities"):
        monitord.train(readings, sensors=["heat"], contamination=0.1)


@pytest.mark.parametrize(
    ("values", "limit"),
    [([1, 5.1, 5.2, 7, 7.1, 7.2], 5.201), ([1, 5.1, 5.2, 5.3, 5.4, 9], 5), ([1, 2], 5)],
)
def test_the_limit_moves_up_to_a_gap_only_among_the_milder_half(values, limit):
    assert _past_crowd(5, np.array(values)) == pytest.approx(limit)
