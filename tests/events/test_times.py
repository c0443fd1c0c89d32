from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitord.errors import InputError
from monitord.events.notation import Notation
from monitord.events.values.times import parse_time, parse_times

SPELLINGS = [
    "2021-03-25T14:05:00Z",
    "2021-03-25T15:05+01:00",
    "2021-03-25 09:05:00.000-0500",
    "2021-03-25t16:05:00+02",
    "2021-03-25 14:05",
    "2021-03-25T14:05:00",
    "2021/03/25 14:05:00.000",
    " 2021-03-25 14:05:00,0 UTC ",
    "25.03.2021 14:05",
    "25/03/21 14:05",
    "3/25/2021 2:05:00 PM",
    "25-Mar-2021 14:05",
    "March 25th, 2021 2:05 pm",
    "Thu, 25 Mar 2021 14:05:00 GMT",
    "20210325T140500Z",
    "20210325140500",
    "202103251405",
    "202103251405.0",
    "2021-03-25-14.05.00.000000",
    "Mar 25 2021  2:05:00:000PM",
    "25 Mrz 2021 14:05",
    "20210325140500000",
    "20210325 140500",
    "20210325 1405",
    "25.03.2021 140500",
    "2021-03-25 00:00:00 1899-12-31 14:05:00",
    "2021-03-25 00:00:00.000000 14:05:00",
    "Thu Mar 25 14:05:00 2021",
    "Thurs, 25 Mar 2021 14:05",
    "Thu Mar 25 15:05:00 CET 2021",
    "Thu Mar 25 14:05:00 +0000 2021",
    "Thu Mar 25 2021 15:05:00 GMT+0100 (Central European Standard Time)",
    "Thu, 25 Mar 2021 10:05:00 EDT",
    "Thursday, 25-Mar-21 09:05:00 -0500",
    "[25/Mar/2021:07:05:00 -0700]",
    "2021-03-25 15:05:00 +0100 CET",
    "2021-03-25 19:35 UTC+5:30",
    "2021-03-25T15:05:00+01:00[Europe/Paris]",
    "25-MAR-21 02.05.00.000000 PM",
    "25-03-2021:14.05",
    "2:05 PM 3/25/2021",
    "Donnerstag, 25. März 2021 14:05",
    "25 de marzo de 2021, 14:05",
    "25-mrt-2021 14:05",
    "25 марта 2021 14:05",
    "1616681100",
    "1616681100.0",
    "1616681100000",
    "1616681100000000",
    "1616681100000000999",
]
REFUSED = {
    "03/04/2021": "--day-first",
    "2021-10-31 02:30:00": "twice in Europe/Amsterdam",
    "2021-03-28 02:30:00": "never happens",
    "2021-02-30 00:00:00": "not a time",
    "21-03-04 10:00:00": "not a time",
    "2021-03-25 1:2:3": "not a time",
    "2021-03-25T1:2:3Z": "not a time",
    "+12021-03-25T00:00:00Z": "not a time",
    "0000-06-01T00:00:00Z": "years 1 to 9999",
    "9999-12-31T23:59:59-05:00": "years 1 to 9999",
    "1e300": "years 1 to 9999",
    "2021-03-25 24:00:01": "not a time",
    "2021-25-03 10:00": "not a time",
    "03.25.2021": "not a time",
    "March 2021": "not a time",
    "25 2021": "not a time",
    "Mar 25 14:05:00": "not a time",
    "45-Mar-21": "not a time",
    "14:05": "not a time",
    "2021-03-25 14": "not a time",
    "2021-03-25 14:05 15:05": "not a time",
    "2021-03-25 14:05 +25:00": "not a time",
    "2021-03-25 14:05 A": "not a time",
    "2021-03-25 14:05 IST": "unclear zone IST",
    "2021-03-25 14:05 XYZ": "unclear zone XYZ",
    "25 listopad 2021": "not a time",
    "202102301405": "not a time",
    "nan": "not a time",
    "": "not a time",
}


