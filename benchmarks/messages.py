"""From Kafka records to a batch, for each form of message: microseconds of CPU time a message.

Each event has five fields that the model does not read. The peer only parses, a message at a time: `json.loads`,
fastavro, or Protobuf's `MessageToDict`. It finds no field, checks nothing and reads no time from text.
"""

import argparse
import asyncio
import base64
import io
import json
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import fastavro
import msgspec
from google.protobuf import descriptor_pb2, json_format, message_factory, text_format, timestamp_pb2
from google.protobuf.descriptor_pool import DescriptorPool

from benchmarks import data
from benchmarks.kafka import unread
from benchmarks.shapes import COLUMNS
from monitord.daemon.messages.opening import Opener
from monitord.daemon.runtime.tuning import quieten_collector
from monitord.daemon.settings import Settings
from monitord.events.messages.decoder import Decoder
from monitord.events.messages.envelopes import Record
from monitord.model import Columns
from tests.daemon.registry import PASSWORD, avro, framed, running_registry

LARGE, SINGLES = 8000, 300
SENSORS = tuple(f"sensor{number}" for number in range(20))
WIDE = Columns(case="case", time="time", sensors=SENSORS, numeric=SENSORS)
LONG = WIDE.replace(sensor_name="sensor", sensor_value="value")
TYPES = dict.fromkeys(("case", "activity", "message_id", "user", "region"), "string")
TYPES |= {"amount": "double", "retried": "boolean"}

AVRO_ID, PROTOBUF_ID = 11, 12
AVRO = {
    "type": "record",
    "name": "Event",
    "fields": [
        {"name": name, "type": kind}
        for name, kind in (TYPES | {"time": {"type": "long", "logicalType": "timestamp-millis"}}).items()
    ],
}
PROTOBUF = text_format.Parse(
    """name: "event.proto" syntax: "proto3" dependency: "google/protobuf/timestamp.proto"
    message_type { name: "Event"
        field { name: "case" number: 1 type: TYPE_STRING }
        field { name: "activity" number: 2 type: TYPE_STRING }
        field { name: "time" number: 3 type_name: "google.protobuf.Timestamp" }
        field { name: "message_id" number: 4 type: TYPE_STRING }
        field { name: "user" number: 5 type: TYPE_STRING }
        field { name: "region" number: 6 type: TYPE_STRING }
        field { name: "amount" number: 7 type: TYPE_DOUBLE }
        field { name: "retried" number: 8 type: TYPE_BOOL } }""",
    descriptor_pb2.FileDescriptorProto(),
)


class Form(NamedTuple):
    write: Callable
    """From an event to a `Record`, or to what its value holds as JSON."""
    columns: Columns = COLUMNS
    fields: dict | None = None
    peer: Callable = json.loads
    needs_registry: bool = False

    def record(self, event):
        written = self.write(event)
        if isinstance(written, Record):
            return written
        return Record(event["case"].encode(), msgspec.json.encode(written), (), 1_700_000_000_000)


def event(number):
    moment = datetime(2024, 1, 1, tzinfo=UTC) + timedelta(milliseconds=7 * number + 1)
    return {"case": f"case-{number % 5003}", "activity": f"Task {number % 23}", "time": moment} | unread(
        number
    )


def without(event, *names):
    return {name: value for name, value in event.items() if name not in names}


def nested(event):
    order = {"id": event["case"], "amount": event["amount"]}
    return {"order": order, "step": without(event, "case", "amount", "time"), "time": event["time"]}


def varied(event):
    """One of many kinds of event, each with a field of its own."""
    return nested(event) | {"details": {f"of {event['activity']}": 1}}


def attributes(event):
    moment = event["time"].isoformat()
    return {
        "specversion": "1.0",
        "id": event["message_id"],
        "source": "/shop",
        "type": "step",
        "time": moment,
    }


def structured(event):
    return attributes(event) | {"data": without(event, "time", "message_id")}


def binary(event):
    headers = [(f"ce_{name}", text.encode()) for name, text in attributes(event).items()]
    return Record(None, msgspec.json.encode(without(event, "time", "message_id")), headers, 1_700_000_000_000)


def change(event):
    row = event | {"time": round(event["time"].timestamp() * 1000)}
    source = {"version": "3.0", "connector": "postgresql", "db": "shop", "table": "steps", "lsn": row["time"]}
    return {"before": None, "after": row, "source": source, "op": "c", "ts_ms": row["time"]}


