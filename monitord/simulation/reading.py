"""Reading back a log that `simulate` wrote, which needs no flags and knows its true times."""

from dataclasses import replace

import polars as pl

from monitord.events.files.joining import Files
from monitord.events.files.log import Log, Reading, Wishes
from monitord.model import Columns
from monitord.simulation.observing import TRUTH


def is_simulated(table: pl.DataFrame) -> bool:
    """Whether it has the layout of simulated sensors: the case first, and the truth last."""
    names = tuple(table.columns)
    return (
        names[:1] == ("case",)
        and "activity" not in names
        and TRUTH in (names[-4:], (*names[-2:], *TRUTH[2:]))
    )


def read_simulated(files: Files, wishes: Wishes, known: Columns | None) -> Log:
    table = files.table.frame
    if not (known or wishes.sensors or wishes.activity):
        sensors = tuple(name for name in table.columns if name not in ("case", "time", *TRUTH))
        wishes = replace(wishes, sensors=sensors)
    # Runs may all begin at one time and last alike, and still they end.
    reading = Reading(files, replace(wishes, endless=bool(wishes.endless)), known)
    times = (table[name].cast(pl.Float64, strict=False) for name in TRUTH[2:] if name in table.columns)
    known_times = [each.gather(reading.rows) for each in times if not each.has_nulls()]
    return replace(reading.log, events=reading.log.events.hstack(known_times), spare=None)
