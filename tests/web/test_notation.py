"""A daemon and a `Monitor` read times as the model's training log wrote them."""

import json
from datetime import UTC, datetime, timedelta
from urllib.parse import quote

import polars as pl
import pytest

import monitord

START = datetime(2023, 6, 5, 12, tzinfo=UTC)


@pytest.mark.parametrize(
    ("write", "flags"),
    [
        (lambda time: f"{time:%d/%m/%Y %H:%M}", {}),
        (lambda time: time.timestamp() / 86_400 + 25_569, {"time_unit": "spreadsheet"}),
        (lambda time: int(f"{time:%Y%m%d%H}"), {}),
    ],
    ids=["day first", "spreadsheet", "compact"],
)
def test_messages_are_read_like_the_training_log(write, flags, start, tmp_path):
    rows = [
        {"case": str(day), "activity": activity, "time": write(START + timedelta(days=day, hours=3 * step))}
        for day in range(20)
        for step, activity in enumerate(["order", "pack", "ship"])
    ]
    monitord.train(pl.DataFrame(rows), **flags).save(path := tmp_path / "model")
    sent = [rows[0], rows[0] | {"case": "published", "time": "2023-06-05T12:00:00Z"}]

    monitor = monitord.Monitor(monitord.load(path))
    assert [monitor.update(event)["time"] for event in sent] == [START, START]

    daemon = start("--model", path, "--state-dir", tmp_path / "state").ready()
    reply = daemon.post([json.dumps(event).encode() for event in [*sent, rows[0] | {"time": "soon"}]])
    assert (reply["accepted"], reply["reasons"]) == (2, {"bad_time": 1})
    for event in sent:
        assert daemon.get(f"/api/v1/cases/{event['case']}")["time"] == "2023-06-05T12:00:00Z"
    later = quote(str(write(START + timedelta(hours=1))))
    assert daemon.get(f"/api/v1/cases/0?at={later}")["elapsed_seconds"] == 3600
