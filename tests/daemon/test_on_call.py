"""What the person on call does, from two workers on a real Kafka through to a real Alertmanager."""

import json
from datetime import UTC, datetime

import polars as pl
import pytest

from monitord.model import Model
from tests.command import monitord
from tests.daemon.alertmanager import running_alertmanager
from tests.daemon.harness import until
from tests.daemon.stream import Stream
from tests.daemon.test_attributes import lines
from tests.plants import changed, compressor, compressor_model

ODD, AT_RISK = "unknown_activity", "deadline_at_risk"


@pytest.fixture
def alertmanager(tmp_path):
    with running_alertmanager(tmp_path) as running:
        yield running


def two_workers(stream, folder, alertmanager, settings=""):
    with (folder / "config.toml").open("a") as config:
        config.write(f"\n[alerts]\nalertmanagers = ['{alertmanager.url}']\n{settings}")
    stream.create(2)
    workers = stream.worker(), stream.worker()
    until(lambda: all(each.metric("monitord_partitions") == 1 for each in workers))
    return workers


def post(worker, path, **body):
    return worker.request(f"/api/v1/{path}", json.dumps(body).encode(), {"Content-Type": "application/json"})


@pytest.mark.takes(15)
def test_verdicts_promotion_acknowledgement_closing_and_erasing(stream, orders, tmp_path, alertmanager):
    settings = f"severity = {{ {ODD} = 'critical', ended_early = 'none' }}\n[cases]\ndeadline_seconds = 3600"
    one, other = two_workers(stream, tmp_path, alertmanager, settings)
    url = one.said("listening")[0]["url"]
    odd = {"a": "dance", "b": "sing", "c": "jump", "d": "skip"}
    now = datetime.now(UTC).isoformat()
    events = [{"case": case, "activity": did, "time": now} for case in odd for did in ("order", odd[case])]
    stream.send([json.dumps(each).encode() for each in events])
    expected = {(case, kind) for case in odd for kind in (ODD, AT_RISK)}

    def ends(*alerts):
        expected.difference_update(alerts)
        until(lambda: alertmanager.firing() == expected)

    def id_of(case, kind):
        listed = json.loads(monitord("alerts", "--url", url, "--json").stdout)["alerts"]
        return next(
            each["id"] for each in listed if {"case": case, "kind": kind}.items() <= each["labels"].items()
        )

    ends()
    assert all(each.metric("monitord_alerts_firing") for each in (one, other))
    assert post(other, "patterns/verdict", pattern=f"{ODD}: dance", verdict="accepted")[0] == 200
    ends(("a", ODD))

    # A new champion, by a third worker's model file, and the rebalances as it comes and goes.
    (successor := Model.load(orders.model).replace(name=Model.load(orders.model).name, training={})).save(
        tmp_path / "next.model"
    )
    critical = id_of("b", ODD)
    one.stop()
    one = stream.worker("--model", tmp_path / "next.model").ready()
    url = one.said("listening")[0]["url"]
    until(lambda: other.get("/api/v1/status")["model"] == successor.id)
    until(lambda: all(each.metric("monitord_partitions") == 1 for each in (one, other)))
    assert len(other.get("/api/v1/alerts")["alerts"]) == len(expected)

    assert post(other, "cases/b/close")[0] == 200
    ends(("b", AT_RISK))
    said = monitord(
        "alerts", "--url", url, "--acknowledge", critical, "--acknowledge", id_of("c", AT_RISK)
    ).stdout
    assert "acknowledged  Case c: deadline at risk" in said
    ends(("b", ODD), ("c", AT_RISK))
    assert post(other, "alerts/acknowledge", id=critical)[0] == 404
    assert one.request("/api/v1/cases/d", method="DELETE")[0] == 200
    ends(("d", ODD), ("d", AT_RISK))


@pytest.mark.takes(8)
def test_a_fault_that_began_in_a_backfill_fires_until_it_ends(broker, start, tmp_path, alertmanager):
    compressor_model().save(model := tmp_path / "compressor.model")
    stream = Stream(broker, start, model, tmp_path)
    two_workers(stream, tmp_path, alertmanager, "settle_seconds = 0\nseverity.stalled = 'none'")
    log = changed(compressor(0.2, seed=1), 100, 200, temperature=pl.lit(-999.0))
    log = log.with_columns(time=pl.col("time") - pl.last("time") + datetime.now(UTC))
    stream.send(lines(log[:200]))
    until(lambda: alertmanager.firing() == {("C1", "out_of_range")})
    stream.send(lines(log[200:]))
    until(lambda: not alertmanager.firing())
