"""Protobuf, schema ids in headers, Debezium and binary CloudEvents, from the record to the event."""

import asyncio
import base64
import json
from datetime import UTC, datetime
from uuid import UUID

import pytest
from google.protobuf import descriptor_pb2, text_format

from monitord.daemon.messages import opening
from monitord.daemon.messages.opening import Opener
from monitord.daemon.settings import Settings
from monitord.events.columns.choice import Wishes
from monitord.events.files.log import read_log
from monitord.events.messages.decoder import Decoder
from monitord.events.messages.envelopes import Record, unsealed
from monitord.events.messages.table import table_of
from tests.daemon.registry import avro, framed, running_registry
from tests.daemon.test_envelopes import COLUMNS, EXPECTED, PLAIN, STEP, TIME, access, attributes, decode

GUID = UUID(int=77)
COSTED = COLUMNS.replace(attributes=("cost",), numeric=("cost",))


@pytest.fixture
def registry():
    with running_registry() as server:
        yield server


def descriptor(text):
    file = text_format.Parse(text, descriptor_pb2.FileDescriptorProto())
    return base64.b64encode(file.SerializeToString()).decode()


# As Confluent's registry gives them: under the name "default", with relative names and no `type` for messages.
ORDER = """name: "default" package: "shop" syntax: "proto3"
    message_type { name: "Order" field { name: "id" number: 1 type: TYPE_INT64 } }"""
STEPS = """name: "default" package: "shop" syntax: "proto3"
    dependency: ["order.proto", "google/protobuf/timestamp.proto", "google/type/date.proto", "confluent/meta.proto"]
    enum_type { name: "Kind" value { name: "pay" number: 0 } value { name: "ship" number: 1 } }
    message_type { name: "Node" field { name: "next" number: 1 type_name: "Node" } }
    message_type { name: "Outer" nested_type { name: "Step"
        field { name: "order" number: 1 type_name: "Order" }
        field { name: "activity" number: 2 type_name: "Kind" }
        field { name: "time" number: 3 type_name: "google.protobuf.Timestamp" }
        field { name: "cost" number: 4 type: TYPE_DOUBLE }
        field { name: "unread" number: 5 type_name: "google.protobuf.Timestamp" } } }"""
INDEXES = b"\x04\x02\x00"
"""Two indexes, 1 and 0."""
BODY = bytes.fromhex("0a020807 1a0b0880ccb9ff051080e59a77 2a0a08ffffffffffffffff7f")
"""Order 7, the time, and an unread time far out of range. The activity and the cost are at their defaults."""


@pytest.fixture
def protobuf(registry):
    references = [{"name": "order.proto", "subject": "order", "version": 1}]
    for path in "/schemas/ids/4", f"/schemas/guids/{GUID}":
        registry.answers[path] = registry.answers["/schemas/ids/4"]
        registry.descriptors[path] = {"schema": descriptor(STEPS), "references": references}
    registry.descriptors["/subjects/order/versions/1"] = {"schema": descriptor(ORDER)}
    return access(registry) | {"fields": {"case": "order.id"}}


def test_protobuf_is_read_with_its_references_defaults_and_times(protobuf):
    records = [
        Record(None, framed(4, INDEXES + BODY)),
        Record(None, BODY, [("__value_schema_id", b"\1" + GUID.bytes + INDEXES)]),
    ]
    assert decode(records, COSTED, **protobuf).batch.rows() == [(*EXPECTED.row(0), 0.0)] * 2


