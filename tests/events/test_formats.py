import base64
import json
from datetime import UTC, datetime
from uuid import UUID

import polars as pl
import pytest

from monitord import api
from monitord.errors import InputError
from monitord.events.files import sparse
from monitord.events.files.table import Request
from monitord.events.files.tables import read_table
from monitord.events.notation import FileForm

EVENTS = [
    {"case": "a", "activity": "Ask"},
    {"case": "b", "activity": "Ask"},
    {"case": "a", "activity": "End"},
]


@pytest.fixture
def file(tmp_path):
    def write(content, name="log"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


def trace(name, *activities):
    attribute = '<string key="concept:name" value="{}"/>'.format
    events = "".join(f"<event>{attribute(each)}</event>" for each in activities)
    return f"<trace>{attribute(name) if name else ''}{events}</trace>"


def test_every_trace_is_a_case_of_its_own(file):
    traces = [trace(name, "Ask", "End") for name in ("x", "x", None, "3", None)]
    first = file(f"<log>{''.join(traces)}</log>")
    cases = api.read(first).events["case"]
    assert cases.n_unique() == 5
    assert "3" in cases
    second = file(
        f"<log>{trace('x', 'Ask') * 2}{trace(None, 'Ask')}{trace('3', 'Ask')}{trace('4', 'Ask')}</log>",
        "other",
    )
    cases = api.read([first, second]).events["case"]
    assert cases.n_unique() == 10
    assert "4" in cases


def test_events_outside_traces_and_empty_traces_are_counted(file):
    table = read_table(file(f"<log><event/><event/>{trace('x', 'Ask')}{trace('y')}</log>"))
    assert table.left_out == {"held events outside any trace": 2, "held traces without events": 1}


@pytest.mark.parametrize("encoding", ["iso-8859-5", "windows-1251", "utf-16", "utf-8"])
def test_xml_is_read_in_the_encoding_that_it_declares_or_a_flag_gives(file, encoding):
    log = f"<log>{trace('x', 'Заказ')}</log>"
    declared = file(f'<?xml version="1.0" encoding="{encoding}"?>{log}'.encode(encoding))
    assert read_table(declared).frame["concept:name"][0] == "Заказ"
    flagged = read_table(file(log.encode(encoding)), Request(FileForm(encoding=encoding)))
    assert flagged.frame["concept:name"][0] == "Заказ"


@pytest.mark.parametrize("declared", ["shift_jis", "utf-8", "unheard-of"])
def test_xml_that_its_parser_cannot_decode_names_the_flag(file, declared):
    path = file(
        f'<?xml version="1.0" encoding="{declared}"?><log>{trace("x", "受付")}</log>'.encode("shift_jis")
    )
    with pytest.raises(InputError, match="--encoding"):
        read_table(path)
    assert api.read(path, encoding="shift_jis").events["activity"][0] == "受付"


@pytest.mark.parametrize("between", ["", "\n"])
@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize("page", [lambda rows: rows, lambda rows: {"next": 1, "data": {"rows": rows}}])
def test_pages_are_one_log(file, page, indent, between):
    pages = [json.dumps(page(rows), indent=indent) for rows in (EVENTS[:1], EVENTS[1:], [])]
    assert read_table(file(between.join(pages))).frame.to_dicts() == EVENTS


def test_events_that_hold_lists_are_no_pages(file):
    lines = [json.dumps({"no": 1, "step": step, "parts": [{"task": 1}, {"task": 2}]}) for step in "ab"]
    assert api.read(file("\n".join(lines)), case="no", activity="step").events["activity"].to_list() == [
        *"ab"
    ]


@pytest.mark.parametrize("count", [1, 2])
def test_the_fields_of_a_connect_schema_are_no_log(file, count):
    schema = {"type": "struct", "fields": [{"field": name, "type": "string"} for name in ("no", "type")]}
    lines = [json.dumps({"schema": schema, "payload": {"no": "x", "type": "Ask"}})] * count
    assert (
        api.read(file("\n".join(lines)), case="no", activity="type").events.rows() == [("x", "Ask")] * count
    )


def test_the_list_with_the_events_is_the_log_and_two_are_a_doubt(file):
    users = [{"user": n} for n in range(9)]
    assert read_table(file(json.dumps({"users": users, "log": EVENTS}))).frame.to_dicts() == EVENTS
    path = file(json.dumps({"planned": EVENTS, "done": EVENTS[:1]}))
    with pytest.raises(InputError, match=r"'planned', 'done' could each be the log.*--sheet"):
        read_table(path)
    assert len(api.read(path, sheet="done").events) == 1


def test_tombstones_and_deletes_are_counted(file):
    lines = [None, *EVENTS, {"op": "d", "before": EVENTS[0], "after": None}, None]
    table = read_table(file("\n".join(map(json.dumps, lines))))
    assert table.frame.to_dicts() == EVENTS
    assert table.left_out == {"held deletes or tombstones": 3}


def test_decimals_in_base64_are_no_textual_sensor(file):
    path = file('{"mass": "AQI=", "valve": "Open"}\n{"mass": "Bw==", "valve": "Shut"}')
    with pytest.raises(InputError, match="'mass' seems to hold Kafka Connect's decimals"):
        api.read(path, sensors="mass")
    assert len(api.read(path, sensors="valve").events) == 2


def test_a_format_s_own_numbers_leave_no_doubt_about_the_decimal_mark(file):
    events = "".join(
        f'<event><float key="a" value="{a}"/><string key="b" value="1,5"/></event>' for a in (1.234, 998)
    )
    for content in (
        '{"a": 1.234, "b": "1,5"}\n{"a": 998, "b": "1,5"}',
        f"<log><trace>{events}</trace></log>",
    ):
        assert api.read(file(content), sensors="a,b").events[:, -2:].rows() == [(1.234, 1.5), (998, 1.5)]


def keyed_json(size):
    return "\n".join(json.dumps({"case": n, "activity": "Ask", f"k{n}": n}) for n in range(size))


def keyed_xes(size):
    traces = (
        trace(f"c{n}", "Ask").replace("</event>", f'<int key="k{n}" value="{n}"/></event>')
        for n in range(size)
    )
    return f"<log>{''.join(traces)}</log>"


@pytest.mark.parametrize("keyed", [keyed_json, keyed_xes])
def test_keys_that_are_data_become_columns_only_if_named(file, keyed):
    path = file(keyed(3000))
    assert read_table(path).frame.shape == (3000, 2)
    frame = read_table(path, Request(names=lambda name: name == "k7")).frame
    assert frame["k7"].to_list() == [None] * 7 + ["7"] + [None] * 2992
    assert read_table(path, Request(needs=lambda name: name == "k7")).frame.columns == ["k7"]


def test_a_field_keeps_its_rows_where_it_turns_from_rare_to_common(monkeypatch):
    monkeypatch.setattr(sparse, "_RECORDS_AT_ONCE", 100)
    values = [str(n) if n in (5, 399) or 200 <= n < 300 else None for n in range(400)]
    table = sparse.table_of(({"n": each} if each else {} for each in values), Request())
    assert table.frame["n"].to_list() == values


def test_parquet_with_bytes_and_structs_reads_like_text(tmp_path):
    key = UUID(int=2**128 - 5)
    pl.DataFrame({"order": [{"key": {"id": key.bytes}}], "activity": ["Prüfen".encode()]}).write_parquet(
        tmp_path / "log"
    )
    assert api.read(tmp_path / "log", case="order.key.id").events.rows() == [(str(key), "Prüfen")]


def test_parquet_may_have_any_offset_as_its_zone(file):
    times = pl.Series([3600_000]).cast(pl.Datetime("ms", "Israel"))
    pl.DataFrame({"activity": ["Ask"], "time": times}).write_parquet(path := file(""))
    # polars cannot write such a zone, so it takes the place of a name of the same length.
    schema = pl.read_parquet_metadata(path)["ARROW:schema"].encode()
    changed = base64.b64encode(base64.b64decode(schema).replace(b"Israel", b"+05:45"))
    assert changed != schema
    file(path.read_bytes().replace(schema, changed))
    assert api.read(path).events["time"][0] == datetime(1970, 1, 1, 1, tzinfo=UTC)
