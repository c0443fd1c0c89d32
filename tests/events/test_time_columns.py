"""What a file settles about its times, and that messages are then read alike."""

import json

import polars as pl
import pytest

from monitord.errors import InputError
from monitord.events.files.log import Wishes, log_of
from monitord.events.messages.decoder import Decoder
from monitord.events.messages.table import table_of
from monitord.events.values.times import parse_time


def read(cells, name="time", known=None, cases="A", **flags):
    table = pl.DataFrame({name: cells}).with_columns(
        case=pl.lit(cases) if cases == "A" else pl.Series(list(cases)), activity=pl.lit("a")
    )
    return log_of(table, Wishes(time=name, **flags), known)


def shown(events):
    return events["time"].dt.to_string("%F %T%.f").to_list()


JUNE = ["2023-06-05 00:00:00", "2023-06-20 00:00:00"]
SETTLED = [
    (["05/06/2023", "20/06/2023"], {}, JUNE),
    (["Mon 06/05/2023", "Tue 06/20/2023"], {}, JUNE),
    (["05-06-23", "20-06-23"], {}, JUNE),
    (["Jun 05 23 00:00", "Jun 20 23 00:00"], {}, JUNE),
    (["05 June 2023", "20 June 2023"], {}, JUNE),
    (["05-giu-23", "20-giu-23"], {}, JUNE),
    (["23/06/05", "23/06/20"], {"time_format": "%y/%m/%d"}, JUNE),
    (["230605", "230620"], {"time_format": "%y%m%d"}, JUNE),
    (["20230605", "20230620"], {}, JUNE),
    (["20230605.0", "20230620.0"], {}, JUNE),
    (["2023060500", "2023062000"], {}, JUNE),
    (["202306050000", "202306192400"], {}, JUNE),
    (["45082", "45097"], {"time_unit": "spreadsheet"}, JUNE),
    (["19513", "19528"], {"time_unit": "days"}, JUNE),
    (["19513", "19528"], {"name": "epoch_day"}, JUNE),
    (["250", "2000"], {"name": "Elapsed [ms]"}, ["1970-01-01 00:00:00.250", "1970-01-01 00:00:02"]),
    (["1000", "200000000000"], {"name": "timeNs"}, ["1970-01-01 00:00:00.000001", "1970-01-01 00:03:20"]),
    (["0,5", "1,125"], {"time_unit": "hours"}, ["1970-01-01 00:30:00", "1970-01-01 01:07:30"]),
    (["156 2023 01:02:03,5"], {"time_format": "%j %Y %H:%M:%S,%f"}, ["2023-06-05 01:02:03.500"]),
    (["23/06/05 02 +0200"], {"time_format": "%y/%m/%d %H %z"}, JUNE[:1]),
]


@pytest.mark.parametrize(("cells", "flags", "expected"), SETTLED)
def test_a_file_and_its_rows_as_messages_give_the_same_times(cells, flags, expected):
    log = read(cells, **flags)
    assert shown(log.events) == expected
    columns = log.columns
    for cell, time in zip([*cells, "2001-02-03T04:05:06Z"], [*expected, "2001-02-03 04:05:06"], strict=True):
        message = json.dumps({"case": "A", "activity": "a", columns.time: cell}).encode()
        assert shown(Decoder(columns).decode([message]).batch) == [time]
        assert shown(read([cell], columns.time, known=columns).events) == [time]


