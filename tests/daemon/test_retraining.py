import json
import os
import re
import signal
from datetime import datetime
from pathlib import Path

import polars as pl
import pytest

from monitord.model import Model
from tests.daemon.harness import monitord, until
from tests.daemon.stream import Stream
from tests.daemon.test_monitoring import QUERIES, SCORES
from tests.models import START, order_model
from tests.training.test_keeping_up import paced, plain, slower, with_new_step


def lines(log):
    return [json.dumps(row | {"time": row["time"].isoformat()}).encode() for row in log.to_dicts()]


def changed(count, seed, start):
    return with_new_step(slower(plain(count, seed, start)))


@pytest.fixture
def model(tmp_path):
    order_model().save(file := tmp_path / "orders.model")
    return file


@pytest.fixture
def local(start, model, tmp_path):
    def local(settings=""):
        (config := tmp_path / "local.toml").write_text(f"[retrain]\n{settings}")
        daemon = start("-c", config, "--model", model, "--state-dir", tmp_path / "state").ready()
        until(lambda: daemon.get("/api/v1/models")["changes"])
        return daemon

    return local


def command(daemon, *words, status=0):
    done = monitord("models", *words, "--url", daemon.said("listening")[0]["url"], status=status)
    return done.stdout + done.stderr


def order(daemon, what, **body):
    return daemon.request(
        f"/api/v1/models/{what}", json.dumps(body).encode(), {"Content-Type": "application/json"}
    )


@pytest.mark.takes(9)
def test_a_better_challenger_waits_is_promoted_by_hand_and_rolled_back(local):
    daemon, first = local(), order_model().id
    daemon.post(lines(changed(300, 2, START)))
    assert "is: better" in command(daemon, "retrain")
    champion, challenger = daemon.get("/api/v1/models")["models"]
    assert (champion["id"], challenger["challenger"]) == (first, True)
    assert daemon.metric("monitord_retrainings_total", result="better") == 1
    assert order(daemon, "rollback")[0] == order(daemon, "promote", model="nonsense")[0] == 400

    assert challenger["id"] in command(daemon, "promote")
    assert daemon.metric("monitord_model_info", model=challenger["id"]) == 1
    compared = command(daemon, "compare", first)
    assert f"{first} is: worse" in compared
    assert re.search(r"deviating share +\d\.\d% +\d\d+\.\d%", compared)
    assert daemon.metric("monitord_challenger_verdict") == 0  # it is no challenger

    order(daemon, "retrain")
    trainer = until(lambda: daemon.said("trainer started")[2:])[0]["trainer_pid"]
    assert order(daemon, "rollback") == (200, {"champion": first})
    until(lambda: not Path(f"/proc/{trainer}").exists())
    assert retraining(daemon)["challenger"] is None
    assert daemon.metric("monitord_retrainings_total") == 1
    assert f"{challenger['id']} -> {first}  rolled back" in command(daemon, "list")


@pytest.mark.takes(9)
def test_a_change_that_was_there_at_the_start_is_reported_once_across_restarts(local):
    def send(daemon, log):
        for part in log.iter_slices(2000):
            daemon.post(lines(part))

    daemon = local("on_drift = false")
    send(daemon, paced(plain(150, 1), 0.3))
    assert "The wait after" in until(lambda: daemon.get("/api/v1/models")["drifts"])[0]["changes"][0]
    send(daemon, paced(plain(500, 2, START + 75), 0.3))
    until(lambda: daemon.get("/api/v1/models")["drifts"][0]["normal"])
    daemon.stop()

    daemon = local("on_drift = false")
    send(daemon, paced(plain(300, 3, START + 325), 0.3))
    send(daemon, with_new_step(paced(plain(300, 4, START + 475), 0.3)))
    (drift,) = until(lambda: daemon.said("drift"))
    assert drift["signal"] in ("surprise", "deviations")
    assert any("Check fraud" in each for each in drift["changes"])


@pytest.mark.takes(9)
def test_a_rollback_to_a_model_that_no_longer_fits_is_a_drift_again(local):
    daemon = local("promote = 'auto'\nretry_seconds = 0.2")
    daemon.post(lines(changed(400, 2, START)))
    until(lambda: daemon.get("/api/v1/status")["model"] != order_model().id)
    daemon.post(lines(changed(200, 3, START + 200)))
    assert order(daemon, "rollback")[0] == 200
    until(lambda: daemon.get("/api/v1/status")["model"] == order_model().id)
    daemon.post(lines(changed(400, 4, START + 300)))
    drifts = until(lambda: len(said := daemon.said("drift")) > 1 and said)
    assert [each["model"] for each in drifts] == [order_model().id] * 2


def retraining(daemon):
    return daemon.get("/api/v1/models")["retraining"]


