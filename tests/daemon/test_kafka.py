import asyncio
import json
import socket

import pytest
from aiokafka import AIOKafkaProducer
from aiokafka.partitioner import murmur2

from tests.daemon.harness import committed, monitord, replayed, until
from tests.kafka import administer


@pytest.mark.takes(20)
def test_every_estimate_of_bpi_2012_from_kafka_equals_replay(stream, start, data, tmp_path):
    log, model = data / "bpi2012" / "BPI_Challenge_2012.xes.gz", tmp_path / "loans.model"
    monitord("train", log, "-o", model)
    monitord("publish", log, *stream.flags, "--partitions", 3)
    daemon = start("--model", model, *stream.flags)
    expected = replayed(model, log)
    until(lambda: daemon.metric("monitord_events_total") >= 262_200)
    daemon.stop()
    found = stream.estimates(262_200)
    assert sum(map(len, found.values())) == 262_200
    assert [case for case in expected if found[case] != expected[case]] == []


def test_it_waits_for_its_topic_then_matches_replay_partition_for_partition(stream, orders):
    daemon = stream.worker()
    assert stream.topic in until(lambda: daemon.said("waiting for Kafka"))[0]["error"]
    assert (daemon.request("/-/healthy")[0], daemon.request("/-/ready")[0]) == (200, 503)
    assert daemon.request("/api/v1/events", orders.lines[0])[0] == 503

    monitord("publish", orders.log, *stream.flags, "--partitions", 3)
    until(lambda: daemon.metric("monitord_events_total") == len(orders.lines))
    assert stream.estimates(len(orders.lines)) == orders.expected
    for topic in stream.topic, f"{stream.topic}.estimates":
        for record in committed(stream.broker, topic):
            assert record.key.decode() == json.loads(record.value)["case"]
            assert record.partition == (murmur2(record.key) & 0x7FFFFFFF) % 3


def test_the_group_shows_no_lag_once_all_is_committed_even_after_a_prompt_stop(stream, orders):
    def reported():
        offsets = administer(stream.broker, lambda admin: admin.list_consumer_group_offsets(stream.topic))
        return sum(each.offset for each in offsets.values())

    stream.create(3)
    stream.send(orders.lines[:100])
    daemon = stream.worker().ready()
    until(lambda: reported() == 100)
    stream.send(orders.lines[100:150])
    until(lambda: daemon.metric("monitord_events_total") == 150)
    daemon.stop()
    assert reported() == 150


def test_bad_records_are_parked_and_every_codec_is_read(stream, orders):
    stream.create(1)
    bad = [b'{"case": "cut', None, b"", b"null", b"\xff\xfe", b'{"case": "a"}', b"x" * 900_000]
    for index, codec in enumerate(["gzip", "snappy", "lz4", "zstd"]):
        stream.send(orders.lines[50 * index : 50 * index + 50], codec=codec)
    stream.send([*bad, b"\0\0\0\0\7" + orders.lines[200]], keyed=False)
    daemon = stream.worker().ready()
    until(lambda: daemon.metric("monitord_events_total") == 201)
    assert daemon.metric("monitord_events_rejected_total") == len(bad)
    parked = until(lambda: stream.read("parked"))
    reasons = ["not_json", "empty", "empty", "not_object", "not_json", "missing_field", "not_json"]
    assert [each["reason"] for each in parked] == reasons
    assert parked[0]["origin"] == {"topic": stream.topic, "partition": 0, "offset": 200}
    assert (parked[0]["value"], parked[4]["value_base64"]) == ('{"case": "cut', "//4=")
    assert parked[6]["value_cut_from"] == 900_000

    odd = json.dumps(json.loads(orders.lines[200]) | {"activity": "never seen"}).encode()
    reply = daemon.post([odd, b"{"])
    assert (reply["accepted"], reply["rejected"]) == (1, 1)
    until(lambda: "never seen" in [each["observed"] for each in stream.read("deviations")])
    assert stream.read("parked")[-1]["origin"] == {"source": "http", "line": 2}


def test_a_fenced_worker_discards_its_memory_and_restores(stream, orders):
    async def fence():
        async with AIOKafkaProducer(
            bootstrap_servers=stream.broker, transactional_id=f"{stream.topic}-{stream.topic}-0"
        ):
            pass

    stream.create(1)
    stream.send(orders.lines[:300])
    daemon = stream.worker()
    until(lambda: daemon.metric("monitord_events_total") == 300)
    asyncio.run(fence())
    stream.send(orders.lines[300:600])
    until(lambda: daemon.metric("monitord_events_total") == 600)
    assert daemon.metric("monitord_restores_total") == 2
    found = stream.estimates(600)
    assert sum(map(len, found.values())) == 600
    assert found == {case: orders.expected[case][: len(found[case])] for case in found}


def test_a_changelog_that_expires_stops_the_daemon_with_the_remedy(stream):
    stream.create(2)
    stream.create(2, ".changelog")
    daemon = stream.worker()
    assert daemon.process.wait() == 2
    assert "set it to compact" in " ".join(daemon.log.read_text().split())


def test_without_a_broker_it_waits_says_so_and_still_stops_cleanly(start, orders):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        daemon = start("--model", orders.model, "--kafka", address)
        assert until(lambda: daemon.said("waiting for Kafka"))[0]["brokers"] == address
        daemon.stop()
        assert address in monitord("publish", orders.log, "--kafka", address, status=2).stderr
