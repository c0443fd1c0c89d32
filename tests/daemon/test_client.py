"""The Kafka client's own parts, on what aiokafka's consumer and producer stumble over."""

import asyncio
import struct

import numpy as np
import pytest
from aiokafka import TopicPartition
from aiokafka.record.default_records import DefaultRecordBatchBuilder
from aiokafka.record.util import calc_crc32c
from aiokafka.structs import BrokerMetadata
from hypothesis import given
from hypothesis import strategies as st

from monitord.daemon.messages.records import Records
from monitord.daemon.settings import KafkaSettings
from monitord.daemon.stores.kafka.changelog import Changelog
from monitord.daemon.stores.kafka.client import connections
from monitord.daemon.stores.kafka.client.batches import committed
from monitord.daemon.stores.kafka.client.chunks import Chunks
from monitord.daemon.stores.kafka.client.reader import Reader
from monitord.daemon.stores.kafka.client.wire import RecordBatch
from monitord.daemon.stores.kafka.client.writer import SizeLimits
from tests.daemon import harness
from tests.kafka import free_ports

TRANSACTIONAL, CONTROL = 0x10, 0x20
ABORT, COMMIT = (struct.pack(">hh", 0, kind) for kind in (0, 1))


def batch(offset, records, attributes=0, producer=-1, span=None):
    """`records` are keys, values and headers."""
    builder = DefaultRecordBatchBuilder(2, 0, 0, producer, 0, 0, 2**20)
    for number, (key, value, headers) in enumerate(records):
        builder.append(number, 1000 + number, key, value, headers)
    data = bytearray(builder.build().replace(b"BAD", b"\xff\xfe!"))
    struct.pack_into(">q", data, 0, offset)
    struct.pack_into(">hi", data, 21, attributes, (span or len(records)) - 1)
    struct.pack_into(">I", data, 17, calc_crc32c(bytes(data[21:])))
    return bytes(data)


def test_aborted_records_and_markers_are_passed_over_even_if_compaction_emptied_one():
    data = b"".join(
        [
            batch(0, [], TRANSACTIONAL | CONTROL, producer=7, span=1),
            batch(1, [(None, b"aborted", [])], TRANSACTIONAL, producer=7),
            batch(2, [(None, b"of another", [])], TRANSACTIONAL, producer=8),
            batch(3, [(ABORT, b"", [])], TRANSACTIONAL | CONTROL, producer=7),
            batch(4, [(None, b"committed", [])], TRANSACTIONAL, producer=7),
            batch(5, [(COMMIT, b"", [])], TRANSACTIONAL | CONTROL, producer=7),
            batch(6, [(None, b"cut off", [])])[:-3],
        ]
    )
    found = [([each.value for each in records], after) for records, after in committed(data, [(7, 1)])]
    assert found == [([], 1), ([], 2), ([b"of another"], 3), ([], 4), ([b"committed"], 5), ([], 6)]


def test_a_header_name_that_is_not_utf_8_spoils_no_record():
    records = [
        (b"a", b"1", [("fine", None)]),
        (None, None, [("BAD", b"x"), ("é", b"")]),
        (b"", b"3" * 500, []),
    ]
    ((found, _),) = committed(batch(40, records), [])
    assert [(each.offset, each.timestamp, each.key, each.value, each.headers) for each in found] == [
        (40, 1000, b"a", b"1", [("fine", None)]),
        (41, 1001, None, None, [("\ufffd\ufffd!", b"x"), ("é", b"")]),
        (42, 1002, b"", b"3" * 500, []),
    ]


@pytest.mark.parametrize("compression", ["none", "gzip", "snappy", "lz4", "zstd"])
def test_the_daemon_applies_a_record_with_such_a_header(stream, orders, compression):
    async def send():
        async with connections.writer(KafkaSettings(brokers=stream.broker), SizeLimits()) as writer:
            records = batch(0, [(None, line, [("BAD", b"")]) for line in orders.lines[:20]])[61:]
            codec = None if compression == "none" else compression
            sent = RecordBatch(np.frombuffer(records, np.uint8), 20, codec, transactional=False)
            await (await writer.producer.send_batch(sent, stream.topic, partition=0))

    stream.create(1)
    asyncio.run(send())
    stream.worker()
    assert stream.estimates(20) == orders.expected_of(20)


