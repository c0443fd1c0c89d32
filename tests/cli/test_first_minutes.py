import json
import math
import shlex
import subprocess
import sys

import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from polars.testing import assert_frame_equal

import monitord as api
from monitord.daemon.settings import load_settings
from monitord.events.files.tables import read_table
from monitord.events.messages.decoder import Decoder
from tests.models import order_log, order_model

LOG = order_log(20).select("case", pl.col("time").dt.truncate("1s"), "activity")


def test_a_workbook_with_a_title_reads_like_the_plain_log(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "log.xlsx", {"default_date_format": "dd/mm/yy hh:mm"}) as book:
        sheet = book.add_worksheet()
        rows = [
            ["Orders"],
            [],
            LOG.columns,
            *LOG.with_columns(pl.col("time").dt.replace_time_zone(None)).rows(),
        ]
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, row)
    assert_frame_equal(api.read(tmp_path / "log.xlsx").events, LOG)


def test_several_files_and_a_pandas_frame_read_like_the_plain_log(tmp_path):
    LOG[:100].write_csv(tmp_path / "a.csv")
    LOG[100:].rename(str.upper).write_ndjson(tmp_path / "b.jsonl")
    assert_frame_equal(api.read([tmp_path / "a.csv", tmp_path / "b.jsonl"]).events, LOG)
    assert_frame_equal(api.read(pd.DataFrame(LOG.to_dicts())).events, LOG)


def test_replay_reads_standard_input(monitord, tmp_path):
    command = [sys.executable, "-m", "monitord", "replay", "orders.model", "-"]
    piped = subprocess.check_output(command, cwd=tmp_path, input=(tmp_path / "orders.csv").read_bytes())
    assert piped.decode() == monitord("replay", "orders.model", "orders.csv").stdout


def test_nested_fields_and_ignored_activities_are_the_same_in_files_and_messages(tmp_path):
    lines = [
        json.dumps({"specversion": "1.0", "type": step, "time": str(time), "data": {"order": {"id": case}}})
        for case, time, step in LOG.rows()
    ]
    (tmp_path / "events.jsonl").write_text("\n".join(lines))
    log = api.read(tmp_path / "events.jsonl", case="order.id", activity="type", ignore="Pick item")
    assert_frame_equal(log.events, LOG.filter(pl.col("activity") != "Pick item"))
    decoded = Decoder(log.columns).decode([line.encode() for line in lines])
    assert not decoded.rejected
    assert_frame_equal(decoded.batch, log.events)
    assert set(api.read(LOG, only=["Deliver"]).events["activity"]) == {"Deliver"}


def test_one_event_at_a_time_equals_replay():
    monitor, records = api.Monitor(order_model()), api.replay(order_model(), LOG[:60])
    assert [monitor.update(event) for event in LOG[:60].to_dicts()] == records.filter(
        trigger="event"
    ).to_dicts()
    assert monitor.get(LOG["case"][59])["observed"] == LOG["activity"][59]
    assert "stalled" in [each["deviation"] for each in monitor.wait(60)]
    with pytest.raises(api.InputError, match="activity"):
        monitor.update({"case": "a", "time": 0})


def test_init_shows_the_log_and_its_next_command_trains_the_configured_model(monitord, tmp_path):
    LOG.rename({"case": "Order no"}).write_csv(tmp_path / "mine.csv")
    shown = monitord("init", "mine.csv", "--case", "Order no").stdout
    assert f"20 cases with {LOG.height} events" in shown
    monitord(*shlex.split(shown.splitlines()[-3])[1:])
    assert api.load(load_settings(tmp_path / "monitord.toml").model).columns.case == "Order no"
    (tmp_path / "monitord.toml").write_text("workers = 2")
    assert "exists already" in monitord("init", "orders.csv", status=2).stderr
    assert (tmp_path / "monitord.toml").read_text() == "workers = 2"


def test_init_leads_through_an_export_with_odd_headers_and_local_dates(monitord, tmp_path):
    rows = "".join(f"R{row // 2};Schritt {row % 2};03/04/2024;{10 + row}:30\n" for row in range(4))
    (tmp_path / "export.csv").write_text("Auftrag;Vorgang;Datum;Uhrzeit\n" + rows)
    assert "Schritt 0 | Schritt 1" in monitord("init", "export.csv", status=2).stdout
    command = ["init", "export.csv", "--case", "Auftrag", "--activity", "Vorgang", "--day-first"]
    command += ["--timezone", "Europe/Berlin", "--time"]
    assert "--time Datum+Uhrzeit joins" in monitord(*command, "Datum").stdout
    shown = monitord(*command, "Datum+Uhrzeit").stdout
    assert "From 2024-04-03 10:30:00+02:00" in shown
    assert "joins" not in shown
    assert "publish export.csv --model monitord.model  #" in shown
    assert "day_first = true" in (tmp_path / "monitord.toml").read_text()


@pytest.mark.parametrize("opening", ["", "# exported, by hand\n\n// twice\r\n"])
@pytest.mark.parametrize("shape", ["{}\n{}", "[{}, {}]", '{{"rows": [{}, {}]}}'])
def test_json_may_open_with_comments_and_hold_what_python_writes_for_nan(tmp_path, opening, shape):
    rows = [{"case": "NaN", "heat": heat, "flow": -math.inf} for heat in (math.nan, 1.5)]
    (tmp_path / "log").write_text(opening + shape.format(*map(json.dumps, rows)))
    assert read_table(tmp_path / "log").frame.rows() == [("NaN", None, None), ("NaN", "1.5", None)]


@pytest.mark.parametrize("line", ['{"a": NaN', '{"a": NaN, "b": "\\ud800"}', "NaN"])
def test_a_broken_line_is_still_refused_under_its_own_number(tmp_path, line):
    (tmp_path / "log").write_text(f'# a comment\n{{"a": 1}}\n{line}\n')
    with pytest.raises(api.InputError, match="line 3 is not a JSON object"):
        read_table(tmp_path / "log")