def chain(depth):
    content = b""
    for _ in range(depth):
        size = len(content)
        content = b"\x0a" + bytes([size] if size < 128 else [size % 128 + 128, size // 128]) + content
    return content


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (INDEXES + BODY[:4], "missing_field"),
        (INDEXES + BODY[:-1], "undecodable"),
        (b"\x02\x08" + BODY, "undecodable"),
        (b"\x01" + BODY, "undecodable"),
        (b"", "undecodable"),
        (b"\0" + chain(80), "too_large"),
        (b"\0" + chain(2000), "undecodable"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_protobuf_is_refused(protobuf, content, reason):
    [rejection] = decode([Record(None, framed(4, content))], **protobuf).rejected
    assert rejection.reason == reason
    assert "failed with" not in rejection.detail


def test_a_schema_may_be_named_in_a_header_or_by_guid(registry):
    registry.answers[f"/schemas/guids/{GUID}"] = registry.answers["/schemas/ids/1"]
    body, by_guid, by_id = avro(STEP)[5:], b"\1" + GUID.bytes, framed(1, b"")
    records = [
        Record(b"\x027", body, [("__value_schema_id", by_guid), ("__key_schema_id", framed(2, b""))]),
        Record(b"7", body, [("__value_schema_id", by_id)]),
        Record(b"7", by_guid + body),
    ]
    assert (
        decode(records, fields={"case": "record:key"}, **access(registry)).batch.rows() == EXPECTED.rows() * 3
    )
    assert all("messages.schema_registry" in each.detail for each in decode(records).rejected)


def test_a_registry_without_guids_does_not_hold_up_the_partition(registry):
    record = Record(b"7", b"\2", [("__value_schema_id", b"\1" + GUID.bytes)])
    assert "status 404" in decode([record], **access(registry)).rejected[0].detail


@pytest.mark.parametrize("data", [b"<a/>", b"\xff\xd8" * 450_000, b'{"cut', b"plain words"], ids=len)
def test_a_binary_cloudevent_with_other_data_is_read_from_its_attributes(data):
    headers = attributes(case="7", activity="pay", time=TIME)
    assert decode([Record(None, data, headers)]).batch.equals(EXPECTED)
    assert decode([Record(None, data, [*headers, ("content-type", b"application/json")])]).rejected


def test_an_unexpected_failure_seals_only_its_own_record(monkeypatch):
    def opened(record, *rest, real=opening.opened):
        return 1 / 0 if record.key == b"odd" else real(record, *rest)

    monkeypatch.setattr(opening, "opened", opened)
    records = [Record(key, PLAIN, attributes(), 2**63 - 1) for key in (b"7", b"odd", b"7")]
    keys, values = asyncio.run(Opener(Settings()).open(records))
    _, accepted, [rejection], _ = Decoder(COLUMNS).decode(values, keys)
    assert accepted.tolist() == [0, 2]
    assert "ZeroDivisionError" in rejection.detail
    assert unsealed(None, values[1]) == records[1]


def change(op, row):
    before, after = (row, None) if op == "d" else (None, row)
    return {"before": before, "after": after, "source": {"connector": "postgresql"}, "op": op}


def as_json(kind, op, row):
    cost = {"type": "bytes", "name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "2"}}
    fields = [{"field": "time", "type": "int64", "name": kind}, {"field": "cost", **cost}]
    schema = {"type": "struct", "fields": [{"field": "after", "type": "struct", "fields": fields}]}
    row = row | {"cost": base64.b64encode(row["cost"]).decode()}
    return json.dumps({"schema": schema, "payload": change(op, row)}).encode()


def envelope_schema(kind, base):
    def record(name, **fields):
        return {"type": "record", "name": name, "fields": [{"name": k, "type": v} for k, v in fields.items()]}

    cost = {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}
    row = record("Value", case="int", activity="string", time={"type": base, "connect.name": kind}, cost=cost)
    source = record("Source", connector="string")
    return record("db.Envelope", before=["null", row], after=["null", "Value"], source=source, op="string")


@pytest.mark.parametrize(
    ("kind", "written", "meant"),
    [
        ("Date", 18_628, "2020-12-31T23:00"),
        ("IsoDate", "2021-01-01Z", "2020-12-31T23:00"),
        ("Timestamp", 86_400_250, "1970-01-01T23:00:00.25"),
        ("MicroTimestamp", 1_529_507_596_945_104, "2018-06-20T13:13:16.945104"),
        ("NanoTimestamp", 1_529_507_596_945_104_999, "2018-06-20T13:13:16.945104"),
        ("ZonedTimestamp", "2018-06-20T13:13:16.945104Z", "2018-06-20T13:13:16.945104"),
    ],
)
def test_debezium_gives_its_rows_and_passes_over_deletes(registry, tmp_path, kind, written, meant):
    kind, row = (
        f"io.debezium.time.{kind}",
        {"case": 7, "activity": "pay", "time": written, "cost": b"\x04\xe2"},
    )
    schema = envelope_schema(kind, "string" if isinstance(written, str) else "long")
    registry.answers["/schemas/ids/5"] = {"schema": json.dumps(schema)}
    lines = [as_json(kind, op, row) for op in "cdu"]
    records = [Record(None, value) for value in (*lines, *(avro(change(op, row), 5, schema) for op in "cdu"))]
    columns = COSTED.replace(timezone="Europe/Amsterdam")
    event = ("7", datetime.fromisoformat(meant).replace(tzinfo=UTC), "pay", 12.5)
    for fields in {}, {"time": "after.time"}, {"time": "payload.after.time", "event_id": "record:key"}:
        batch, accepted, rejected, _ = decode(records, columns, fields=fields, **access(registry))
        assert (batch.rows(), accepted.tolist(), rejected) == ([event] * 4, [0, 2, 3, 5], [])

    (dump := tmp_path / "dump.jsonl").write_bytes(b"\n".join(lines))
    assert read_log(dump, known=columns).events.rows() == [event] * 2
    table, _, notes = table_of(lines, [None] * 3, {}, Wishes())
    assert (table["cost"].to_list(), notes) == (["12.50"] * 2, [])


def test_debezium_without_its_wrapper():
    values = [json.dumps(change(op, json.loads(PLAIN))).encode() for op in "rdt"]
    batch, _, rejected, _ = Decoder(COLUMNS).decode(values)
    assert (batch.rows(), rejected) == (EXPECTED.rows(), [])


@pytest.mark.parametrize(
    ("record", "reasons"),
    [
        (Record(b'{"id":7}', None), []),
        (Record(b"Struct{id=7}", None), []),
        (Record(framed(2, b"\x0e"), None), []),
        (Record(b"\x0e", None, [("__key_schema_id", b"\1" + GUID.bytes)]), []),
        (Record(b"7", None, [("__debezium.context.taskId", b"0")]), []),
        (Record(b"7", b'{"schema":null,"payload":null}'), []),
        (Record(b"7", None), ["empty"]),
        (Record(None, None), ["empty"]),
        (Record(b'{"id":7}', b""), ["empty"]),
    ],
)
def test_a_null_value_is_a_tombstone_only_in_a_change_log(record, reasons):
    batch, _, rejected, _ = decode([record])
    assert (batch.height, [each.reason for each in rejected]) == (0, reasons)
