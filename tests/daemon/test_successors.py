"""What the trainer process makes of a champion and recent events."""

from datetime import date

import polars as pl
import pytest

import monitord
from monitord.daemon.retraining.job import Job
from monitord.daemon.retraining.training import do
from monitord.model import Model
from tests.models import order_log, order_model
from tests.training.test_keeping_up import plain, with_new_step


def retrain(champion, events, **job):
    champion = Model.from_bytes(champion.to_bytes())
    return do(Job(champion.name, champion.columns.model_dump_json(), 10, **job), events, champion)


def intentions(model, log):
    return monitord.replay(model, log).filter(trigger="event")["intention"]


def test_a_challenger_is_trained_as_its_champion_was():
    holiday = date(2023, 12, 25)
    champion = monitord.train(
        plain(60, 1),
        seed=7,
        false_alarms=0.05,
        contamination=0.1,
        holidays=[holiday],
        settings={"max_leaves": "3"},
    )
    model = retrain(champion, plain(80, 2)).challenger
    assert len(model.hmm.leaves) <= 3 < len(order_model().hmm.leaves)
    assert (model.training["seed"], model.training["settings"]) == (7, {"max_leaves": 3})
    assert (model.limits.false_alarms, model.calendar.holidays) == (0.05, (holiday,))
    assert model.training["contamination"] == 0.1


def test_another_method_gets_none_of_the_champions_settings():
    foreign = order_model().replace(training={"method": "tensor", "settings": {"states": 2}})
    assert "settings" not in retrain(foreign, plain(60, 2), method="splitting").challenger.training


@pytest.mark.takes(5)
@pytest.mark.parametrize("how", ["labels", "by hand"])
def test_a_persons_intentions_outlive_two_retrainings_and_a_new_step(how):
    champion = (
        monitord.train(order_log(200, faulty=0), label="intention")
        if how == "labels"
        else monitord.rename(order_model(), "1=Ours", "2=Theirs", "3=Ours")
    )
    model, log = champion, plain(50, 9)
    for seed in 2, 3:
        model = retrain(model, with_new_step(plain(200, seed))).challenger
    assert set(model.hmm.intentions) == set(champion.hmm.intentions)
    assert "intention_accuracy" not in model.training["held_out"]
    same = intentions(model, with_new_step(log)) == intentions(champion, log)
    assert same.filter(log["activity"] != "Book payment").mean() > 0.9  # a border may move by one event


@pytest.mark.parametrize("source", ["model", "settings"])
def test_end_activities_split_reused_ids(source):
    log = plain(120, 2, per_second=0.001)
    ends = tuple(log.group_by("case").last()["activity"].unique())
    reused = log.with_columns(case=(pl.col("case").rank("dense") % 3).cast(pl.String))
    champion = order_model()
    if source == "model":
        champion, ends = champion.replace(columns=champion.columns.replace(ends=ends)), ()
    result, model = retrain(champion, reused, ends=ends)
    assert result.cases == 120
    assert model.columns == champion.columns
    assert retrain(champion, pl.DataFrame(schema={"case": pl.String}), ends=ends).result.cases == 0
