import time

import numpy as np
import polars as pl

from monitord.daemon.history.store import History, erasure
from monitord.daemon.settings import HistorySettings


def opened(folder, committed=10**9, erased=None, **settings):
    return History(folder, HistorySettings(**settings), committed, erased or {})


def add(history, start, end, arrived=None, flush=True):
    """An event for each offset, of the cases a, b and c in turn."""
    numbers = range(start, end)
    events = pl.DataFrame({"case": ["abc"[each % 3] for each in numbers], "number": numbers})
    history.append(events, start, end, arrived)
    if flush:
        history.flush()


def numbers(events):
    return events["number"].to_list() if events.height else []


def test_small_appends_are_merged_and_read_back_in_order_after_a_restart(tmp_path):
    history, now = opened(tmp_path), time.time()
    for start in range(0, 200, 2):
        add(history, start, start + 2, now)
    assert numbers(history.recent(5)) == [195, 196, 197, 198, 199]
    assert len(list(tmp_path.iterdir())) < 32
    assert numbers(opened(tmp_path).reading("b", 10**9).result().events) == list(range(1, 200, 3))
    assert opened(tmp_path).reading("nobody", 10**9).result().events.is_empty()
    assert opened(tmp_path, committed=0).recent(5).is_empty()


def test_gaps_are_found_newest_first_and_filling_never_doubles(tmp_path):
    history = opened(tmp_path)
    add(history, 10, 20)
    add(history, 30, 40)
    add(history, 15, 35)
    for gap in (40, 45), (20, 30), (2, 10):
        assert history.newest_gap(2, 45) == gap
        add(history, *gap)
    assert history.newest_gap(2, 45) is None
    assert numbers(history.recent(100)) == list(range(2, 45))


def test_an_erased_case_stays_erased_through_a_rebuild_and_on_another_worker(tmp_path):
    here, there = opened(tmp_path / "here"), opened(tmp_path / "there")
    add(here, 6, 9)
    add(here, 9, 12, flush=False)
    add(there, 0, 12)
    here.erase("a", before=12)
    add(here, 12, 15, flush=False)
    add(here, 0, 6)
    assert numbers(here.reading("a", 10**9).result().events) == [12]
    there = opened(tmp_path / "there", erased=erasure("a", 12))
    assert numbers(there.recent(100)) == [1, 2, 4, 5, 7, 8, 10, 11]


def test_the_oldest_go_by_age_and_by_size(tmp_path):
    history = opened(tmp_path, keep_seconds=1000, keep_bytes=2**20)
    add(history, 0, 3, arrived=time.time() - 2000)
    add(history, 3, 6)
    assert numbers(history.recent(10)) == [3, 4, 5]
    for start in range(6, 11):
        noise = np.random.default_rng(start).random(50_000)
        history.append(pl.DataFrame({"case": "a", "number": start, "noise": noise}), start, start + 1)
    assert set(numbers(history.recent(10**6))) == {9, 10}


def test_a_folder_that_cannot_be_written_and_a_damaged_file_leave_gaps(tmp_path):
    (folder := tmp_path / "history").write_text("in the way")
    history = opened(folder)
    add(history, 0, 3)
    assert history.recent(10).is_empty()
    assert history.trouble
    folder.unlink()
    add(history, 3, 6)
    assert (numbers(history.recent(10)), history.trouble) == ([3, 4, 5], None)
    next(folder.iterdir()).write_bytes(b"")
    assert history.reading("a", 10**9).result().events.is_empty()
    assert history.newest_gap(0, 6) == (0, 6)
