import json
import signal
import sqlite3
from contextlib import closing
from itertools import pairwise

import pytest

from monitord.daemon.processor import Commit, Records
from monitord.daemon.settings import LocalSettings
from monitord.daemon.sqlite import SqliteStore
from tests.daemon.harness import events_by_case, monitord, until


@pytest.fixture
def flags(orders, tmp_path):
    return ["--model", orders.model, "--state-dir", tmp_path / "state"]


def estimates(daemon):
    found, cursor = [], 0
    while (page := daemon.get(f"/api/v1/estimates?after={cursor}&limit=777"))["estimates"]:
        assert page["missed"] == 0
        found, cursor = found + page["estimates"], page["cursor"]
    return found


def test_acknowledged_events_survive_stops_and_kills(start, flags, orders):
    cuts = pairwise([0, 1000, 2000, len(orders.lines)])
    for (first, last), how in zip(cuts, [signal.SIGKILL, signal.SIGTERM, signal.SIGKILL], strict=True):
        daemon = start(*flags).ready()
        assert daemon.post(orders.lines[first:last])["accepted"] == last - first
        daemon.stop(how)
    assert events_by_case(estimates(start(*flags).ready())) == orders.expected


def test_a_failed_commit_is_refused_uncounted_and_undone(start, flags, orders, tmp_path):
    daemon = start(*flags).ready()
    daemon.post(orders.lines[:1000])
    with closing(sqlite3.connect(tmp_path / "state" / "state.sqlite")) as intruder:
        intruder.execute("BEGIN IMMEDIATE")
        assert daemon.request("/api/v1/events", b"\n".join(orders.lines[1000:]))[0] == 503
    assert daemon.metric("monitord_events_total") == 1000
    daemon.post(orders.lines[1000:])
    assert events_by_case(estimates(daemon)) == orders.expected


def test_publish_feeds_it_and_a_second_daemon_is_locked_out(start, flags, orders):
    daemon = start(*flags).ready()
    refusal = monitord("run", *flags, "--listen", "127.0.0.1:0", status=2)
    assert "another monitord" in refusal.stderr
    monitord("publish", orders.log, "--url", daemon.said("listening")[0]["url"], "--speed", 500_000)
    assert events_by_case(estimates(daemon)) == orders.expected


def test_cases_past_the_limit_are_parked_and_silent_ones_close(start, flags, tmp_path):
    config = tmp_path / "config.toml"
    config.write_text("[cases]\nmax_cases = 2\nidle_seconds = 1")
    daemon = start(*flags, "-c", config).ready()
    lines = [
        json.dumps({"case": case, "activity": "order", "time": "2024-01-01T00:00:00Z"}) for case in "abc"
    ]
    reply = daemon.post([b"[]", *map(str.encode, lines)])
    assert (reply["accepted"], reply["reasons"]) == (2, {"not_object": 1, "too_many_cases": 1})
    assert [each["value"] for each in daemon.get("/api/v1/parked")["parked"]] == ["[]", lines[2]]
    until(lambda: daemon.metric("monitord_open_cases") == 0)
    assert sorted(each["case"] for each in estimates(daemon) if each["trigger"] == "close") == ["a", "b"]


def test_the_store_keeps_a_bounded_tail_and_deletes_state(tmp_path):
    lines = [b"%d" % number for number in range(1, 5501)]
    with closing(SqliteStore(tmp_path, LocalSettings(keep_estimates=2000))) as store:
        store.commit(Commit(estimates=Records(lines, lines), state={"a": b"1", "b": b""}))
        store.commit(Commit(state={"a": None}))
        assert store.state() == {"b": b""}
        assert store.read("estimates", 0, 10_000) == (lines[3000:], 5500)
        assert store.read("estimates", 3998, 3) == ([b"3999", b"4000", b"4001"], 4001)
        assert store.read("estimates", 5500, 3) == ([], 5500)
