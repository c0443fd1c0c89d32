import csv
import gzip
import io
import random
import tracemalloc
import zipfile

import pytest

from monitord.errors import InputError
from monitord.events.files import archives, parts
from monitord.events.files.table import Request
from monitord.events.files.tables import read_table
from monitord.events.notation import FileForm

HEADER = "when,level,flow\n"
DATA = "2025-06-01 08:00,1.5,7\n2025-06-01 08:01,2.5,8\n2025-06-01 08:02,3.5,9\n"
ROWS = [tuple(line.split(",")) for line in DATA.splitlines()]
STEPS = "case,activity\n"


@pytest.fixture
def read(tmp_path):
    def read(content, remembered=None, needs=lambda _: True, **given):
        path = tmp_path / "log"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, Request(FileForm(**given), remembered or FileForm(), needs))

    return read


def zipped(files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()


@pytest.mark.parametrize(
    ("content", "left_out"),
    [
        (HEADER + "UTC,m,l/s\n" + DATA, {"held units or the like": 1}),
        (HEADER + ",[m],\n,Avg,Avg\n" + DATA, {"held units or the like": 2}),
        ("Station,North,12\n" + HEADER + DATA, {"stood above the header": 1}),
        ("Peak,3.5,9\nLow,1.5,7\n\n" + HEADER + DATA, {"stood above the header": 2}),
        ("Site,North\nPump,Two\nBy,QA\nUnit,m\n" + HEADER + DATA, {"stood above the header": 4}),
        ("Site,North,Hall\nBy,Bo,QA\n\n" + HEADER + DATA, {"stood above the header": 2}),
        (HEADER + "----,-----,----\n,%,\n" + DATA, {"held units or the like": 2}),
        (HEADER + DATA + HEADER.upper(), {"repeated the header": 1}),
        ("Details,Readings,\n" + HEADER + DATA, {"stood above the header": 1}),
        ("#types,double,long\n" + HEADER + DATA, {"stood above the header": 1}),
        (HEADER + DATA + "Total,7.5,24\n\n(3 rows)\n", {"held totals or remarks below the table": 2}),
        (HEADER + DATA.replace("7\n", "7\n# pump restarted\n"), {"held comments": 1}),
        (HEADER + DATA.replace("7\n", "7\n\ufeff" + HEADER), {"repeated the header": 1}),
        (
            HEADER + ",m,l/s\n" + DATA.replace("7\n", "7\n" + HEADER + ",m,l/s\n"),
            {"held units or the like": 1, "repeated the header": 2},
        ),
        (HEADER + DATA + "\0" * 500, {}),
    ],
)
def test_rows_that_are_no_data_are_counted(read, content, left_out):
    table = read(content)
    assert (table.frame.columns, table.frame.rows()) == (["when", "level", "flow"], ROWS)
    assert table.left_out == left_out


@pytest.mark.parametrize(
    "content",
    [
        "id,step,cost\nA,Open,unknown\nB,Pay,3\nB,Ship,4\n",
        "id,step\n#1,Open\n#2,Open\n#a,Pay\n",
        "id,step,who\nA,Open,Ann\nMax,Count,Bo\n",
        "id,step\nOrder A,Open\nOrder A,Pay\n",
        "sensor,value\n" + "Min,1\nMax,2\n" * 10 + "Flow,3\nMax,2\n",
        "id,kind,what\nA,Case,Task\nB,Mail,Note\n",
        "time,1,5\n0,1.5,2.5\n1,1.6,2.6\n",
        "0,1,2\n0.5,1.5,2.5\n0.6,1.6,2.6\n",
        'id,note,who\nA,"High St 1, Flat 2\nLeeds, UK",Bo\nB,"C:\\dir\\",Al\n',
    ],
)
def test_data_that_only_resembles_such_rows_is_kept(read, content):
    header, *rows = csv.reader(io.StringIO(content))
    table = read(content)
    assert (table.frame.columns, table.frame.rows()) == (header, list(map(tuple, rows)))


def test_a_summary_above_a_table_of_words_is_no_header(read):
    assert read("Cases,1\nEvents,2\n\n" + STEPS + "A,Open\nA,Pay\n").frame.rows() == [
        ("A", "Open"),
        ("A", "Pay"),
    ]


def test_a_second_header_in_another_order_is_refused(read):
    with pytest.raises(InputError, match="second header"):
        read(STEPS + "A,Open\nactivity,case\nPay,B\n")


@pytest.mark.parametrize(
    "content",
    [DATA, "1,2,0.5\n1,3,0.6\n2,3,0.1\n", "A,Task,2025-06-01\nB,Pay,2025-06-02\nB,Ship,2025-06-03\n"],
)
def test_a_file_without_a_header_keeps_its_first_row(read, content):
    table = read(content)
    assert (table.frame.columns, len(table.frame), table.form.header_row) == (["1", "2", "3"], 3, 0)


def test_a_doubt_about_the_header_is_settled_by_the_flag_or_the_model(read):
    content = "400,450,500\n0.1,0.2,0.3\n0.2,0.3,0.4\n"
    with pytest.raises(InputError, match="--header-row"):
        read(content)
    assert read(content, header_row=1).frame.columns == ["400", "450", "500"]
    assert len(read(content, header_row=0).frame) == 3
    assert len(read(content, FileForm(header_row=0)).frame) == 3
    assert read(HEADER + DATA, FileForm(header_row=0)).frame.rows() == ROWS


def test_the_header_may_be_named_far_down(read):
    content = "a;b\n\n" * 300 + HEADER + DATA
    assert read(content, header_row=601).frame.rows() == ROWS
    for row in (2, 900):
        with pytest.raises(InputError, match="--header-row names"):
            read(content, header_row=row)


@pytest.mark.parametrize("style", ["doubled", "backslash", "bare tabs"])
def test_no_way_to_write_quotes_loses_a_row(read, style, monkeypatch):
    monkeypatch.setattr(parts, "ROWS", 3)
    monkeypatch.setattr(parts, "BYTES", 20)
    chance, separator = random.Random(2), "\t" if style == "bare tabs" else ","
    notes = ["ok", '19" rack', 'rack 19"', '"Soon', '"Soon" he said', "one, two"]
    write = {
        "doubled": lambda note: '"{}"'.format(note.replace('"', '""')),
        "backslash": lambda note: '"{}"'.format(note.replace('"', '\\"')),
        "bare tabs": str,
    }[style]
    for _ in range(150):
        rows = [(f"c{row}", chance.choice(notes), "Open") for row in range(chance.randint(1, 7))]
        lines = [("case", "note", "activity"), *((case, write(note), step) for case, note, step in rows)]
        assert read("".join(separator.join(line) + "\n" for line in lines)).frame.rows() == rows


def test_stray_quotes_that_take_in_rows_are_refused_though_their_column_is_not_needed(read):
    with pytest.raises(InputError, match="quote in line 3 takes in the rows"):
        read('case,step,note\nA,a,\nA,b,"call\nB,a,\nB,b,rack 19"\n', needs="case".__eq__)


@pytest.mark.parametrize(
    "content", ['a, b, c\nA, x, "call\nA, y, z\nB, x, 9"\n', 'a,b,c\nA,x,"call\nA,y\nB,x,9"\n']
)
def test_spaced_or_short_rows_are_not_taken_in_either(read, content):
    with pytest.raises(InputError, match="quote in line 2"):
        read(content)


def test_only_needed_columns_are_kept(read):
    assert read("a,b\nx,1\n,2\n,\n", needs="a".__eq__).frame.rows() == [("x",), (None,)]
    with pytest.raises(InputError, match="line 3 has 3 cells"):
        read("a,b\nx,1\ny,2,5\nz,3\n", needs="a".__eq__)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "windows-1252"])
