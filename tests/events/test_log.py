from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

from monitord.errors import InputError
from monitord.events.batch import STREAM, TIME
from monitord.events.files.log import Wishes, log_of, read_log
from monitord.model import Columns

XES = Columns(
    case="case:concept:name", activity=("concept:name", "lifecycle:transition"), time="time:timestamp"
)


@pytest.fixture
def read(tmp_path):
    def read(*lines, known=None, **wishes):
        (tmp_path / "log.csv").write_text("\n".join(lines), encoding="utf-8")
        return read_log(tmp_path / "log.csv", Wishes(**wishes), known)

    return read


def test_a_change_of_offset_is_not_a_gap(read):
    log = read("case,activity,time", "1,a,2021-03-28T01:30+01:00", "1,b,2021-03-28T03:30+02:00")
    assert log.events["time"].diff()[1] == timedelta(hours=1)
    assert log.notes == []


def test_case_ids_stay_text(read):
    log = read("case,activity", "NA,a", "null,a", "007,a", "7,a")
    assert log.events["case"].to_list() == ["NA", "null", "007", "7"]


def test_rows_are_ordered_by_time_and_ties_by_file(read):
    log = read("case,activity,time", *(f"1,{row},{2 - row % 2}" for row in range(100)))
    assert log.events["activity"].cast(int).to_list() == [*range(1, 100, 2), *range(0, 100, 2)]


def test_mixed_precision_is_read_and_the_zone_is_noted(read):
    log = read(
        "case,activity,time", "1,a,2021-01-01T10:00", "1,b,2021-01-01T10:00:01", "1,c,2021-01-01T10:00:01.5"
    )
    assert log.events["time"].diff().dt.total_milliseconds().to_list() == [None, 1000, 500]
    assert "read as UTC" in log.notes[0]


@pytest.mark.parametrize(
    "header",
    ["Case ID,Activity,Complete Timestamp", "_CASE_KEY,ACTIVITY_EN,EVENTTIME", "CaseId, activity ,TIME"],
)
def test_usual_names_need_no_wish(read, header):
    assert read(header, "1,a,0").events.row(0) == ("1", datetime(1970, 1, 1, tzinfo=UTC), "a")


def test_an_exact_name_wins_over_joining(read):
    lines = "case,A,B,Date,Time,Date+Time", "1,x,y,2021-01-01,10:00,2022-01-01 10:00"
    log = read(*lines, activity=("A+B",), time="Date+Time")
    assert (log.events["activity"][0], log.events["time"][0].year) == ("x+y", 2022)
    joined = read("case,activity,Date,Time", "1,a,2021-01-01,10:00")
    assert (joined.columns.time, joined.events["time"][0].hour) == ("Date+Time", 10)


def test_lifecycle_joins_the_activity_if_it_varies_or_the_model_had_it(read):
    header = "case,concept:name,lifecycle:transition,time"
    assert read(header, "1,a,start,1", "1,a,,2", "1,a,end,3").events["activity"].to_list() == [
        "a+start",
        "a",
        "a+end",
    ]
    assert read(header, "1,a,complete,1", "1,a,COMPLETE,2").columns.activity == ("concept:name",)
    assert read(header, "1,a,complete,1", known=XES).events["activity"][0] == "a+complete"
    assert read("case,activity,time", "1,a+complete,1", known=XES).events["activity"][0] == "a+complete"


def test_a_label_is_read_only_if_wished_or_remembered(read):
    lines = "case,activity,label", "1,a,Unlabelled", "1,b,"
    assert "label" not in read(*lines).events
    log = read(*lines, label="label")
    assert log.events["label"].to_list() == ["Unlabelled", None]
    assert read(*lines, known=log.columns).events.equals(log.events)
    assert read("case,activity", "1,a", known=log.columns).columns.label is None


