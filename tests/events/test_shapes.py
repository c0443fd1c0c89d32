"""The quick ways give the row that the general way gives, whatever they were taught."""

import json
import random

import pytest

from monitord.events.messages.decoder import Decoder
from monitord.events.messages.objects import object_of
from monitord.events.messages.rejections import Refused
from monitord.events.messages.shapes import Plain, Shapes
from monitord.events.messages.sources import Sources
from monitord.model import Columns

COLUMNS = Columns(case="case", activity=("activity",), time="time", attributes=("cost",), numeric=("cost",))
ROW = {"case": "7", "activity": "pay", "time": 18_628, "cost": "BOI="}
CHANGE = {"before": None, "after": ROW, "source": {"connector": "mysql"}, "op": "c"}
TYPES = [
    {"field": "time", "type": "int32", "name": "io.debezium.time.Date"},
    {"field": "cost", "type": "bytes", "name": "org.apache.kafka.connect.data.Decimal"},
]
NESTED = {"order": {"id": "7", "cost": 3}, "step": {"name": "pay"}, "time": 5}
TOPICS = {
    "keyed": ({"activity": "pay", "time": 5, "cost": 2}, COLUMNS, {}),
    "respelt": (
        {"Case ID": "7", "TASK": "pay", "Date": "2021-01-01", "Time": "10:00"},
        COLUMNS.replace(time="at"),
        {},
    ),
    "mapped": (NESTED, COLUMNS, {"case": "order.id", "activity": "step.name"}),
    "dotted": (NESTED, Columns(case="order.id", activity=("step.name",), attributes=("order.cost",)), {}),
    "cloudevent": ({"specversion": "1.0", "type": "pay", "data": ROW}, COLUMNS, {"activity": "type"}),
    "debezium": (CHANGE, COLUMNS, {}),
    "connect": ({"schema": {"type": "struct", "fields": TYPES}, "payload": ROW}, COLUMNS, {}),
    "both": (
        {"schema": {"type": "struct", "fields": [{"field": "after", "fields": TYPES}]}, "payload": CHANGE},
        COLUMNS,
        {},
    ),
    "wide": ({"Heat": 1, "load": {"a": 2}}, Columns(sensors=("heat", "load.a", "cost")), {}),
    "long": (
        {"Name": "a", "Value": 1},
        Columns(sensors=("a",), sensor_name="name", sensor_value="value"),
        {},
    ),
    "cases": ({"id": 1}, Columns(case="case"), {}),
}
WORDS = [
    *ROW, *CHANGE, *NESTED, "Case", "CASE", "Cost", "date", "start", "end", "ts", "id", "order.id", "order_id", "name",
    "specversion", "data", "schema", "payload", "connector", "type", "heat", "", "é", 'a"b', "monitord:no_event",
]  # fmt: skip
VALUES = [None, None, True, 0, 2.5, 10**30, "", "d", "u", "é", [], [{}], {}, ROW, {"connector": 1}, {"id": 8}]
DAMAGE = [(b"2.5", b"1e999"), (b"2.5", b"NaN"), (b"\\u00e9", b"\xff"), (b"\\u00e9", b"\\ud800"), (b"}", b"")]


def changed(body, draw):
    body = dict(draw.sample(list(body.items()), len(body))) if draw.random() < 0.2 else dict(body)
    inner = [key for key, value in body.items() if type(value) is dict]
    if inner and draw.random() < 0.5:
        key = draw.choice(inner)
        return body | {key: changed(body[key], draw)}
    key = draw.choice(list(body) if body and draw.random() < 0.4 else WORDS)
    if key in body and draw.random() < 0.5:
        del body[key]
        return body
    return body | {key: draw.choice(VALUES)}


def messages_like(body, draw):
    """Each is a small change from an earlier one, so that many fit a shape and many just miss it."""
    bodies = [body]
    for _ in range(40):
        bodies.append(changed(draw.choice([body, *bodies]), draw))
    values = [json.dumps(each).encode() for each in bodies]
    damaged = [value.replace(*draw.choice(DAMAGE), 1) for value in values]
    return [*values, *sorted(set(damaged) - set(values)), b'{"monitord:no_event":true}', b"{}"]


def generally(sources, value, key):
    try:
        body = object_of(value, key)
        return None if body is None else sources.read(body, key)
    except Refused:
        return None


def spelt(row, sources):
    return row and [repr(getattr(row, member)) for member in sources.members.values()]


@pytest.mark.parametrize("topic", TOPICS)
@pytest.mark.parametrize("seed", range(5))
def test_a_learned_shape_reads_as_the_general_way_does(topic, seed):
    (body, columns, fields), draw = TOPICS[topic], random.Random(seed)
    sources = Sources(columns, fields)
    values = messages_like(body, draw)
    keys = draw.choices([None, b"", b"key"], k=len(values))
    plain, shapes = Plain(sources).read(values, keys), Shapes(sources)
    expected = [row or generally(sources, *each) for row, *each in zip(plain, values, keys, strict=True)]
    for value, row in zip(values, expected, strict=True):
        if row:
            shapes.learn(value)
        for message, found, wanted in zip(values, shapes.read(values, keys), expected, strict=True):
            assert not found or spelt(found, sources) == spelt(wanted, sources), message


@pytest.mark.parametrize("topic", TOPICS)
def test_a_topic_soon_leaves_the_general_way(topic, monkeypatch):
    body, columns, fields = TOPICS[topic]
    extras = [{}] if "schema" in body else [{}, {"note": None}, {"note": {"by": "me"}}]
    values = [json.dumps(body | extra).encode() for extra in extras] * 20
    decoder, keys = Decoder(columns, fields=fields), [b"key"] * len(values)
    first = decoder.decode(values, keys)
    monkeypatch.delattr(Sources, "read")
    again = decoder.decode(values, keys)
    assert again.batch.equals(first.batch)
    assert len(again.accepted) == len(values)


def test_the_guards_hold_for_a_known_shape():
    def message(note):
        return json.dumps({"activity": "pay", "time": 5, "note": note}).encode()

    deep = json.loads('{"a":' * 70 + "1" + "}" * 70)
    decoder, good = Decoder(COLUMNS), message("?")
    decoder.decode([good], [b"7"])
    values = [good, message("x" * 2**20), message(deep), good.replace(b"?", b"\xff"), good, None, good]
    _, accepted, rejected, _ = decoder.decode(values, [b"7"] * 4 + [b"\xff", b"7", b"7"])
    assert accepted.tolist() == [0, 6]
    assert [each.reason for each in rejected] == ["too_large", "too_large", "not_json", "bad_value", "empty"]