def test_sequence_numbers_wrap_as_the_broker_expects(stream):
    async def send():
        async with connections.writer(KafkaSettings(brokers=stream.broker), SizeLimits()) as writer:
            writer.producer._txn_manager._sequence_numbers[TopicPartition(stream.topic, 0)] = 2**31 - 4
            for _ in range(4):
                await writer.send(stream.topic, 0, Records([None] * 3, [b"x"] * 3))

    stream.create(1)
    asyncio.run(send())
    assert len(harness.committed(stream.broker, stream.topic)) == 12


values = st.none() | st.binary(max_size=600) | st.just(b"\xffmonitord-chunks a 1")


@given(st.lists(st.dictionaries(st.sampled_from([b"a", b"b", b"c"]), values), max_size=8), st.booleans())
def test_chunked_values_read_back_whole_and_leave_nothing_behind(writes, compacted):
    def read(log):
        chunks, store = Chunks(), {}
        for key, value in log:
            store |= chunks.join(key, value)
        return chunks, {key: value for key, value in store.items() if value is not None}

    log, expected = [], {}
    for changes in [*writes, dict.fromkeys([b"a", b"b", b"c"])]:
        log += read(log)[0].split(changes, 150).items()
        if compacted:
            log = [record for place, record in enumerate(log) if record[0] not in dict(log[place + 1 :])]
        expected = {key: value for key, value in (expected | changes).items() if value is not None}
        assert read(log)[1] == expected
    assert all(len(key) + len(value or b"") <= 150 for key, value in log)
    assert not any(dict(log).values())


def test_a_restore_skips_what_is_dead_and_what_was_aborted(stream):
    settings, block = KafkaSettings(brokers=stream.broker), b"x" * 500_000

    async def own(changes, abandoned=None):
        async with (
            connections.writer(settings, SizeLimits(), stream.topic) as writer,
            connections.cluster(settings) as cluster,
        ):
            changelog = Changelog(stream.topic, 0)
            stored = await changelog.read(cluster)
            for change in changes:
                async with writer.transaction():
                    await changelog.write(writer, change)
            if abandoned:
                await writer.producer.begin_transaction()
                await changelog.write(writer, abandoned)
            return stored, changelog.skipped

    stream.create(1)
    rolling = [{b"state/cases/%d" % n: block, b"state/cases/%d" % (n - 2): None} for n in range(20)]
    asyncio.run(own([{b"lasting": b"1"}, *rolling[:5]]))
    asyncio.run(own(rolling[5:], abandoned={b"lasting": None}))
    stored, skipped = asyncio.run(own([]))
    assert stored == {b"lasting": b"1", b"state/cases/18": block, b"state/cases/19": block}
    assert skipped > 40


def test_clients_that_know_only_a_lost_broker_go_back_to_the_configured_ones(stream, monkeypatch):
    monkeypatch.setattr(connections, "_TOUCH_SECONDS", 0.1)
    stream.create(1)
    settings, lost = (
        KafkaSettings(brokers=stream.broker),
        BrokerMetadata(99, "127.0.0.1", free_ports(1)[0], None),
    )
    partition = TopicPartition(stream.topic, 0)

    async def write_and_read():
        async with (
            asyncio.timeout(30),
            connections.cluster(settings) as cluster,
            connections.writer(settings, SizeLimits()) as writer,
        ):
            await writer.send(*partition, Records([b"a"], [b"1"]))
            for client in cluster.client, writer.producer.client:
                client.cluster._brokers = {lost.nodeId: lost}
                for connection in list(client._conns.values()):
                    connection.close()
            await writer.send(*partition, Records([b"a"], [b"2"]))
            async with Reader(cluster, {partition: 0}) as reader:
                return [each.value for each in (await reader.poll(30))[partition]]

    assert asyncio.run(write_and_read()) == [b"1", b"2"]
