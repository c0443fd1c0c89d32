"""Outcomes and explanations in the daemon: over Kafka and HTTP, in alerts and metrics, and through retraining."""

import signal

import polars as pl
import pytest

import monitord
from monitord.units import DAY
from tests.daemon.harness import replayed, until
from tests.daemon.stream import Stream
from tests.daemon.test_alerts import Partition
from tests.daemon.test_attributes import lines
from tests.daemon.test_successors import retrain
from tests.loans import loans, loans_model, opening


@pytest.fixture
def model(tmp_path):
    loans_model().save(path := tmp_path / "loans.model")
    return path


def test_a_case_is_explained_and_counted_after_a_crash(start, model):
    daemon = start("--model", model).ready()
    daemon.post(lines(pl.concat([opening("a/b"), opening("c", "flag")]).sort("time")))
    daemon.stop(signal.SIGKILL)
    daemon = start("--model", model).ready()
    found = daemon.get("/api/v1/cases/a%2Fb/explanation")
    expected = monitord.explain(loans_model(), opening("a/b"), "a/b", at=found["estimate"]["time"])
    assert found == expected
    assert daemon.metric("monitord_forecast_outcome_cases", outcome="decline") == pytest.approx(1.1, abs=0.15)
    assert daemon.request("/api/v1/cases/nobody/explanation")[0] == 404


def test_two_workers_give_the_outcomes_of_replay_and_explain_each_others_cases(
    broker, start, model, tmp_path
):
    (log := loans(40, seed=1).head(180)).write_ndjson(tmp_path / "loans.jsonl")
    stream = Stream(broker, start, model, tmp_path)
    stream.create(2)
    workers = stream.worker().ready(), stream.worker().ready()
    until(lambda: all(each.metric("monitord_partitions") == 1 for each in workers))
    stream.send(lines(log))
    assert stream.estimates(log.height) == replayed(model, tmp_path / "loans.jsonl")
    for case in log["case"].unique(maintain_order=True).tail(4):
        for worker in workers:
            assert len(worker.get(f"/api/v1/cases/{case}/explanation")["outcomes"]) == 3
    assert [each["name"] for each in workers[0].get("/api/v1/forecast")["outcomes"]] == [
        "approve",
        "decline",
        "other",
    ]


def test_the_alert_of_an_unwanted_outcome_holds_until_it_is_settled(tmp_path, monkeypatch):
    partition = Partition(loans_model(), tmp_path)
    monkeypatch.setattr("monitord.daemon.processing.processor.time", partition)
    partition.restart(unwanted_outcomes=["decline"], outcome_risk=0.7)
    for flagged, cleared in zip(opening("a", "flag")["activity"], opening("b")["activity"], strict=True):
        partition.now += 0.1 * DAY
        partition.send(("a", flagged), ("b", cleared))
    assert partition.firing() == {("a", "outcome_at_risk")}
    partition.send(("a", "approve+complete"))
    assert ("a", "outcome_at_risk") not in partition.firing()


def test_a_challenger_has_its_champions_outcomes_even_one_that_no_longer_comes():
    kinder = loans(400, seed=2).with_columns(pl.col("activity").replace("decline", "approve+complete"))
    done = retrain(loans_model(), kinder)
    found = monitord.explain(done.challenger, opening("a", "flag"), "a")["outcomes"]
    assert {each["name"]: round(each["probability"]) for each in found} == {
        "approve": 1,
        "decline": 0,
        "other": 0,
    }
    assert done.result.comparison.scores["outcome_brier"].lead > 3
