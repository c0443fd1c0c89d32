"""Topics that are not keyed by case, and topics that change under a running daemon."""

import asyncio
import json
import random
import signal
import zlib

import pytest
from aiokafka import TopicPartition, partitioner
from aiokafka.admin import NewPartitions, RecordsToDelete

from monitord.daemon.kafka import clients
from monitord.daemon.kafka.changelog import Changelog
from monitord.daemon.kafka.partitioners import murmur2
from monitord.daemon.processor import Records
from monitord.daemon.settings import KafkaSettings
from tests.daemon.harness import until
from tests.daemon.test_kafka import Stream


@pytest.fixture
def stream(broker, start, orders, tmp_path):
    return Stream(broker, start, orders.model, tmp_path)


def scatter(stream, lines, place, suffix=""):
    """Keyed by case, but each on the partition that `place` gives its key."""
    shares = {}
    for line in lines:
        key = json.loads(line)["case"].encode()
        shares.setdefault(place(key), []).append((key, line))

    async def send():
        async with clients.producer(KafkaSettings(brokers=stream.broker)) as producer:
            for partition, share in shares.items():
                records = Records(*zip(*share, strict=True))
                await clients.send(producer, stream.topic + suffix, partition, records)

    asyncio.run(send())


def administer(stream, act):
    async def run():
        async with clients.admin(KafkaSettings(brokers=stream.broker)) as admin:
            await act(admin)

    asyncio.run(run())


def remedy_of(daemon):
    assert daemon.process.wait(90) == 2
    return " ".join(daemon.log.read_text().split())


def test_murmur2_agrees_with_the_client_library():
    keys = [random.Random(length).randbytes(length % 23) for length in range(200)]
    assert murmur2(keys, 1009).tolist() == [(partitioner.murmur2(key) & 0x7FFFFFFF) % 1009 for key in keys]


def test_a_scattered_backlog_is_repartitioned_exactly_once_through_a_kill(stream, orders, monkeypatch):
    monkeypatch.setenv("MONITORD_KAFKA__BATCH_RECORDS", "150")
    chance = random.Random(0)
    stream.create(3)
    scatter(stream, orders.lines, lambda key: chance.choice([0, 0, 0, 1]))
    daemon = stream.worker()
    assert until(lambda: daemon.metric("monitord_events_total")) < len(orders.lines)
    daemon.stop(signal.SIGKILL)
    daemon = stream.worker()
    stream.estimates(len(orders.lines))
    daemon.stop()
    assert stream.estimates(len(orders.lines)) == orders.expected


def test_topics_are_joined_by_case_and_a_wild_date_holds_up_nothing(stream, orders, monkeypatch):
    monkeypatch.setenv("MONITORD_KAFKA__BATCH_RECORDS", "1000")
    monkeypatch.setenv("MONITORD_KAFKA__TOPICS", json.dumps([f"{stream.topic}-pay", f"{stream.topic}-rest"]))
    wild = b'{"case": "wild", "activity": "pay", "time": "2099-01-01T00:00:00Z"}'
    stream.create(1, "-pay")
    stream.create(2, "-rest")
    scatter(stream, [wild, *(line for line in orders.lines if b"pay" in line)], lambda key: 0, "-pay")
    scatter(stream, [line for line in orders.lines if b"pay" not in line], lambda key: key[-1] % 2, "-rest")
    stream.worker().ready()
    found = stream.estimates(len(orders.lines) + 1)
    del found["wild"]
    assert found == orders.expected


def test_a_second_partitioner_stops_the_daemon_before_a_wrong_estimate(stream, orders):
    stream.create(2)
    scatter(stream, orders.lines[:200], lambda key: zlib.crc32(key) % 2)
    daemon = stream.worker()
    until(lambda: daemon.metric("monitord_events_total") == 200)
    assert not daemon.said("repartitioning")
    scatter(stream, orders.lines[200:400], lambda key: 1 - zlib.crc32(key) % 2)
    assert "kafka.repartition = true" in remedy_of(daemon)
    assert sum(map(len, stream.estimates(200).values())) == 200


def test_added_partitions_stop_a_running_daemon(stream):
    stream.create(1)
    daemon = stream.worker().ready()
    administer(stream, lambda admin: admin.create_partitions({stream.topic: NewPartitions(2)}))
    assert "cases have moved away from their state" in remedy_of(daemon)


def test_events_lost_to_retention_stop_the_daemon(stream, orders):
    stream.create(1)
    stream.send(orders.lines[:10])
    daemon = stream.worker()
    until(lambda: daemon.metric("monitord_events_total") == 10)
    daemon.stop()
    stream.send(orders.lines[10:30])
    administer(
        stream, lambda admin: admin.delete_records({TopicPartition(stream.topic, 0): RecordsToDelete(20)})
    )
    assert "retention deleted unread events" in remedy_of(stream.worker())


def test_a_restore_skips_what_is_dead_and_what_was_aborted(stream):
    settings, block = KafkaSettings(brokers=stream.broker), b"x" * 500_000

    async def own(changes, abandoned=None):
        async with (
            clients.producer(settings, stream.topic) as producer,
            clients.consumer(settings) as consumer,
        ):
            changelog = Changelog(settings, stream.topic, 0)
            stored = await changelog.read(consumer)
            for change in changes:
                async with clients.transaction(producer):
                    await changelog.write(producer, change)
            if abandoned:
                await producer.begin_transaction()
                await changelog.write(producer, abandoned)
            return stored, changelog.skipped

    stream.create(1)
    rolling = [{b"state/cases/%d" % n: block, b"state/cases/%d" % (n - 2): None} for n in range(20)]
    asyncio.run(own([{b"lasting": b"1"}, *rolling[:5]]))
    asyncio.run(own(rolling[5:], abandoned={b"lasting": None}))
    stored, skipped = asyncio.run(own([]))
    assert stored == {b"lasting": b"1", b"state/cases/18": block, b"state/cases/19": block}
    assert skipped > 40
