import json
from datetime import UTC, datetime

import polars as pl
import pytest

from monitord.errors import InputError
from monitord.events.output.writers import json_lines, write_frames

FRAME = pl.DataFrame(
    {
        "case": ["=1+1", "-7"],
        "time": [datetime(2021, 1, 1, tzinfo=UTC), datetime(2021, 1, 1, microsecond=5, tzinfo=UTC)],
        "intention": pl.Series(["@home", None], dtype=pl.Enum(["@home"])),
        "score": [-1.5, float("nan")],
    }
)


def test_json_lines_are_plain_json():
    assert list(map(json.loads, json_lines(FRAME).splitlines())) == [
        {"case": "=1+1", "time": "2021-01-01T00:00:00Z", "intention": "@home", "score": -1.5},
        {"case": "-7", "time": "2021-01-01T00:00:00.000005Z", "intention": None, "score": None},
    ]


def test_no_path_means_standard_output(capfdbinary):
    write_frames([FRAME, FRAME], None)
    assert capfdbinary.readouterr().out == json_lines(FRAME) * 2


@pytest.mark.parametrize(
    ("suffix", "read"), [("jsonl", pl.read_ndjson), ("CSV", pl.read_csv), ("parquet", pl.read_parquet)]
)
def test_frames_are_appended_in_order(tmp_path, suffix, read):
    write_frames((FRAME.with_columns(part=part) for part in range(12)), tmp_path / f"out.{suffix}")
    assert read(tmp_path / f"out.{suffix}")["part"].to_list() == sorted([*range(12)] * 2)


def test_csv_cells_do_not_become_formulas(tmp_path):
    write_frames([FRAME.rename({"score": "+score"})], tmp_path / "out.csv")
    header, first, second = (tmp_path / "out.csv").read_text().splitlines()
    assert header == "case,time,intention,'+score"
    assert first == "'=1+1,2021-01-01T00:00:00Z,'@home,-1.5"
    assert second.startswith("-7,")


def failing():
    yield FRAME
    raise RuntimeError


def test_a_failure_leaves_the_old_file(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("old")
    with pytest.raises(RuntimeError):
        write_frames(failing(), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_the_suffix_is_checked_before_any_work(tmp_path):
    frames = failing()
    with pytest.raises(InputError, match=r"\.jsonl, \.csv, \.parquet"):
        write_frames(frames, tmp_path / "out.xlsx")
    assert next(frames) is FRAME