def test_unicode_and_western_text_need_no_flag(read, encoding):
    for word in [
        "Größe",
        "Pièce créée",
        "Señal",
        "Aprovação",
        "Così",
        "Søknad",
        "°C",
        "m³/h",
        "µm",
        "£5",
        "5 €",
        "é",
    ]:
        assert read(f"{STEPS}A,{word}".encode(encoding)).frame["activity"].to_list() == [word]


@pytest.mark.parametrize(
    ("word", "encoding"),
    [
        ("Opłata", "windows-1250"),
        ("Změna", "windows-1250"),
        ("Račun", "windows-1250"),
        ("Оплата", "windows-1251"),
        ("Sipariş", "windows-1254"),
        ("注文確認", "shift-jis"),
        ("付款完成", "gbk"),
        ("Pay", "utf-16-le"),
    ],
)
def test_another_encoding_has_to_be_named_once(read, word, encoding):
    content = f"{STEPS}A,{word}\n".encode(encoding)
    with pytest.raises(InputError, match="--encoding"):
        read(content)
    assert read(content, encoding=encoding).frame["activity"].to_list() == [word]
    if not encoding.startswith("utf"):
        for again in (content, f"{STEPS}A,{word}\n"):
            assert read(again, FileForm(encoding=encoding)).frame["activity"].to_list() == [word]