def test_sensors_are_numbers_where_every_value_is_one(read):
    log = read(
        "heat;on;mode", "1,234;true;x", "2,5;FALSE;1", "inf;;", "1 000,5;n/a;", sensors=("heat,on", "mode")
    )
    assert log.columns.numeric == ("heat", "on")
    assert log.events.to_dict(as_series=False) == {
        "case": [STREAM] * 4,
        "@heat": [1.234, 2.5, None, 1000.5],
        "@on": [1, 0, None, None],
        "@mode": ["x", "1", None, None],
    }
    assert read("MODE,On,Heat", "1,1,2", known=log.columns).events.row(0) == (STREAM, 2, 1, "1")


def test_a_column_settles_what_one_time_cannot(read):
    assert read("case,activity,time", "1,a,03/04/2021", "1,b,25/04/2021").events["time"][0].month == 4
    assert read("case,activity,time", "1,a,03/04/2021", "1,b,04/25/2021").events["time"][0].month == 3
    assert read("case,activity,time", "1,a,20210304").events["time"][0].year == 2021


@pytest.mark.parametrize("text", ["\N{MINUS SIGN}12,5", "(12,5)", "12.5-", "-\uff11\uff12.5"])
def test_other_spellings_of_a_negative_number_are_read(read, text):
    assert read("heat;x", f"{text};1", sensors=("heat",)).events["@heat"][0] == -12.5


def test_numbers_with_units_are_not_taken_for_text_silently(read):
    assert "'12 kg' in row 1 is not a number" in read("m,x", "12 kg,1", "13 kg,1", sensors=("m",)).notes[0]


@pytest.mark.parametrize("cells", [("45123.5", "45124"), ("45123,5", "45124"), ("2023-07-16 12:00", "45124")])
def test_day_numbers_need_their_unit(read, cells):
    lines = "case;activity;time", *(f"1;a;{cell}" for cell in cells)
    with pytest.raises(InputError, match="--time-unit spreadsheet"):
        read(*lines)
    assert read(*lines, time_unit="spreadsheet", timezone="Europe/Paris").events["time"].to_list() == [
        datetime(2023, 7, 16, 10, tzinfo=UTC),
        datetime(2023, 7, 16, 22, tzinfo=UTC),
    ]
    assert read(*lines, time_unit="seconds").events["time"][0].year == 1970


@pytest.mark.parametrize("cells", [("1", "2"), ("0.5", "45123.5"), ("0,5", "1,5"), ("45123", "45124")])
def test_other_numbers_are_seconds_with_a_note(read, cells):
    log = read("case;activity;time", *(f"1;a;{cell}" for cell in cells))
    assert log.events["time"].to_physical().to_list() == [
        float(cell.replace(",", ".")) * 1e6 for cell in cells
    ]
    assert "--time-unit" in log.notes[0]


def test_times_that_are_empty_or_unwanted_cost_no_rows(read):
    assert "file order" in read("case,activity,time", "1,a,", "1,b,").notes[0]
    lines = "case,activity,time", "1,a,2", "1,b,", "1,c,1"
    log = read(*lines, time="none")
    assert log.events.rows() == [("1", "a"), ("1", "b"), ("1", "c")]
    assert read(*lines, known=log.columns).events.equals(log.events)


def test_rows_left_out_and_times_passed_over_are_noted(read):
    log = read("case,activity,when", "1,a,2021-01-01", ",b,2021-01-01", "2, ,2021-01-01")
    assert len(log.events) == 1
    for expected in (
        "'when' looks like times",
        "nothing in 'case', starting at row 2",
        "nothing in 'activity'",
    ):
        assert expected in " ".join(log.notes)