def described(event):
    row = [{"field": name, "type": kind, "optional": False} for name, kind in TYPES.items()]
    row.append({"field": "time", "type": "int64", "name": "io.debezium.time.Timestamp"})
    fields = [{"field": name, "type": "struct", "fields": row} for name in ("before", "after")]
    return {"schema": {"type": "struct", "fields": fields}, "payload": change(event)}


def wide(event):
    return without(event, "activity") | {name: event["amount"] + place for place, name in enumerate(SENSORS)}


def long(event):
    sensor = SENSORS[int(event["amount"] * 4) % len(SENSORS)]
    return without(event, "activity") | {"sensor": sensor, "value": event["amount"]}


def in_avro():
    schema = fastavro.parse_schema(AVRO)
    return Form(
        lambda event: Record(None, avro(event, AVRO_ID, schema)),
        peer=lambda value: fastavro.schemaless_reader(io.BytesIO(value[5:]), schema),
        needs_registry=True,
    )


def in_protobuf():
    pool = DescriptorPool()
    pool.AddSerializedFile(timestamp_pb2.DESCRIPTOR.serialized_pb)
    pool.Add(PROTOBUF)
    kind = message_factory.GetMessageClass(pool.FindMessageTypeByName("Event"))
    return Form(
        lambda event: Record(None, framed(PROTOBUF_ID, b"\0" + kind(**event).SerializeToString())),
        peer=lambda value: json_format.MessageToDict(kind.FromString(value[6:])),
        needs_registry=True,
    )


PATHS = {"case": "order.id", "activity": "step.activity"}
FORMS = {
    "Flat JSON": Form(dict),
    "Times in milliseconds": Form(lambda event: change(event)["after"]),
    "The case only in the key": Form(lambda event: without(event, "case")),
    "Names in capitals": Form(lambda event: {name.upper(): value for name, value in event.items()}),
    "Kafka's timestamp": Form(lambda event: without(event, "time"), fields={"time": "record:timestamp"}),
    "Nested": Form(nested, fields=PATHS),
    "Nested, with fields that vary": Form(varied, fields=PATHS),
    "CloudEvents, structured": Form(structured),
    "CloudEvents, binary": Form(binary),
    "Debezium": Form(change),
    "Debezium with Connect's schema": Form(described),
    "Avro": in_avro(),
    "Protobuf": in_protobuf(),
    "20 sensors, wide": Form(wide, WIDE),
    "20 sensors, long form": Form(long, LONG),
}


async def measure(form, registry, runs):
    """The least of `runs`: alone, in a large batch, and by the peer."""
    access = {"schema_registry": registry.url, "username": "me", "password": PASSWORD}
    opener = Opener(
        Settings(messages={"fields": form.fields or {}} | (access if form.needs_registry else {}))
    )
    decoder = Decoder(form.columns, fields=form.fields)
    records = [form.record(event(number)) for number in range(LARGE)]

    async def ours(batches):
        for batch in batches:
            keys, values = await opener.open(batch)
            assert len(decoder.decode(values, keys).accepted) == len(batch)

    async def peer(batches):
        for batch in batches:
            for record in batch:
                form.peer(record.value)

    async def micros(work, batches):
        began = time.process_time()
        await work(batches)
        return (time.process_time() - began) * 1e6 / sum(map(len, batches))

    jobs = (ours, [[each] for each in records[:SINGLES]]), (ours, [records]), (peer, [records])
    rounds = [[await micros(*job) for job in jobs] for _ in range(runs)]
    alone, large, theirs = map(min, zip(*rounds, strict=True))
    return f"{alone:.0f}", f"{large:.2f}", f"{theirs:.2f}"


def rows(names, runs):
    with running_registry() as registry:
        descriptor = base64.b64encode(PROTOBUF.SerializeToString()).decode()
        registry.answers[f"/schemas/ids/{AVRO_ID}"] = {"schema": json.dumps(AVRO)}
        registry.answers[f"/schemas/ids/{PROTOBUF_ID}"] = {"schema": descriptor, "schemaType": "PROTOBUF"}
        for name in names:
            yield name, *asyncio.run(measure(FORMS[name], registry, runs))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="the forms whose name holds this")
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    quieten_collector()
    data.print_table(
        ["Messages", "One alone, µs", f"In batches of {LARGE:,}, µs", "The peer, µs"],
        rows([name for name in FORMS if options.only in name], options.runs),
    )
