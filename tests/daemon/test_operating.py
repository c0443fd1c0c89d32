"""Closing, erasing, resending, first attaches, checking and reloading, through the installed command."""

import http.client
import json
import signal
import socket
from datetime import UTC, datetime

import pytest

from monitord.daemon.settings import load_settings
from monitord.errors import InputError
from monitord.model.model import Model
from tests.daemon.harness import monitord, until
from tests.daemon.stream import Stream


def event(case, activity="order"):
    return {"case": case, "activity": activity, "time": "2024-01-01T00:00:00Z"}


def lines(*cases):
    return [json.dumps(event(case)).encode() for case in cases]


def erase(daemon, case):
    connection = http.client.HTTPConnection(daemon.said("listening")[0]["url"].removeprefix("http://"))
    connection.request("DELETE", f"/api/v1/cases/{case}")
    reply = json.load(connection.getresponse())
    connection.close()
    return reply


def resend(daemon, **asked):
    return daemon.request("/api/v1/parked/resend", json.dumps(asked).encode())


def operate(daemon):
    """Closes the cases a and d, erases b, and mends the record of c."""
    daemon.post([*lines("a", "b", "d"), b'{"case": "c"}', b"[]"])
    for case in "aad":
        status, closed = daemon.request(f"/api/v1/cases/{case}/close", b"")
        assert (status, closed["trigger"]) == (200, "close")
    assert daemon.request("/api/v1/cases/nobody/close", b"")[0] == 404
    assert [erase(daemon, "b")["known"], erase(daemon, "b")["known"]] == [True, False]

    page = daemon.get("/api/v1/parked?limit=1")
    (first,), (second,) = page["parked"], daemon.get(f"/api/v1/parked?after={page['cursor']}")["parked"]
    assert (first["value"], second["value"]) == ('{"case": "c"}', "[]")
    mended = [{"id": first["id"], "value": event("c")}]
    assert resend(daemon, records=[*mended, {"id": "0-999"}])[0] == resend(daemon)[0] == 400
    assert resend(daemon, records=mended)[1]["resent"] == 1
    until(lambda: daemon.request("/api/v1/cases/c")[0] == 200)
    return mended


def assert_it_lasted(daemon, mended):
    assert resend(daemon, records=mended)[1]["already_resent"] == 1
    reply = resend(daemon, all=True)[1]
    assert (reply["resent"], reply["already_resent"], reply["still_rejected"]) == (0, 1, 1)
    assert [each["resent"] for each in daemon.get("/api/v1/parked")["parked"]] == [True, False]
    assert daemon.get("/api/v1/cases/a")["trigger"] == "close"
    assert daemon.request("/api/v1/cases/b")[0] == 404
    until(lambda: daemon.request("/api/v1/cases/c")[0] == 200)  # ready means restored, not caught up
    assert daemon.get("/api/v1/cases/c")["index"] == 1


def test_an_operators_changes_survive_a_crash_without_a_broker(start, orders, tmp_path):
    flags = "--model", orders.model, "--state-dir", tmp_path / "state"
    mended = operate(daemon := start(*flags).ready())
    daemon.stop(signal.SIGKILL)
    assert_it_lasted(daemon := start(*flags).ready(), mended)
    kept = daemon.get("/api/v1/estimates")
    assert [each["case"] for each in kept["estimates"]] == ["a", "d", "a", "d", "c"]
    assert (kept["cursor"], kept["missed"]) == (6, 1)
    described = daemon.get("/api/v1/openapi.json")["components"]["schemas"]["Estimate"]["properties"]
    assert kept["estimates"][0].keys() <= described.keys() <= daemon.get("/api/v1/cases/c").keys()


def test_any_worker_takes_an_operators_changes(broker, start, orders, tmp_path):
    stream = Stream(broker, start, orders.model, tmp_path)
    stream.create(2)
    first, second = stream.worker(), stream.worker()
    until(
        lambda: all(
            len(said[-1]["partitions"]) == 1 if (said := each.said("assigned")) else False
            for each in (first, second)
        )
    )
    second.ready()
    mended = operate(first.ready())
    first.stop(signal.SIGKILL)
    until(lambda: second.said("assigned")[-1]["partitions"] == [0, 1])
    assert_it_lasted(second.ready(), mended)
    assert sorted(each["case"] for each in stream.read("estimates") if each["trigger"] == "close") == [
        "a",
        "d",
    ]