def test_mixed_and_unknown_encodings_are_refused(read):
    with pytest.raises(InputError, match="line 3 is not UTF-8"):
        read(f"{STEPS}A,Créer\n".encode() + "B,Créer\n".encode("latin-1"))
    with pytest.raises(InputError, match="'klingon', which is unknown"):
        read(STEPS, encoding="klingon")


def test_a_zip_archive_is_read_if_it_holds_one_log(read):
    one = {
        "README.txt": "Hello",
        "__MACOSX/._log": "x",
        "data/log.csv.gz": gzip.compress((HEADER + DATA).encode()),
    }
    assert read(zipped(one)).frame.rows() == ROWS
    parts = {f"part-{number}.csv": f"{STEPS}A,Step {number}\n" for number in (10, 9)}
    assert read(zipped(parts)).frame["activity"].to_list() == ["Step 9", "Step 10"]


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (zipped({"train.csv": HEADER + DATA, "test.csv": HEADER + DATA}), "'train.csv', 'test.csv'"),
        (zipped({"1.csv": HEADER + DATA, "2.csv": STEPS + "A,Open\n"}), "not plainly parts"),
        (zipped({"inner.zip": zipped({"log.csv": DATA})}), "another archive"),
        (gzip.compress(gzip.compress(DATA.encode())), "another archive"),
        (zipped({"log.csv": DATA}, zipfile.ZIP_BZIP2), "unzip it first"),
    ],
    ids=["names", "columns", "zip in zip", "gzip in gzip", "bzip2"],
)
def test_other_archives_are_refused(read, content, complaint):
    with pytest.raises(InputError, match=complaint):
        read(content)


@pytest.mark.parametrize(
    "pack",
    [bytes, lambda bomb: zipped({"log.gz": bomb}), lambda bomb: zipped({"log": gzip.decompress(bomb)})],
    ids=["gzip", "gzip in zip", "zip"],
)
def test_an_archive_past_the_limit_is_refused_without_being_held(read, pack, monkeypatch):
    monkeypatch.setattr(archives, "ALWAYS_ALLOWED", 32 << 20)
    monkeypatch.setattr(archives, "_KEPT_UNMEASURED", 1 << 20)
    bomb = pack(gzip.compress(b"a" * (1 << 20)) * 40)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="more than 32 MiB"):
            read(bomb)
        assert tracemalloc.get_traced_memory()[1] < 8 << 20
    finally:
        tracemalloc.stop()


def test_an_archive_that_is_measured_first_reads_whole(read, monkeypatch):
    monkeypatch.setattr(archives, "_KEPT_UNMEASURED", 30)
    monkeypatch.setattr(archives, "_BLOCK", 7)
    assert read(gzip.compress((HEADER + DATA).encode())).frame.rows() == ROWS
