import asyncio
import json
import shlex
from datetime import datetime

import pytest
from aiokafka import AIOKafkaProducer

from monitord.daemon.messages.opening import Opener
from monitord.daemon.settings import Settings, load_settings
from monitord.daemon.waiting import Unavailable
from monitord.errors import InputError
from monitord.events.columns.choice import Wishes
from monitord.events.messages.decoder import Decoder
from monitord.events.messages.envelopes import Record
from monitord.events.messages.table import table_of
from monitord.model import Columns, Model
from tests.daemon.harness import monitord, until
from tests.daemon.registry import PASSWORD, avro, framed, running_registry
from tests.daemon.stream import Stream

COLUMNS = Columns(case="case", activity=("activity",), time="time")
TIME, MILLISECONDS = "2021-01-01T00:00:00.25Z", 1_609_459_200_250
PLAIN = json.dumps({"case": "7", "activity": "pay", "time": TIME}).encode()
EXPECTED = Decoder(COLUMNS).decode([PLAIN]).batch
STEP = {"order": {"id": "7"}, "activity": "pay", "time": MILLISECONDS}


@pytest.fixture
def registry():
    with running_registry() as server:
        yield server


def access(registry):
    return {"schema_registry": registry.url, "username": "me", "password": PASSWORD}


def attributes(**given):
    return [(f"ce_{name}", text.encode()) for name, text in ({"specversion": "1.0"} | given).items()]


def decode(records, columns=COLUMNS, **messages):
    """Also holds that a copy, with another key and timestamp and no headers, means the same."""
    opener = Opener(Settings(messages=messages))
    decoder = Decoder(columns, fields=messages.get("fields"))
    keys, values = asyncio.run(opener.open(records))
    copies = asyncio.run(opener.open([Record(b"other", value, (), 5) for value in values]))
    assert copies.values == values
    return decoder.decode(values, keys)


@pytest.mark.parametrize(
    ("record", "fields"),
    [
        (Record(None, PLAIN, [("traceparent", b"\xff"), ("empty", None)], 5), {}),
        (Record(b"7", b'{"activity": "pay"}', attributes(time=TIME), 5), {}),
        (
            Record(None, None, attributes(subject="7", type="pay", time=TIME)),
            {"case": "subject", "activity": "type"},
        ),
        (
            Record(
                None, b"<a/>", [*attributes(case="7", task="pay", time=TIME), ("content-type", b"text/xml")]
            ),
            {},
        ),
        (
            Record(b"7", b'{"case": "no", "time": 0}', [("step", b"pay")], MILLISECONDS),
            {"case": "record:key", "activity": "header:step", "time": "record:timestamp"},
        ),
        (Record(None, PLAIN), {"case": "record:key", "activity": "header:step", "time": "record:timestamp"}),
    ],
)
def test_each_envelope_gives_the_event(record, fields):
    assert decode([record], fields=fields).batch.equals(EXPECTED)


def test_binary_and_structured_cloudevents_are_alike():
    data, context = {"order": {"id": "7"}, "cost": 3}, {"type": "pay", "subject": "7", "time": TIME}
    structured = Record(None, json.dumps({"specversion": "1.0", **context, "data": data}).encode())
    binary = Record(None, json.dumps(data).encode(), attributes(**context))
    columns = COLUMNS.replace(attributes=("cost",), numeric=("cost",))
    for fields in {"case": "subject", "activity": "type"}, {"case": "order.id", "activity": "header:ce_type"}:
        rows = decode([structured, binary], columns, fields=fields).batch.rows()
        assert rows == [(*EXPECTED.row(0), 3.0)] * 2


def test_a_role_stands_for_the_models_column():
    columns = Columns(case="Order", activity=("Step",), time="Ended", start="Began")
    record = Record(b"7", b'{"what": "pay"}', [("at", TIME.encode())])
    batch = decode([record], columns, fields={"activity": "what", "start": "header:at"}).batch
    assert batch.rows() == [("7", EXPECTED["time"][0], "pay+start")]


def test_the_timestamp_is_not_used_unasked():
    record = Record(b"7", b'{"activity": "pay"}', attributes(), MILLISECONDS)
    assert decode([record]).rejected[0].reason == "missing_field"


def test_framed_values_and_keys_are_read_with_one_request_a_schema(registry):
    records = [
        Record(avro("7", 2, "string"), avro(STEP)),
        Record(b"7", framed(3, PLAIN)),
        Record(b"7", PLAIN),
    ]
    opener = Opener(Settings(messages=access(registry) | {"fields": (fields := {"case": "record:key"})}))
    for _ in range(2):
        _, values = asyncio.run(opener.open(records))
        assert Decoder(COLUMNS, fields=fields).decode(values).batch.rows() == EXPECTED.rows() * 3
    assert len(registry.asked) == len(set(registry.asked)) == 4


@pytest.mark.parametrize(
    ("value", "detail"),
    [
        (avro(STEP, 77), "schema 77 is unknown to the registry"),
        (avro(STEP, 2**31), "cannot be in a registry"),
        (avro(STEP, 4), "does not give descriptors"),
        (avro(STEP)[:-3], "does not fit"),
        (avro(STEP) + b"x", "left over"),
    ],
)
def test_bad_avro_is_refused_alone(registry, value, detail):
    records = [Record(b"7", each) for each in (value, avro(STEP))]
    batch, _, [rejection], _ = decode(records, **access(registry))
    assert batch.equals(EXPECTED)
    assert rejection.reason == "undecodable"
    assert detail in rejection.detail