def micros(moment):
    return (moment - datetime(1970, 1, 1, tzinfo=UTC)) // timedelta(microseconds=1)


@pytest.mark.parametrize("text", SPELLINGS)
def test_the_usual_spellings_are_read(text):
    assert parse_time(text) == micros(datetime(2021, 3, 25, 14, 5, tzinfo=UTC))


@pytest.mark.parametrize(("text", "complaint"), REFUSED.items())
def test_a_refusal_names_its_cause(text, complaint):
    with pytest.raises(InputError, match=complaint):
        parse_time(text, "Europe/Amsterdam")


def test_the_order_of_day_and_month_can_be_given():
    assert (
        parse_time("03/04/2021", notation=Notation(day_first=True))
        == parse_time("2021-04-03")
        == parse_time("03.04.2021")
    )
    assert parse_time("03/04/2021", notation=Notation(day_first=False)) == parse_time("2021-03-04")


def test_the_zone_applies_only_to_times_that_name_none():
    assert parse_time("2021-07-01 12:00:00", "Europe/Amsterdam") == parse_time("2021-07-01T10:00:00Z")
    assert parse_time("2021-07-01T10:00Z", "Asia/Tokyo") == parse_time("2021-07-01T10:00:00Z")
    assert parse_time("1.5", "Asia/Tokyo") == 1_500_000
    with pytest.raises(InputError, match="unknown time zone"):
        parse_time("1", "Mars/Olympus")


@given(st.datetimes(timezones=st.just(UTC)))
def test_any_moment_survives_both_the_shortcut_and_the_library(moment):
    assert parse_time(moment.isoformat()) == parse_time(f" {moment.isoformat()}") == micros(moment)


@given(st.lists(st.sampled_from([*SPELLINGS, *REFUSED, None]), min_size=2, max_size=6))
def test_neighbours_never_change_a_result(texts):
    def read(texts):
        times = parse_times(pl.Series(texts, dtype=pl.String), "Europe/Amsterdam")
        return [(time, times.problems.get(row)) for row, time in enumerate(times.values.to_physical())]

    assert read(texts) == [read([text])[0] for text in texts]


@pytest.mark.parametrize("day_first", [None, True, False])
@pytest.mark.parametrize("date", ["2021-03-25", "2021/3/25", "25.03.2021", "3/25/2021", "25-03-2021"])
def test_the_shortcut_reads_nothing_differently_from_the_library(day_first, date):
    random, notation = np.random.default_rng(0), Notation(day_first=day_first)
    for first in date, f"{date} 14:05", f"{date}T14:05:00.25", f"{date} 2:05 PM", f"{date} 11:05:00 AM":
        texts = [
            "".join(
                str(random.integers(10)) if each.isdigit() and random.random() < 0.3 else each
                for each in first
            )
            for _ in range(210)
        ]
        by_library = parse_times(pl.Series(["-", *texts]), notation=notation).values[1:]
        assert parse_times(pl.Series([first, *texts]), notation=notation).values[1:].equals(by_library)


def test_a_damaged_iso_time_is_read_by_the_library_or_by_nobody():
    random = np.random.default_rng(0)
    sound = [
        "2024-02-29T23:59:59.123456789+05:30",
        "1999-12-31 00:00:00Z",
        "0001-01-01T10:20:30.5",
        "2031-04-30T07:00:00-0330",
    ]
    texts = [
        text[:place] + random.choice([*"0123456789-+:. TZé", ""]) + text[place + random.integers(0, 3) :]
        for text in sound
        for place in random.integers(0, len(text), 1500)
    ]
    by_library = parse_times(pl.Series([f" {text}" for text in texts]), "Asia/Kolkata").values.to_list()
    assert 0.1 < by_library.count(None) / len(texts) < 0.9
    for first in sound:
        assert parse_times(pl.Series([first, *texts]), "Asia/Kolkata").values.to_list()[1:] == by_library
