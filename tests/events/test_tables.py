import gzip
import io
import random
import zipfile

import polars as pl
import pytest
import xlsxwriter

from monitord.errors import InputError
from monitord.events.files.tables import read_table

CLEAN = 'case,activity,size\nNA,Créer,1\n007,"Pay, late",\n'
ROWS = [
    {"case": "NA", "activity": "Créer", "size": "1"},
    {"case": "007", "activity": "Pay, late", "size": None},
]
JSON = ['{"case":"NA","activity":"Créer","size":1}', '{"case":"007","activity":"Pay, late"}']


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "log.dat"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path).frame

    return read


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        *(CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-32", "latin-1")),
        gzip.compress(CLEAN.encode(), mtime=0),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n,,\n"),
        CLEAN.replace("1\n", "1,\n").replace('",\n', '",,\n'),
        "Orders, March\n\n" + CLEAN,
        "Orders,,\n,,\n" + CLEAN,
        "sep=;\ncase;activity;size\nNA;Créer;1\n007;Pay, late;\n",
        " case \tactivity\tsize\nNA\tCréer\t1\n007\tPay, late",
        "\r\n\r\n".join(JSON),
        f"[{', '.join(JSON)}]".encode("utf-16"),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(read, content):
    assert read(content).to_dicts() == ROWS


@pytest.mark.parametrize("text", ["°", "µ±²", "受付", "✅🙂", "Ã", "½×¾", "Проверка", "é"])
def test_utf8_is_never_taken_for_latin1(read, text):
    assert read(f"a,b\n1,{text}\n")["b"].to_list() == [text]


def test_a_latin1_letter_far_into_a_file_is_read(read):
    assert read(b"a,b\n" + b"1,x\n" * 50_000 + b"1,\xe9\n")["b"][-1] == "é"


def test_repeated_and_empty_names_become_distinct(read):
    assert read(",Variant,Variant\n0,a,b\n").columns == ["1", "Variant", "Variant (2)"]


def test_stray_quotes_do_not_swallow_rows(read):
    assert read('a,b\n1,5" pipe\n2,x\n3,6" pipe\n')["b"].to_list() == ['5" pipe', "x", '6" pipe']


def test_spaced_numbers_get_numbered_columns(read):
    assert read("1 1 -0.5  \n1  2 3e2\n\n").to_dict(as_series=False) == {
        "1": ["1", "1"],
        "2": ["1", "2"],
        "3": ["-0.5", "3e2"],
    }


@pytest.mark.parametrize("value", ["[1,2]", '["x"]', '{"b":1}', "true", "1.5", "[]"])
def test_json_values_keep_their_spelling(read, value):
    assert read(f'{{"a":{value}}}\n{{"a":null}}')["a"].to_list() == [value, None]


def test_parquet_keeps_its_types(tmp_path):
    frame = pl.DataFrame({"case": [1], "hot": [True]})
    frame.write_parquet(tmp_path / "log")
    assert read_table(tmp_path / "log").frame.equals(frame)


def test_xes_takes_direct_attributes_only(read):
    table = read("""<?xml version="1.0"?><log xmlns="http://www.xes-standard.org/">
        <list key="a"><list key="b"><string key="concept:name" value="nested"/></list></list>
        <global scope="event"><string key="concept:name" value="UNKNOWN"/></global>
        <trace><string key="concept:name" value="empty"/></trace>
        <trace><string key="concept:name" value="NA"><string key="note" value="nested"/></string>
          <event><string key="concept:name" value="a &amp; b"><string key="concept:name" value="no"/></string>
            <list key="items"><values><int key="cost" value="9"/></values></list></event>
          <!-- <event/> -->
          <event><int value='3' key='cost'/></event><int key="amount" value="5"/>
        </trace></log>""")
    assert table.to_dict(as_series=False) == {
        "case:concept:name": ["NA", "NA"],
        "case:amount": ["5", "5"],
        "concept:name": ["a & b", None],
        "cost": [None, "3"],
    }


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("", "empty"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "cut off"),
        (b"PK\x03\x04", "workbook"),
        (bytes(range(256)), "not text"),
        ("a,b\n1,2\n1,2,3\n4,5\n", "line 3 has 3 cells"),
        ('a,b\n1,2\n1,"x\n4,5\n', "line 3 is not valid CSV"),
        ("1 2.5\n1 2 3\n", "line 2 has 3 values"),
        ('{"a":1}\n{"a":\n', "line 2 is not a JSON object"),
        pytest.param('{"a":' * 70 + "1" + "}" * 70, "more than 64 levels", id="deep"),
        ("<log><trace><event>", "not well-formed"),
        ("<log/>", "no events"),
        ('<!DOCTYPE log [<!ENTITY a "b">]><log/>', "entities"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(read, content, complaint):
    with pytest.raises(InputError, match=rf"log\.dat.*{complaint}"):
        read(content)


def parquet():
    pl.DataFrame(ROWS).write_parquet(stream := io.BytesIO(), compression="uncompressed")
    return stream.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        "\n".join(JSON).encode(),
        b'<log><trace><event><string key="a" value="b"/></event></trace></log>',
        gzip.compress(CLEAN.encode(), mtime=0),
        parquet(),
    ],
    ids=["csv", "json", "xes", "gzip", "parquet"],
)
def test_a_damaged_file_is_read_or_named(read, content):
    chance, complaints = random.Random(1), []
    for _ in range(150):
        damaged = bytearray(content)
        damaged[chance.randrange(len(damaged))] = chance.randrange(256)
        try:
            read(damaged)
        except InputError as error:
            complaints.append(str(error))
    assert complaints
    assert all("log.dat" in each for each in complaints)


def test_a_cell_too_far_away_for_any_memory_is_an_input_error(read):
    pl.DataFrame(ROWS).write_excel(sound := io.BytesIO())
    with zipfile.ZipFile(sound) as parts, zipfile.ZipFile(damaged := io.BytesIO(), "w") as book:
        for name in parts.namelist():
            book.writestr(name, parts.read(name).replace(b'<c r="B3"', b'<c r="XFD1048576"'))
    with pytest.raises(InputError, match="does not fit in memory"):
        read(damaged.getvalue())


def test_a_missing_file_is_an_input_error(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        read_table(tmp_path / "absent.csv")


def test_uneven_lines_of_whole_numbers_are_a_case_each(read):
    assert read("5 22 \n\n7\n").rows() == [("1", "5"), ("1", "22"), ("3", "7")]


def test_the_list_in_a_json_document_is_its_log(read):
    assert read(f'{{"total": 2, "results": [{", ".join(JSON)}]}}').to_dicts() == ROWS
    cases = '{"cases": [{"id": 1, "events": [{"name": "a"}, {"name": "b"}]}, {"id": 2, "events": [{"name": "c"}]}]}'
    assert read(cases).to_dict(as_series=False) == {"case:id": ["1", "1", "2"], "name": ["a", "b", "c"]}
    assert read('{"case": 1, "items": [{"a": 1}, {"a": 2}]}')["case"].to_list() == ["1"]


def test_a_sheet_of_notes_is_passed_over(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "log.xlsx") as book:
        book.add_worksheet().write_column(0, 0, ["Exported on Monday", "Do not edit"])
        book.add_worksheet()
        pl.DataFrame(ROWS).write_excel(book, book.add_worksheet())
    assert read_table(tmp_path / "log.xlsx").frame.to_dicts() == ROWS
