import numpy as np
import polars as pl
import pytest
from sklearn import calibration, metrics

import monitord
from tests.models import model_of, order_log, order_model, random_hmm


@pytest.fixture(scope="module")
def drawn():
    """A model, a log drawn from it, and the estimate for each event."""
    model = model_of(random_hmm(3, states=6))
    model = model.replace(columns=model.columns.replace(time=None))
    log = monitord.simulate(model, 300)
    return model, log, monitord.replay(model, log).filter(trigger="event")


def test_scores_agree_with_scikit_learn_on_the_labelled_events(drawn):
    model, log, estimates = drawn
    labelled = pl.int_range(pl.len()) % 3 > 0
    log = log.with_columns(truth=pl.when(labelled).then("intention"))
    scores = monitord.evaluate(model, log, label="truth")["intentions"]
    truth, estimates = log["truth"].drop_nulls().to_numpy(), estimates.filter(labelled)
    said = estimates["intention"].to_numpy()
    assert scores["mapping"] == {}
    assert scores["accuracy"] == pytest.approx(metrics.accuracy_score(truth, said))
    assert scores["weighted_f1"] == pytest.approx(metrics.f1_score(truth, said, average="weighted"))
    assert scores["confusion"] == metrics.confusion_matrix(truth, said, labels=scores["labels"]).tolist()
    expected = calibration.calibration_curve(truth == said, estimates["confidence"].to_numpy(), n_bins=10)
    bins = pl.DataFrame(scores["calibration"]["bins"])
    np.testing.assert_allclose(bins.select("accuracy", "confidence").to_numpy().T, expected)
    commonest = np.unique(truth, return_counts=True)[1].max() / len(truth)
    assert scores["baselines"]["commonest label"]["accuracy"] == pytest.approx(commonest)


def test_intentions_that_are_not_the_labels_count_as_their_commonest(drawn):
    model, log, estimates = drawn
    log = log.with_columns(truth=estimates["intention"].str.to_lowercase())
    scores = monitord.evaluate(model, log, label="truth")["intentions"]
    assert scores["mapping"] == {name: name.lower() for name in estimates["intention"].unique()}
    assert scores["accuracy"] == 1


def test_without_labels_the_next_activity_and_the_surprise_are_scored(drawn):
    model, log, estimates = drawn
    scores, hmm = monitord.evaluate(model, log), model.hmm
    steps = estimates.with_columns(came=pl.col("observed").shift(-1).over("case")).drop_nulls("came")
    assert scores["intentions"] is None
    assert scores["next_activity"]["accuracy"] == pytest.approx(
        metrics.accuracy_score(steps["came"], steps["next"])
    )
    nats = 0
    for activities in log.group_by("case").agg("activity")["activity"]:
        ahead = hmm.start
        for activity in activities:
            joint = ahead * hmm.activities.probabilities[:, int(activity[1])]
            ahead = joint @ hmm.transition
        nats -= np.log(joint.sum())
    assert scores["surprise"]["mean_nats"] == pytest.approx(nats / log.height, rel=1e-4)


def test_retried_events_count_once():
    log = order_log().with_row_index("id")
    scores = [
        monitord.evaluate(order_model(), each, label="intention", event_id="id")
        for each in (log, pl.concat([log, log.head(20)]))
    ]
    assert scores[0]["intentions"]["confusion"] == scores[1]["intentions"]["confusion"]