@pytest.mark.takes(10)
def test_a_schedule_trains_and_the_shadow_drops_a_challenger_that_learned_an_outage(local):
    daemon = local("every_seconds = 0.1\nretry_seconds = 0.2\nfewest_cases = 10\non_drift = false")
    outage = lines(changed(200, 2, START))
    outage[-1] = outage[-1].replace(b'"2023', b'"2099')  # which must not make all later cases look old
    # Events that came as an attempt began would earn a second training, which the restart would take up.
    until(lambda: daemon.said("trainer started"))
    daemon.post(outage)
    until(lambda: daemon.metric("monitord_challenger_verdict", verdict="better"))
    charted = re.findall(rf'{SCORES}{{.*score="(\w+)"', "\n".join(QUERIES))
    assert len([daemon.metric(SCORES, score=name, role="challenger") for name in charted]) == 3
    daemon.stop()

    daemon = local("shadow_seconds = 0.1\nretry_seconds = 0.2\non_drift = false")
    daemon.post(lines(plain(150, 3, START + 1000)))
    assert (
        "is: worse. It is dropped"
        in until(lambda: retraining(daemon)["challenger"] is None and retraining(daemon))["words"]
    )
    until(lambda: len(daemon.get("/api/v1/models")["models"]) == 1)
    assert daemon.metric("monitord_retrainings_total") == 0


def test_the_pause_after_a_trainer_that_hangs_doubles(local):
    daemon = local("timeout_seconds = 0.01\nretry_seconds = 0.6")
    assert "no verdict. The trainer failed: it ran past" in command(daemon, "retrain", status=2)
    until(lambda: len(daemon.said("trainer started")) >= 3)
    failures, starts = (
        [datetime.fromisoformat(each["timestamp"]) for each in daemon.said(what)]
        for what in ("retraining failed", "trainer started")
    )
    for failure, start, pause in zip(failures, starts[1:], (0.6, 1.2), strict=False):
        assert (start - failure).total_seconds() >= pause


@pytest.mark.parametrize(("settings", "words"), [("", "signal 9"), ("memory_bytes = 2000000", "outgrew")])
def test_a_trainer_that_is_killed_or_overruns_is_counted_and_the_stream_goes_on(local, settings, words):
    daemon, events = local(settings), lines(plain(300, 2))
    daemon.post(events[:-10])
    order(daemon, "retrain")
    if not settings:
        os.kill(until(lambda: daemon.said("trainer started"))[0]["trainer_pid"], signal.SIGKILL)
    assert words in until(lambda: daemon.said("retraining failed"))[0]["error"]
    assert daemon.metric("monitord_retrainings_total", result="failed") == 1
    assert daemon.post(events[-10:])["accepted"] == 10


def test_a_cold_start_learns_from_the_topic_and_loses_no_event(broker, start, tmp_path):
    stream, events = Stream(broker, start, None, tmp_path), lines(plain(200, 2))
    stream.create(2)
    stream.send(events[:200])
    daemon = start("-c", tmp_path / "config.toml", *stream.flags)
    until(lambda: "of the 100 cases" in daemon.request("/-/ready")[1])
    stream.send(events[200:])
    daemon.ready()
    assert sum(map(len, stream.estimates(len(events)).values())) == len(events)
    assert "the first model" in daemon.get("/api/v1/models")["changes"][0]["why"]


@pytest.mark.takes(15)
def test_two_workers_follow_a_change_in_the_process(broker, start, model, tmp_path):
    stream = Stream(broker, start, model, tmp_path)
    (tmp_path / "config.toml").write_text(
        f"[kafka]\ngroup = '{stream.topic}'\n[calibration]\nenabled = false\n"
        "[retrain]\npromote = 'auto'\nretry_seconds = 1"
    )
    stream.create(2)
    workers = [stream.worker(*stream.flags), stream.worker(*stream.flags)]
    until(lambda: all(each.metric("monitord_partitions") == 1 for each in workers))
    before, after = plain(1500, 1), changed(400, 3, START + 2000)
    during = changed(800, 2, START + 750)
    stream.send(lines(pl.concat([before, during]).sort("time", maintain_order=True)))

    drift = until(lambda: workers[0].get("/api/v1/models")["drifts"])[0]
    assert any("Check fraud" in each for each in drift["changes"])
    until(lambda: all(each.get("/api/v1/status")["model"] != Model.load(model).id for each in workers))
    assert sum(each.metric("monitord_retrainings_total", result="better") for each in workers) == 1
    stream.send(lines(after))

    log = pl.concat([before, during, after])
    cases = stream.estimates(log.height)
    assert {case: [each["index"] for each in found] for case, found in cases.items()} == {
        case: list(range(1, count + 1)) for case, count in log["case"].value_counts().rows()
    }

    def quality(part):
        """The share of deviating cases, and the time error as a share of the time left."""
        found = [cases[case] for case in part["case"].unique()]
        left = [
            (each["remaining_seconds"], case[-1]["elapsed_seconds"] - each["elapsed_seconds"])
            for case in found
            for each in case[:-1]
        ]
        deviating = sum(any(each["deviation"] for each in case) for case in found) / len(found)
        return deviating, sum(abs(said - true) for said, true in left) / sum(true for _, true in left)

    early, drifted, late = map(quality, (before, during, after))
    print(early, drifted, late)
    assert late[0] < early[0] + 0.05 < 0.5 < drifted[0]
    assert late[1] < 1.25 * early[1]
