"""Readings as a name and a value a row, and readings that cannot be read."""

import json

import polars as pl
import pytest

from monitord.errors import InputError
from monitord.events.column_spec import Columns
from monitord.events.files.log import Wishes, log_of
from monitord.events.messages.decoder import Decoder
from monitord.events.messages.publishing import encode_log
from monitord.events.messages.table import table_of

ROWS = [
    (1, "heat", "20.5"),
    (1, "door", "open"),
    (2, "heat", "Bad"),
    (2, "time", "7"),
    (3, "door", "unavailable"),
]
LONG = pl.DataFrame(ROWS, ["time", "sensor", "value"], orient="row")
READINGS = {
    "@door": [None, "open", None, None, None],
    "@heat": [20.5, None, None, None, None],
    "@time": [None, None, None, 7.0, None],
}
FLAGS = Wishes(sensor_name="what", sensor_value="much")
UNUSUAL = LONG.rename({"sensor": "what", "value": "much"})


def readings(batch):
    return batch.select("^@.*$").to_dict(as_series=False)


def messages(*bodies):
    return [json.dumps(each).encode() for each in bodies]


@pytest.mark.parametrize(
    ("table", "wishes"),
    [
        (UNUSUAL, FLAGS),
        (LONG, Wishes()),
        (LONG, Wishes(sensors=("sensor,value",))),
        (LONG, Wishes(sensors=("value",))),
        (LONG, Wishes(sensors=("door,heat,time",))),
    ],
)
def test_each_row_is_an_event_with_one_reading(table, wishes):
    log = log_of(table, wishes)
    assert readings(log.events) == READINGS
    assert log.columns.numeric == ("heat", "time")
    assert any(
        "'heat' cannot be read in 1 of the rows" in note and "'Bad' in row 3" in note for note in log.notes
    )


def test_files_messages_and_topics_agree(tmp_path):
    UNUSUAL.write_csv(tmp_path / "log.csv")
    log, sent = log_of(UNUSUAL, FLAGS), encode_log(tmp_path / "log.csv", FLAGS)
    decoded = Decoder(log.columns).decode(sent.values)
    assert decoded.batch.equals(log.events)
    assert decoded.lacking == {("heat", "unreadable"): 1, ("door", "unreadable"): 1}
    table, wishes, _ = table_of(sent.values, sent.keys, {}, FLAGS)
    assert log_of(table, wishes).events.equals(log.events)


def test_other_sensors_are_passed_over_with_a_word():
    log = log_of(LONG, Wishes(sensors=("Heat",)))
    assert readings(log.events) == {"@heat": [20.5, None]}
    assert "left out 3 rows of sensors that the model does not read: 'door', 'time'" in log.notes[-1]
    decoded = Decoder(log.columns).decode(
        messages(
            {"time": 1, "sensor": "door", "value": "open"},
            {"time": 1, "sensor": "heat", "value": 3},
            {"time": 1, "sensor": "heat", "value": None},
            {"time": 1, "sensor": "heat", "reading": 3},
            {"time": 1, "heat": 3},
        )
    )
    assert readings(decoded.batch) == {"@heat": [3.0, None]}
    assert decoded.lacking == {("sensor", "new"): 1}
    assert [each.detail for each in decoded.rejected] == ["'value' is missing", "'sensor' is missing"]


def test_a_stray_spelling_is_no_sensor():
    log = log_of(pl.DataFrame({"tag": ["heat"] * 10 + ["HEAT", "heat.", "T", "t"], "value": 1}))
    assert log.columns.sensors == ("T", "heat", "t")
    assert any(note.endswith("does not read: 'HEAT', 'heat.'") for note in log.notes)


def test_fields_may_say_where_the_name_is():
    decoder = Decoder(log_of(LONG).columns, fields={"sensor_name": "tag.id", "sensor_value": "v"})
    batch = decoder.decode(messages({"time": 1, "tag": {"id": "heat"}, "v": 2})).batch
    assert readings(batch) == {"@door": [None], "@heat": [2.0], "@time": [None]}


def test_a_model_reads_a_file_of_either_form():
    wide, long = pl.DataFrame({"time": [1], "heat": [20.5]}), LONG.head(1)
    of_wide, of_long = log_of(wide, Wishes(sensors=("heat",))), log_of(long)
    assert log_of(long, known=of_wide.columns).events.equals(of_wide.events)
    assert log_of(wide, known=of_long.columns).events.equals(of_wide.events)
    assert not {"sensor_name", "sensor_value"} & set(
        of_wide.columns.model_dump()
    )  # they would change the hash


def test_names_that_take_turns_are_not_taken_for_a_sensor():
    turns = pl.DataFrame({"what": ["a", "b"] * 50, "much": [100.0 * (n % 2) + n / 10 for n in range(100)]})
    wishes = {"sensors": ("what,much",)}
    with pytest.raises(InputError, match="--sensor-name 'what' --sensor-value 'much'"):
        log_of(turns, Wishes(**wishes))
    assert log_of(turns, Wishes(sensor_name="none", **wishes)).columns.sensors == ("what", "much")
    assert log_of(turns.sort("what"), Wishes(**wishes)).columns.sensors == ("what", "much")


def test_usual_names_yield_to_other_parts():
    assert log_of(LONG, Wishes(case="sensor", sensors=("value",))).columns.sensors == ("value",)
    assert log_of(LONG.with_columns(case=1, activity=pl.lit("Pay"))).columns.sensors == ()


@pytest.mark.parametrize(
    ("table", "wishes", "complaint"),
    [
        (UNUSUAL, Wishes(sensor_name="what"), "Name one with --sensor-value"),
        (UNUSUAL, Wishes(sensor_value="much"), "Name one with --sensor-name"),
        (UNUSUAL, Wishes(sensor_name="what", sensor_value="what"), "another than --sensor-name"),
        (LONG, Wishes(sensors=("cold",)), "'cold', but those in 'sensor' are 'door', 'heat', 'time'"),
        (pl.DataFrame({"tag": range(501), "value": 1}), Wishes(), "names 501 sensors"),
    ],
)
def test_errors_name_the_remedy(table, wishes, complaint):
    with pytest.raises(InputError, match=complaint):
        log_of(table, wishes)


@pytest.mark.parametrize("bad", ["unavailable", "NaN", "Bad", "I/O Timeout", [1], "x" * 2000])
def test_an_unreadable_reading_costs_no_other(bad):
    decoded = Decoder(Columns(sensors=("a", "b"), numeric=("a", "b"))).decode(messages({"a": bad, "b": 1}))
    assert readings(decoded.batch) == {"@a": [None], "@b": [1.0]}
    assert decoded.lacking == {("a", "unreadable"): 1}


@pytest.mark.parametrize(
    ("values", "is_numeric"),
    [
        ([f"{n}.5" for n in range(20)] + ["I/O Timeout"] * 30, True),
        (["0", "1", "unavailable"], True),
        (["1", "2", "off"] * 10, False),
        (["Good", "Bad"], False),
        (["Bad"], False),
    ],
)
def test_words_among_measurements_are_missing_and_among_codes_are_codes(values, is_numeric):
    assert bool(log_of(pl.DataFrame({"x": values}), Wishes(sensors=("x",))).columns.numeric) == is_numeric
