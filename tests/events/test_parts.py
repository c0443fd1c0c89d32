"""A log that is read in parts gives what it gives whole: events, notes and refusals."""

import csv
import gzip
import io
from contextlib import contextmanager
from datetime import datetime, timedelta

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monitord.errors import InputError
from monitord.events.files import parts
from monitord.events.files.log import Reading, Wishes, read_files
from monitord.events.files.order import ROW
from monitord.model import Columns
from tests.models import COLUMNS

NUMBERS = {"attributes": ("amount",), "numeric": ("amount",)}
MODELS = [
    COLUMNS.replace(**NUMBERS),
    COLUMNS.replace(**NUMBERS, start="start"),
    COLUMNS.replace(time=None, ignored=("pack",)),
    COLUMNS.replace(timezone="Europe/Amsterdam"),
    Columns(case="case", time="time", sensors=("amount",), numeric=("amount",)),
    Columns(
        case="case",
        time="time",
        sensors=("pick", "x"),
        numeric=("pick",),
        sensor_name="activity",
        sensor_value="amount",
    ),
]
FORMATS = [
    "%Y-%m-%dT%H:%M:%SZ",
    "%Y-%m-%d %H:%M",
    "%d/%m/%Y %H:%M",
    "%m/%d/%y %H:%M",
    "%Y%m%d",
    "%s",
    "%j,%H",
    "4%j0",
]
STARTS = [datetime(2021, 3, 11), datetime(2021, 10, 31, 1)]
ODD = {
    "case": ["", " ", "4.5E+11", "é", "A\nB"],
    "activity": ["", "rare", 'say "hi"', "one,\ntwo\n", "# note this"],
    "time": ["", "NULL", "soon", "03/25/2021 10:00", "25/03/2021 10:00", "2020-01-01T00:00:00Z"],
    "amount": ["", "1,5", "2.5", "1.234,5", "500", "-9999", "broken"],
    "note": ["\n\n", '"', "a\\", "ü"],
}
ODD_LINES = [
    "\n",
    "case,activity,time,start,amount,note\n",
    "Total,,,,5,\n",
    'A,5" pipe\n',
    "a,b,c,d,e,f,g\n",
]


@st.composite
def tables(draw):
    format, time = draw(st.sampled_from(FORMATS)), draw(st.sampled_from(STARTS))
    amounts = draw(st.sampled_from([["1.234", "2.345"], ["1,234", "7"], ["3", "4"]]))
    minutes = st.sampled_from(draw(st.sampled_from([[0, 20], [0, 0, 900], [0, -900], [-60, 0, 900]])))
    rows = []
    for _ in range(draw(st.integers(1, 25))):
        start, time = time, time + timedelta(minutes=draw(minutes))
        row = {"case": draw(st.sampled_from("ABC")), "activity": draw(st.sampled_from(["pick", "pack"]))}
        row |= {"time": time.strftime(format), "start": start.strftime(format)}
        rows.append(row | {"amount": draw(st.sampled_from(amounts)), "note": ""})
    for name in draw(st.lists(st.sampled_from(list(ODD)), max_size=4)):
        draw(st.sampled_from(rows))[name] = draw(st.sampled_from(ODD[name]))
    if draw(st.booleans()):
        rows = [row | {"_SORTING": str(draw(st.integers(0, 3)))} for row in rows]
    return rows


@st.composite
def files(draw):
    rows, kind = (
        draw(tables()),
        draw(st.sampled_from(["utf-8", "utf-8-sig", "cp1252", "utf-16", "gz", "parquet"])),
    )
    if kind == "parquet":
        pl.DataFrame(rows).write_parquet(file := io.BytesIO(), row_group_size=5)
        return file.getvalue()
    lines = []
    for cells in [rows[0].keys(), *(row.values() for row in rows)]:
        csv.writer(line := io.StringIO()).writerow(cells)
        lines.append(line.getvalue())
    for line in draw(st.lists(st.sampled_from(ODD_LINES), max_size=1)):
        lines.insert(draw(st.integers(0, len(lines))), line)
    return gzip.compress("".join(lines).encode()) if kind == "gz" else "".join(lines).encode(kind)


@contextmanager
def tiny_parts(size=60):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(parts, "BYTES", size)
        patch.setattr(parts, "ROWS", size // 50 + 1)
        patch.setattr(parts, "MOST_HELD_CELLS", 20)
        yield


def outcome(path, known, wishes, in_parts):
    try:
        reading = Reading(read_files([path], wishes, known, (), in_parts), wishes, known)
    except InputError as error:
        return str(error)
    return repr(reading.events.whole().drop(ROW).rows()), reading.notes, reading.columns, reading.log.account


WISHES = [Wishes(), Wishes(allow_loss=True), Wishes(order="reversed"), Wishes(missing=("broken", "500"))]


@settings(max_examples=100)
@given(files(), st.sampled_from(MODELS), st.sampled_from(WISHES), st.integers(10, 200))
def test_parts_give_what_the_whole_does(tmp_path_factory, content, known, wishes, size):
    (path := tmp_path_factory.getbasetemp() / "parts.log").write_bytes(content)
    whole = outcome(path, known, wishes, in_parts=False)
    with tiny_parts(size):
        assert outcome(path, known, wishes, in_parts=True) == whole


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_the_last_part_settles_the_doubts_of_the_first(tmp_path, pack):
    rows = ["case,activity,time,amount", *["A,pick,03/04/2021,1.234"] * 20, 'A,"a\nb",25/04/2021,"1.000,5"']
    (path := tmp_path / "log").write_bytes(pack("\n".join(rows).encode()))
    with tiny_parts():
        events = Reading(read_files([path], Wishes(), MODELS[0], (), True), Wishes(), MODELS[0]).events
    first, *others = events
    assert len(others) > 5
    assert (first["time"][0].month, first["@amount"][0]) == (4, 1234)


def test_a_full_disk_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "absent"))
    with tiny_parts(), pytest.raises(InputError, match="set TMPDIR"):
        parts.Parts([pl.DataFrame({"n": range(50)})], spills=True)