@pytest.mark.parametrize(("by_time", "repartition"), [(False, False), (True, True)])
def test_a_first_attach_is_remembered_before_any_event(
    broker, start, orders, tmp_path, monkeypatch, by_time, repartition
):
    monkeypatch.setenv("MONITORD_KAFKA__REPARTITION", str(repartition))
    stream = Stream(broker, start, orders.model, tmp_path)
    stream.create(1)
    stream.send(lines("before"), pause=0.01)
    first = datetime.now(UTC).isoformat() if by_time else "latest"
    expected = ["meanwhile"]
    if by_time:
        stream.send(lines("after"))
        expected.append("after")
    daemon = stream.worker("--start", first).ready()
    until(lambda: not repartition or daemon.said("repartitioning"))
    daemon.stop()
    stream.send(lines("meanwhile"))
    stream.worker("--start", "latest")
    assert stream.estimates(len(expected)).keys() == set(expected)


def test_a_reload_applies_good_settings_and_refuses_bad_ones(start, orders, tmp_path):
    config, model = tmp_path / "config.toml", tmp_path / "live.model"
    base = "model = 'live.model'\nstate_dir = 'state'\n"
    config.write_text(base)
    model.write_bytes(orders.model.read_bytes())
    daemon = start("-c", config).ready()
    daemon.post(lines("a"))

    new = base + "midway = true\n[cases]\nmax_cases = 1\n[http]\ntoken = 'new'\n[alerts]\nper_minute = 1"
    config.write_text(new)
    model.write_text("half a model")
    daemon.process.send_signal(signal.SIGHUP)
    until(lambda: daemon.metric("monitord_reloads_total", result="refused"))
    assert "live.model" in daemon.said("reload refused")[0]["error"]
    assert daemon.metric("monitord_last_reload_successful") == 0
    assert daemon.post(lines("b"))["accepted"] == 1

    (tmp_path / "few.jsonl").write_bytes(b"\n".join(orders.lines[:500]))
    monitord("train", tmp_path / "few.jsonl", "-o", model)
    daemon.process.send_signal(signal.SIGHUP)
    until(lambda: daemon.metric("monitord_last_reload_successful"))
    assert daemon.said("need a restart")[0]["settings"] == ["midway"]
    assert daemon.request("/api/v1/status")[0] == 401
    token = {"Authorization": "Bearer new"}
    until(lambda: daemon.request("/api/v1/status", None, token)[1]["model"] == Model.load(model).id)
    assert daemon.request("/api/v1/events", lines("c")[0], token)[1]["reasons"] == {"too_many_cases": 1}


@pytest.mark.takes(5)
def test_check_names_each_fault_and_changes_nothing(orders, tmp_path):
    said = monitord("check", "--model", orders.model, "--state-dir", tmp_path / "state").stdout
    assert Model.load(orders.model).id in said
    assert not any(tmp_path.iterdir())
    (tmp_path / "file").touch()
    with socket.create_server(("127.0.0.1", 0)) as silent:
        flags = "--kafka", f"127.0.0.1:{silent.getsockname()[1]}", "--state-dir", tmp_path / "file"
        done = monitord("check", "--model", tmp_path / "absent", *flags, status=2)
    assert "mend: model, kafka, state" in done.stderr


def test_check_creates_no_topic_and_finds_an_unsound_one(broker, orders, tmp_path):
    stream = Stream(broker, None, orders.model, tmp_path)
    stream.create(1)
    command = "check", "--model", orders.model, "--state-dir", tmp_path, *stream.flags
    assert f"will create {stream.topic}.estimates" in monitord(*command).stdout
    stream.create(1, ".changelog")  # It would be compacted if the check had made it.
    assert "set it to compact" in monitord(*command, status=2).stdout


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    text = "workers = 2\n[kafka]\nstart = 2025-01-31\n"
    (tmp_path / "plain.toml").write_text(text)
    (tmp_path / "windows.toml").write_text(text, encoding="utf-8-sig", newline="\r\n")
    settings = load_settings(tmp_path / "windows.toml")
    assert settings == load_settings(tmp_path / "plain.toml")
    assert settings.kafka.start == datetime(2025, 1, 31, tzinfo=UTC)
    with pytest.raises(InputError, match=r"kafka\.start.*earliest, latest"):
        load_settings(kafka={"start": "yesterday"})


def test_a_reload_reaches_every_worker_and_their_partitions(broker, start, orders, tmp_path):
    stream, config = Stream(broker, start, orders.model, tmp_path), tmp_path / "config.toml"
    stream.create(1)
    daemon = stream.worker("--workers", 2).ready()
    daemon.post(lines("a"))
    restores = len(daemon.said("restored"))
    config.write_text(config.read_text() + "\n[cases]\nmax_cases = 1")
    daemon.process.send_signal(signal.SIGHUP)
    until(lambda: sum("cases.max_cases" in each["changed"] for each in daemon.said("reloaded")) == 2)
    until(lambda: len(daemon.said("restored")) > restores)
    stream.send(lines("b"))
    assert until(lambda: stream.read("parked"))[0]["reason"] == "too_many_cases"
    url = daemon.said("listening")[0]["url"]
    assert "no process 'other'" in monitord("patterns", "--url", url, "--process", "other", status=2).stderr
    daemon.stop()
