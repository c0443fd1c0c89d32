import json
import random
import resource
import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from http.client import HTTPException
from itertools import islice, pairwise

import numpy as np
import pytest

from monitord.daemon.processing.commit import Commit
from monitord.daemon.settings import LocalSettings
from monitord.daemon.stores.sqlite.database import Database
from monitord.events.output.estimate_batch import COUNT, TEXT, EstimateBatch
from tests.daemon.harness import events_by_case, monitord, until
from tests.faults.load import endless_orders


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


def test_a_kill_amid_requests_keeps_what_was_acknowledged_and_all_or_none_of_the_rest(start, flags, orders):
    size, acknowledged = 10, 0

    def post_until_killed(daemon):
        nonlocal acknowledged
        with suppress(OSError, HTTPException):
            while acknowledged < len(orders.lines):
                acknowledged += daemon.post(orders.lines[acknowledged : acknowledged + size])["accepted"]

    def wait_for(count):
        until(lambda: acknowledged >= count)

    daemon = start(*flags).ready()
    for mark in 200, 500, 900:
        with ThreadPoolExecutor() as pool:
            posting = pool.submit(post_until_killed, daemon)
            wait_for(mark)
            daemon.stop(signal.SIGKILL)
            posting.result()
        assert acknowledged < len(orders.lines), "the kill was meant to strike midway"
        daemon = start(*flags).ready()
        kept = sum(map(len, events_by_case(estimates(daemon)).values()))
        assert kept in (acknowledged, acknowledged + size)
        acknowledged = kept
    daemon.post(orders.lines[acknowledged:])
    assert events_by_case(estimates(daemon)) == orders.expected


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_a_full_disk_is_refused_and_said_and_loses_nothing(start, flags, orders, tmp_path):
    daemon = start(*flags).ready()
    daemon.post(orders.lines[:1000])
    room = (tmp_path / "state" / "state.sqlite-wal").stat().st_size + 100_000
    usual = resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (room, usual[1]))
    for _ in range(2):
        status, reply = daemon.request("/api/v1/events", b"\n".join(orders.lines[1000:]))
        assert (status, "disk" in reply["error"]) == (503, True)
    assert "disk" in daemon.said("the store failed")[0]["error"]
    assert daemon.metric("monitord_store_failures_total") == 2
    assert sum(map(len, events_by_case(estimates(daemon)).values())) == 1000
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, usual)
    daemon.post(orders.lines[1000:])
    daemon.stop(signal.SIGKILL)
    assert events_by_case(estimates(start(*flags).ready())) == orders.expected


@pytest.mark.takes(5)
def test_the_state_folder_stops_growing_while_cases_open_and_close(start, flags, tmp_path):
    config = tmp_path / "config.toml"
    config.write_text("cases.retention_seconds = 86_400\nlocal.keep_estimates = 2000")
    daemon, events, sizes = start(*flags, "-c", config).ready(), endless_orders(random.Random(0)), []
    for _ in range(2):
        for _ in range(30):
            daemon.post([json.dumps(event).encode() for event in islice(events, 2000)])
        sizes.append(sum(file.stat().st_size for file in (tmp_path / "state").iterdir()))
    assert sizes[1] < 1.2 * sizes[0]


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
    lines = [b'{"case":"a","index":%d}' % number for number in range(1, 5501)]
    estimates = EstimateBatch(
        {"case": TEXT, "index": COUNT}, np.outer([0, 1], np.arange(1, 5501)), {"case": ["a"]}
    )
    with closing(Database(tmp_path, LocalSettings(keep_estimates=2000))) as store:
        store.commit(Commit(estimates=estimates, state={"a": b"1", "b": b""}))
        store.commit(Commit(state={"a": None}))
        assert store.state() == {"b": b""}
        assert store.read("estimates", 0, 10_000) == (lines[3000:], 5500)
        assert store.read("estimates", 3998, 3) == (lines[3998:4001], 4001)
        assert store.read("estimates", 5500, 3) == ([], 5500)