@pytest.mark.parametrize(
    ("lines", "options", "complaint"),
    [
        (["id,activity", "1,a"], {}, "--case; the columns are 'id', 'activity'"),
        (["case,what", "1,a"], {}, "--activity"),
        (["case,activity", "1,a"], {"time": "when"}, "no column 'when'"),
        (["case,activity", "1,a"], {"known": XES}, "no time column"),
        (["case,activity"], {}, "no events"),
        (["case,activity,time", "1,a,1", "1,b,soon"], {}, "row 2, column 'time': 'soon' is not a time"),
        (["case,activity,time", "1,a,03/04/2021"], {}, "--day-first"),
        (["case,activity", "1," + "a" * 1025], {}, "longer than 1,024 bytes"),
        (["x,y", "1,1"], {"known": Columns(sensors=("z",))}, "sensor 'z'"),
    ],
)
def test_errors_name_the_file_and_the_remedy(read, lines, options, complaint):
    with pytest.raises(InputError, match=rf"log\.csv: .*{complaint}"):
        read(*lines, **options)


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_typed_frames_are_read(zone):
    times = pl.Series([datetime(2021, 1, 1, 9), None], dtype=pl.Datetime("ns")).dt.replace_time_zone(zone)
    frame = pl.DataFrame({"case": [7, 8], "time": times, "on": [True, False], "heat": [float("nan"), 1.5]})
    events = log_of(frame, Wishes(sensors=("on", "heat"), timezone="Asia/Tokyo")).events
    assert events.rows() == [("7", datetime(2021, 1, 1, tzinfo=UTC), 1.0, None)]
    assert events.schema["time"] == TIME


BPI_2013 = Wishes(
    case="Problem Number", activity=("Problem Status+Problem Sub Status",), time="Problem Change Date+Time"
)


@pytest.mark.parametrize(
    ("name", "wishes", "counts"),
    [
        ("bpi2012/BPI_Challenge_2012.xes.gz", Wishes(), {"case": 13_087, "rows": 262_200, "activity": 36}),
        ("helpdesk/helpdesk.xes.gz", Wishes(), {"case": 4580, "rows": 21_348, "activity": 14}),
        ("helpdesk/helpdesk.csv.gz", Wishes(), {"case": 4580, "rows": 21_348, "activity": 14}),
        ("sepsis/sepsis.xes.gz", Wishes(), {"case": 1050, "rows": 15_214, "activity": 16}),
        ("sepsis/sepsis.csv.gz", Wishes(), {"case": 1050, "rows": 15_214, "activity": 16}),
        ("bpi2020/DomesticDeclarations.xes.gz", Wishes(), {"case": 10_357, "rows": 55_628, "activity": 14}),
        ("bpi2013/closed_problems.csv", BPI_2013, {"case": 1487, "rows": 6660}),
        ("production/Production.csv", Wishes(), {"case": 225, "rows": 4503, "activity": 24}),
        pytest.param(
            "road_fines/road_fines.xes.gz",
            Wishes(),
            {"case": 150_370, "rows": 561_470, "activity": 11},
            marks=pytest.mark.takes(5),
        ),
        ("production/Production.csv", Wishes(start="start_timestamp"), {"rows": 9006, "activity": 48}),
        ("hdfs/hdfs_train", Wishes(), {"case": 4855}),
        ("hdfs/hdfs_test_abnormal", Wishes(), {"case": 16_838}),
        ("hdfs/hdfs_test_normal_2percent", Wishes(), {"case": 11_151}),
        ("injected/p2p-0.05-1.json.gz", Wishes(activity=("name",)), {"case": 5000}),
        ("injected/Sepsis-0.3-1.json.gz", Wishes(activity=("name",), time="none"), {"case": 1050}),
        ("ordonez/home_b.csv", Wishes(), {"rows": 2334, "activity": 12}),
        ("cmapss/train_FD001.txt.gz", Wishes(case="1", time="2", sensors=("7",)), {"case": 100}),
        (
            "cholec80/cholec80_1fps.csv.gz",
            Wishes(case="video", time="second", sensors=("Hook",), label="phase"),
            {"case": 80, "rows": 184_498, "label": 7},
        ),
    ],
)
def test_public_logs_have_their_published_counts(data, name, wishes, counts):
    events = read_log(data / name, wishes).events
    assert {key: len(events) if key == "rows" else events[key].n_unique() for key in counts} == counts
    assert "time" not in events or events["time"].is_sorted()
