"""Readings in long form over HTTP, in a `Monitor`, and for a first model."""

import polars as pl

import monitord
from monitord.daemon.retraining.cold_start import _columns
from monitord.events.columns.choice import Wishes
from tests.daemon.test_attributes import LACKING, lines, records
from tests.plants import SENSORS, compressor, long_form

FIELDS = ["index", "intention", "mode_remaining_seconds"]


def test_messages_give_what_a_file_gives_and_odd_ones_are_counted(start, tmp_path):
    model = monitord.train(long_form(compressor(2)))
    model.save(path := tmp_path / "long.model")
    log = long_form(compressor(0.05, seed=1)).cast({"value": pl.String})
    odd = log.tail(2).with_columns(tag=pl.Series(["humidity", "pressure"]), value=pl.Series(["40", "Bad"]))
    log = pl.concat([log, odd])
    expected = monitord.replay(model, log).select(FIELDS).row(-1, named=True)
    assert expected["index"] == len(log) - 1

    monitor = monitord.Monitor(model)
    for event in log.iter_rows(named=True):
        monitor.update(event)
    assert monitor.get("C1").items() >= expected.items()
    assert monitor.lacking == {("tag", "new"): 1, ("pressure", "unreadable"): 1}

    daemon = start("--model", path).ready()
    daemon.post(lines(log))
    assert daemon.get("/api/v1/cases/C1").items() >= expected.items()
    assert daemon.metric(LACKING, attribute="tag", cause="new") == 1
    assert daemon.metric(LACKING, attribute="pressure", cause="unreadable") == 1


def test_a_first_model_knows_a_sensor_that_the_newest_records_lack():
    log = long_form(compressor(1))
    log = pl.concat([log.head(1).with_columns(tag=pl.lit("oil")), log])
    assert set(_columns(records(log), {}, Wishes()).sensors) == {*SENSORS, "oil"}