@pytest.mark.parametrize(
    ("cells", "flags", "complaint"),
    [
        (["23/06/05", "23/06/20"], {}, "--time-format"),
        (["23.06.05", "23.06.20"], {}, "--time-format"),
        (["230605", "230620"], {}, "--time-format such as %y%m%d"),
        (["5062023", "20062023"], {}, "--time-format such as %d%m%Y"),
        (["19513", "19528"], {}, "--time-unit days"),
        (["45082", "45097"], {"name": "Date"}, "--time-unit spreadsheet"),
        (["20/06/2023", "06/21/2023"], {}, "in one order"),
        (["06/21/2023"], {"day_first": True}, "with the day first"),
        (["20230605", "20230606", "20230631"], {}, "row 3.*of the format"),
        (["20230605 91500", "20230605 1500"], {}, "leading zeros"),
        (["23/06/05 10", "23/06/05"], {"time_format": "%y/%m/%d %H"}, "row 2.*of the format"),
        (["202306", "202307"], {}, "--time-format such as %Y%m,"),
        (["2023 10 PM"], {"time_format": "%Y %H %p"}, "%p needs %I"),
        (["10:00"], {"time_format": "%H:%M"}, "needs a year"),
    ],
)
def test_a_doubt_stops_the_reading(cells, flags, complaint):
    with pytest.raises(InputError, match=complaint):
        read(cells, **flags)


def test_a_files_own_dates_overrule_the_models_memory():
    known = read(["20/06/2023"]).columns
    assert shown(read(["06/05/2023", "06/20/2023"], known=known).events) == JUNE
    assert shown(read(["05.06.23", "20.06.23"], known=read(["20230605"]).columns).events) == JUNE


@pytest.mark.parametrize("nothing", ["NULL", "\\N", "00000000", "0000-00-00 00:00:00", "00.00.0000"])
def test_a_placeholder_is_no_time(nothing):
    assert shown(read([nothing, "20230605", "20230620"]).events) == JUNE
    assert len(read(["1685923200", nothing]).events) == 1
    table = pl.DataFrame({"case": "A", "activity": "a", "start": JUNE[0], "end": nothing})
    assert log_of(table, Wishes(start="start")).events["activity"].to_list() == ["a+start"]


@pytest.mark.parametrize("date", ["20230605", "05.06.2023", "2023-06-05 00:00:00"])
@pytest.mark.parametrize("time", ["083000", "83000", "8:30", "1899-12-31 08:30:00", "2023-06-05 08:30"])
def test_a_date_and_a_time_in_two_columns(date, time):
    row = {"case": "A", "activity": "a", "date": date, "time": time}
    log = log_of(pl.DataFrame(row))
    message = Decoder(log.columns).decode([json.dumps(row).encode()])
    assert shown(log.events) == shown(message.batch) == ["2023-06-05 08:30:00"]


@pytest.mark.parametrize(
    ("clocks", "cases", "expected"),
    [
        ("01:50 02:40 02:20 03:10", "A", "23:50 00:40 01:20 02:10"),
        ("03:10 02:20 02:40 01:50", "A", "23:50 00:40 01:20 02:10"),
        ("01:00 02:00 02:00 03:00", "A", "23:00 00:00 01:00 02:00"),
        ("01:50 02:40 02:20 01:55 02:45 02:25", "AAABBB", "23:50 23:55 00:40 00:45 01:20 01:25"),
        ("01:50 02:20 02:40 03:10", "A", None),
        ("03:10 02:40 02:20 01:50", "A", None),
        ("01:50 02:40 01:55 02:20", "AABB", None),
    ],
)
def test_the_order_of_rows_may_settle_the_repeated_hour(clocks, cases, expected):
    cells = [f"2023-10-29 {clock}" for clock in clocks.split()]
    if expected is None:
        with pytest.raises(InputError, match="happens twice"):
            read(cells, cases=cases, timezone="Europe/Rome")
    else:
        times = read(cells, cases=cases, timezone="Europe/Rome").events["time"]
        assert times.dt.to_string("%R").to_list() == expected.split()


def test_a_sample_of_messages_settles_its_order_before_any_is_left_out():
    cells = "05/06/2023", "20/06/2023", "soon"
    values = [json.dumps({"case": "A", "activity": "a", "time": cell}).encode() for cell in cells]
    assert shown(log_of(table_of(values, [None] * 3, {}, Wishes()).table).events) == JUNE


def test_an_unclear_abbreviation_counts_in_its_own_zone():
    assert parse_time("2023-06-05 05:30 IST", "Asia/Kolkata") == parse_time(JUNE[0])
    assert parse_time("2023-06-05 01:00 IST", "Europe/Dublin") == parse_time(JUNE[0])
