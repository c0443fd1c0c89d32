import json

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitord.events.files.log import Wishes, read_log
from monitord.events.messages.decoder import REASONS, Decoder
from monitord.events.messages.publishing import encode_log
from monitord.model import Columns

COLUMNS = Columns(
    case="order", activity=("step",), time="at", attributes=("cost", "desk"), numeric=("cost",), label="truth"
)


def message(**changes):
    return json.dumps({"order": "7", "step": "a", "at": "2021-01-01T00:00:00Z"} | changes).encode()


GOOD = message()


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        (None, "empty"),
        (b"", "empty"),
        (b"null", "not_object"),
        (b"[" + GOOD + b"]", "not_object"),
        (GOOD[:-9], "not_json"),
        (GOOD + b"\n" + GOOD, "not_json"),
        (GOOD + b"," + GOOD, "not_json"),
        (b"\0\0", "not_json"),
        (message(step="\ud800"), "not_json"),
        (message(note="?").replace(b"?", b"\xff"), "not_json"),
        pytest.param(GOOD[:-1] + b',"x":' + b"[" * 200_000 + b"]" * 200_000 + b"}", "not_json", id="deep"),
        pytest.param(message(note="x" * 2**20), "too_large", id="huge"),
        pytest.param(message(order="é" * 513), "too_large", id="long case"),
        (b"{}", "missing_field"),
        (message(step=" "), "missing_field"),
        (message(at=None), "missing_field"),
        (message(at="soon"), "bad_time"),
        (message(at=1e300), "bad_time"),
        (message(order=["7"]), "bad_value"),
    ],
)
def test_a_bad_message_is_rejected_and_its_neighbours_are_not(value, reason):
    batch, accepted, rejected, _ = Decoder(COLUMNS).decode([GOOD, value, GOOD])
    assert [(rejection.position, rejection.reason) for rejection in rejected] == [(1, reason)]
    assert accepted.tolist() == [0, 2]
    assert batch.equals(Decoder(COLUMNS).decode([GOOD, GOOD]).batch)


@pytest.mark.parametrize(
    "value",
    [
        b"\0\0\0\0\x2a" + GOOD,
        b"\xef\xbb\xbf" + GOOD,
        message(order=7, at=1609459200000, truth="hidden", extra={"a": [1]}),
        message(order=None),
        b'{"case":"7","Activity":"a","date":"2021-01-01","time":"00:00"}',
    ],
)
def test_other_forms_of_a_message_mean_the_same(value):
    decoder = Decoder(COLUMNS)
    assert decoder.decode([value], [b"7"]).batch.equals(decoder.decode([GOOD], [b"ignored"]).batch)


def test_nan_as_python_writes_it_is_a_missing_value():
    assert Decoder(COLUMNS).decode([message(cost=float("nan"))]).batch["@cost"].to_list() == [None]


def test_a_long_fetch_may_change_how_it_spells_a_number():
    costs = [0.1 * number for number in range(5000)]
    values = [message(cost=cost if cost < 300 else str(cost)) for cost in costs]
    assert Decoder(COLUMNS).decode(values).batch["@cost"].to_list() == costs


def test_a_binary_key_is_no_case():
    assert Decoder(COLUMNS).decode([message(order=None)], [b"\0\xff"]).rejected[0].reason == "bad_value"


def test_a_sample_needs_one_of_its_sensors():
    decoder = Decoder(Columns(sensors=('5" pipe', "b"), numeric=("b",)))
    batch, _, rejected, _ = decoder.decode([b'{"b":true}', b'{"c":1}', b'{"b":null,"5\\" pipe":2}'])
    assert batch.rows() == [("stream", None, 1.0), ("stream", "2", None)]
    assert rejected[0].reason == "missing_field"


scalars = st.none() | st.booleans() | st.integers(-(10**40), 10**40) | st.floats() | st.text(max_size=5)
changed = st.dictionaries(st.sampled_from(["order", "step", "at", "cost", "desk"]), scalars, max_size=2)
values = (
    changed.map(lambda changes: message(**changes))
    | st.binary(max_size=8)
    | st.integers(0, 60).map(lambda cut: GOOD[:cut])
)


@given(st.lists(values, min_size=1, max_size=8), st.sampled_from([0, 300]))
def test_each_message_is_judged_as_if_it_came_alone(values, padding):
    decoder = Decoder(COLUMNS)
    together = decoder.decode(values + [GOOD] * padding)
    alone = [decoder.decode([value]) for value in values]
    expected = pl.concat([part.batch for part in alone] + [decoder.decode([GOOD] * padding).batch])
    assert together.batch.equals(expected)
    assert together.batch.schema == decoder.decode([]).batch.schema
    assert together.rejected == [
        rejection._replace(position=position)
        for position, part in enumerate(alone)
        for rejection in part.rejected
    ]
    positions = [*together.accepted, *(rejection.position for rejection in together.rejected)]
    assert sorted(positions) == list(range(len(values) + padding))
    assert {rejection.reason for rejection in together.rejected} <= set(REASONS)


@pytest.mark.parametrize(
    ("text", "wishes"),
    [
        (
            "case,activity,lifecycle,time,^x$\n 2,b,,25/03/2021,1\n1,a,in,3/4/2021,\n1,a,out,3/4/2021,",
            Wishes(),
        ),
        ("case,activity,Date,Time\n1,a,2021-07-01,10:00:00.5", Wishes(timezone="Europe/Amsterdam")),
        ("time;heat;on\n2;1,234;true\n1;2,5;false\n3;;", Wishes(sensors=("heat", "on"))),
        ("case,activity,id,due\n1,a,x,2021-01-01\n1,b,,", Wishes(event_id="id", deadline="due")),
    ],
)
def test_a_published_file_decodes_to_its_own_batch(tmp_path, text, wishes):
    path = tmp_path / "log.csv"
    path.write_text(text)
    log, messages = read_log(path, wishes), encode_log(path, wishes)
    assert Decoder(log.columns).decode(messages.values).batch.equals(log.events)
    assert messages.keys == [case.encode() for case in log.events["case"]]
    assert (messages.times is None) == (log.columns.time is None)


def test_publishing_keeps_the_files_columns_and_drops_nulls(tmp_path):
    path = tmp_path / "log.csv"
    path.write_text("Case ID,Heat,Timestamp,Note\n1,5,2021/01/01 10:00:00,\n")
    assert encode_log(path).values == [b'{"Case ID":"1","Heat":"5","Timestamp":"2021-01-01T10:00:00Z"}']
