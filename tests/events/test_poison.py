"""Whatever a message holds, it is decoded or rejected, and its neighbours are unharmed."""

import json
import tracemalloc

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monitord.events.columns.choice import Wishes
from monitord.events.messages import decoder, table
from monitord.events.messages.decoder import Decoder
from monitord.events.messages.envelopes import Record, opened
from monitord.events.messages.table import table_of
from monitord.events.values.flattening import MAX_DEPTH
from monitord.model import Columns

COLUMNS = Columns(
    case="case",
    activity=("activity", "phase"),
    time="time",
    attributes=("cost", "desk"),
    numeric=("cost",),
    event_id="id",
    deadline="due",
)
EVENT = {"case": "7", "activity": "pay", "time": "2021-01-01T00:00:00Z"}
READ = ["case", "activity", "phase", "time", "cost", "desk", "id", "due"]


def message(**changes):
    return json.dumps(EVENT | changes).encode()


def cloud_events(depth, data=EVENT):
    for _ in range(depth):
        data = {"specversion": "1.0", "data": data}
    return json.dumps(data).encode()


GOOD = message()


def verdict(value):
    """Its row or its rejection, which must be the same at each place in a batch."""
    decode = Decoder(COLUMNS).decode
    alone, good = decode([value]), decode([GOOD]).batch
    for values in [value, GOOD], [GOOD, value]:
        batch, _, rejected, _ = decode(values)
        assert batch.equals(pl.concat([good if each is GOOD else alone.batch for each in values]))
        assert [each[1:] for each in rejected] == [each[1:] for each in alone.rejected]
    return alone.rejected[0] if alone.rejected else alone.batch.row(0, named=True)


@pytest.mark.parametrize("number", [2**63, 2**64, 2**127, 2**128, -(2**128), 10**400], ids=int.bit_length)
def test_a_huge_integer_is_text_a_float_or_no_time(number):
    for field, column in {"case": "case", "activity": "activity", "id": "event_id", "desk": "@desk"}.items():
        assert verdict(message(**{field: number}))[column] == str(number)
    assert verdict(message(cost=number))["@cost"] == (float(number) if number < 10**308 else None)
    if abs(number) > 2**70:
        assert verdict(message(time=number)).reason == verdict(message(due=number)).reason == "bad_time"


def test_nested_cloudevents_are_read_down_to_the_limit():
    assert verdict(cloud_events(40)) == verdict(cloud_events(MAX_DEPTH - 1)) == verdict(GOOD)
    assert verdict(cloud_events(MAX_DEPTH))[1:] == ("too_large", "it is nested more than 64 levels deep")


def test_a_long_key_over_many_fields_is_refused_before_it_is_multiplied():
    value = json.dumps({"k" * 400_000: dict.fromkeys(map(str, range(40_000)), 0)}).encode()
    assert verdict(value).reason == "too_large"
    tracemalloc.start()
    Decoder(COLUMNS).decode([value, opened(Record(b"7", value), ["record:key"], {})])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6


def test_a_large_unread_object_does_no_harm():
    unread = {f"section number {part}": {f"field{n}": n for n in range(100)} for part in range(500)}
    value = cloud_events(1, EVENT | {"details": unread})
    assert len(value) > 700_000
    assert verdict(value) == verdict(opened(Record(b"7", value), ["record:key"], {})) == verdict(GOOD)
    found = table_of([value, *[GOOD] * 50], [None] * 51, {}, Wishes()).table
    assert found["activity"].to_list() == ["pay"] * 51
    assert found.width < 300


def test_large_keys_are_not_remembered():
    reader = Decoder(COLUMNS)
    reader.decode([cloud_events(1)])
    tracemalloc.start()
    for number in range(20):
        assert not reader.decode([cloud_events(1, EVENT | {f"{number}" + "k" * 400_000: 0})]).rejected
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 400_000


def test_a_name_is_limited_as_json_spells_it():
    assert verdict(message(case="\1" * 341))["case"] == "\1" * 341
    assert verdict(message(case='"' * 1024))["case"] == '"' * 1024
    for field in "case", "activity", "id":
        assert verdict(message(**{field: "\1" * 342})).reason == "too_large"
    assert verdict(message(activity="\1" * 200, phase="\1" * 200)).reason == "too_large"


def failing_on(text, function, error):
    def fail(values):
        if text in str(values := list(values)):
            raise error("no reason")
        return function(values)

    return fail


@pytest.mark.parametrize("error", [OverflowError, pl.exceptions.PanicException])
def test_an_unexpected_failure_costs_only_its_own_message(monkeypatch, error):
    values = [message(case="odd" if number in (0, 41, 42) else number) for number in range(100)]
    values[70], sound = b"{", [number for number in range(100) if number not in (0, 41, 42, 70)]
    monkeypatch.setattr(decoder, "text_column", failing_on("odd", decoder.text_column, error))
    batch, accepted, rejected, _ = Decoder(COLUMNS).decode(values, [b"key"] * 100)
    assert accepted.tolist() == batch["case"].cast(int).to_list() == sound
    assert [each.position for each in rejected] == [0, 41, 42, 70]
    assert rejected[1][1:] == ("undecodable", f"reading it failed with {error.__name__}: no reason")

    monkeypatch.setattr(table, "text_table", failing_on("odd", table.text_table, error))
    found, _, notes = table_of(values, [None] * 100, {}, Wishes())
    assert found["case"].cast(int).to_list() == sound
    assert notes[0].startswith("left out 3 as undecodable")


def test_a_failure_that_no_message_causes_is_raised(monkeypatch):
    monkeypatch.setattr(decoder, "text_column", failing_on("", decoder.text_column, OSError))
    with pytest.raises(OSError, match="no reason"):
        Decoder(COLUMNS).decode([GOOD, GOOD])


WORDS = [*READ, "specversion", "data", "schema", "payload", "type", "fields", "field", "name", "op", "after"]
scalars = (
    st.none()
    | st.booleans()
    | st.integers(-(2**200), 2**200)
    | st.floats()
    | st.text(max_size=4)
    | st.sampled_from([*WORDS, "1,5", "25.03.2021 14:05", "2021-01-01", "io.debezium.time.Date"])
)
trees = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(WORDS), inner, max_size=3),
    max_leaves=6,
)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.dictionaries(st.sampled_from(WORDS), trees, max_size=3), st.booleans())
def test_any_object_gets_a_verdict_of_its_own_without_the_last_resort(fields, whole):
    assert "failed with" not in str(
        verdict(message(**fields) if whole else json.dumps(fields or EVENT).encode())
    )
