import polars as pl
import pytest
from polars.testing import assert_frame_equal

from monitord.errors import InputError
from monitord.events.files.log import Wishes, log_of, read_log
from monitord.events.messages.decoder import Decoder
from monitord.events.messages.publishing import encode_log

START, END = "Start Timestamp", "Complete Timestamp"
ROWS = pl.DataFrame(
    {
        "case": "1",
        "activity": ["Cut", "Weld", "Sign", "Note", "Paint"],
        START: ["2021-01-01 08:00", "2021-01-01 09:00", "2021-01-01 12:00", None, "2021-01-01 14:00"],
        END: ["2021-01-01 11:00", "2021-01-01 10:00", "2021-01-01 12:00", "2021-01-01 13:00", None],
        "id": list("abcde"),
    }
)


def hours(log):
    return log.events.select("activity", pl.col("time").dt.hour()).rows()


@pytest.mark.parametrize(("start", "end"), [(START, END), ("started_at", "ended_at"), ("Start", "End")])
def test_a_row_is_one_event_at_its_end(start, end):
    log = log_of(ROWS[:2].rename({START: start, END: end}))
    assert hours(log) == [("Weld", 10), ("Cut", 11)]
    assert f"at {end!r}; --start {start!r}" in log.notes[0]


def test_a_start_never_stands_in_for_the_end_silently():
    known = log_of(ROWS).columns
    assert f"{START!r} is taken as the events' time" in log_of(ROWS.drop(END), known=known).notes[0]
    decoded = Decoder(known).decode([ROWS[0].drop(END).write_ndjson().encode()])
    assert [each.reason for each in decoded.rejected] == ["missing_field"]


def test_on_request_a_row_is_two_events_and_the_model_remembers():
    log = log_of(ROWS, Wishes(start=START, event_id="id"))
    assert hours(log) == [
        *[("Cut+start", 8), ("Weld+start", 9), ("Weld+complete", 10), ("Cut+complete", 11)],
        *[("Sign+start", 12), ("Sign+complete", 12), ("Note+complete", 13), ("Paint+start", 14)],
    ]
    assert log.events["event_id"].is_unique().all()
    assert_frame_equal(log_of(ROWS, known=log.columns).events, log.events)
    assert hours(log_of(log.events, known=log.columns)) == hours(log)


def test_published_rows_give_the_events_of_the_file(tmp_path):
    ROWS.write_csv(tmp_path / "log.csv")
    log = read_log(tmp_path / "log.csv", Wishes(start=START, event_id="id"))
    values = encode_log(tmp_path / "log.csv", known=log.columns).values
    assert_frame_equal(Decoder(log.columns).decode(values).batch, log.events)
    (tmp_path / "sent.jsonl").write_bytes(b"\n".join(values))
    assert_frame_equal(read_log(tmp_path / "sent.jsonl", known=log.columns).events, log.events)


def test_an_end_before_its_start_is_noted():
    assert "in 2 of the rows" in " ".join(log_of(ROWS, Wishes(start=END, time=START)).notes)


@pytest.mark.parametrize(
    ("table", "known", "complaint"),
    [
        (ROWS.drop(END), None, "no column for the end"),
        (ROWS, log_of(ROWS).columns, "knows no start events"),
        (ROWS.with_columns(pl.col(START).fill_null("soon")), None, f"row 4, column '{START}': 'soon'"),
    ],
)
def test_what_cannot_be_split_is_refused(table, known, complaint):
    with pytest.raises(InputError, match=complaint):
        log_of(table, Wishes(start=START), known)