@pytest.mark.parametrize("headers", [(), attributes(type="pay")])
def test_avro_without_a_registry_names_the_setting(headers):
    assert "messages.schema_registry" in decode([Record(b"7", avro(STEP), headers)]).rejected[0].detail


def test_a_wrong_password_or_address_is_no_fault_of_the_record(registry):
    for change in {"password": "wrong"}, {"schema_registry": f"{registry.url}/elsewhere"}:
        with pytest.raises(Unavailable, match="check messages"):
            decode([Record(b"7", avro(STEP))], **access(registry) | change)


def test_a_table_of_messages_takes_cases_from_keys_and_leaves_out_the_bad():
    values = [b'{"task": "a", "ts": 1}', b"{", b'{"task": "b", "ts": "soon"}', b'{"task": "c", "ts": 3}']
    table, _, notes = table_of(values, [b"1", b"2", b"3", b"4"], {}, Wishes())
    assert table.select("case", "task").rows() == [("1", "a"), ("4", "c")]
    assert [note.split(";")[0] for note in notes] == ["left out 1 as not_json", "left out 1 as bad_time"]


def test_a_process_overrides_message_settings_key_by_key(tmp_path):
    (file := tmp_path / "config.toml").write_text(
        "messages.schema_registry = 'http://127.0.0.1:1'\n"
        "processes = [{ name = 'a', messages.fields.model = 'car.model' }, { name = 'b' }]"
    )
    a, b = (each.messages for each in load_settings(file).each_process())
    assert (a.fields, b.fields, a.schema_registry) == ({"model": "car.model"}, {}, "http://127.0.0.1:1")
    with pytest.raises(InputError, match="record:timestamp"):
        load_settings(messages={"fields": {"time": "record:time"}})
    with pytest.raises(InputError, match="with a decoder"):
        Opener(load_settings(file, decoder="delimited"))


def test_avro_cloudevents_from_init_to_estimates(broker, start, orders, registry, tmp_path):
    """Unkeyed, so that they pass the repartitioner, and with the time only in Kafka's timestamp."""
    stream = Stream(broker, start, orders.model, tmp_path)
    stream.create(2)
    events = list(map(json.loads, orders.lines))

    async def send(events, number=1):
        async with AIOKafkaProducer(bootstrap_servers=broker) as producer:
            for event in events:
                await producer.send(
                    stream.topic,
                    avro({"order": {"id": event["case"]}, "activity": None, "time": 0}, number),
                    partition=datetime.fromisoformat(event["time"]).minute % 2,
                    timestamp_ms=round(datetime.fromisoformat(event["time"]).timestamp() * 1000),
                    headers=attributes(type=event["activity"]),
                )

    asyncio.run(send(events))
    base, config = tmp_path / "base.toml", tmp_path / "monitord.toml"
    (tmp_path / "secret").write_text(PASSWORD)
    base.write_text(
        f"kafka.group = '{stream.topic}'\n"
        "[messages]\nusername = 'me'\npassword_file = 'secret'\nfields.case = 'order.id'"
    )
    flags = ["--schema-registry", registry.url, "--activity", "header:ce_type", "--time", "record:timestamp"]
    shown = monitord("init", stream.topic, "--kafka", broker, "-c", base, *flags, "-o", config).stdout
    assert f"600 cases with {len(events):,} events" in shown
    monitord(*shlex.split(shown.splitlines()[-2])[1:], "--name", "orders")
    assert Model.load(config.with_suffix(".model")).id == Model.load(orders.model).id
    assert "the newest 100 records can be read" in monitord("check", "-c", config).stdout

    registry.down = True
    daemon = start("-c", config, "--state-dir", tmp_path / "state")
    until(lambda: daemon.said("waiting for the schema registry"))
    registry.down = False
    daemon.ready()
    assert stream.estimates(len(events)) == orders.expected

    # An outage in mid-stream, and then a schema that is registered only after its record was parked.
    late = {"case": "late", "activity": "order", "time": "2024-01-02T03:04:05Z"}
    registry.down = True
    asyncio.run(send([late], 77))
    until(lambda: len(daemon.said("waiting for the schema registry")) > 1)
    assert not stream.read("parked")
    registry.down = False
    [parked] = until(lambda: stream.read("parked"))
    assert "schema 77 is unknown" in parked["detail"]
    registry.answers["/schemas/ids/77"] = registry.answers["/schemas/ids/1"]
    assert daemon.request("/api/v1/parked/resend", b'{"all": true}')[1]["resent"] == 1
    daemon.post([json.dumps(late | {"case": "posted"}).encode()])
    found = stream.estimates(len(events) + 2)
    for case in "late", "posted":
        assert (found[case][0]["observed"], found[case][0]["time"][:19]) == ("order", late["time"][:19])
    assert PASSWORD not in daemon.log.read_text() + config.read_text()
