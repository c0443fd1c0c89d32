"""The rule of account: every row of the input gives events, or is counted with its reason."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import polars as pl

from monitord.errors import InputError
from monitord.events.files.joining import Files
from monitord.events.values.conversion import MISSING_FIELD, Conversion
from monitord.parameters import Array

_STRAY_ROWS, _MOST_LOST, _RARE = 2, 0.2, 0.01
"""So few rows are no pattern. More change the picture if they exceed this share,
or are all of an activity that is not rare."""
WAY_ON = "--allow-loss"


@dataclass(frozen=True)
class Account:
    rows: int
    used: int
    """The rows that gave events. With those left out, they add up to `rows`."""
    events: int
    left_out: dict[str, int]
    """By the words that follow the number."""

    def __str__(self) -> str:
        read = f"read {_counted(self.rows, 'row')}"
        if not self.left_out:
            return f"{read}, made {_counted(self.events, 'event')} and left out none"
        of = f" of {self.used:,} of them" * (self.used != self.events)
        reasons = "; ".join(f"{_counted(count, 'row')} {why}" for why, count in self.left_out.items())
        return f"{read}, made {_counted(self.events, 'event')}{of} and left out {reasons}"


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


class Tally:
    """What became of each row. `origins` [event] gives the row of each event of the conversion."""

    def __init__(self, files: Files, conversion: Conversion, origins: Array, passed_over: str) -> None:
        self._files, self._conversion, self._origins = files, conversion, origins
        wanted = conversion.wanted_rows()
        self.kept = conversion.sound_rows() & wanted
        """[event]"""
        self._used = np.zeros(len(files.table.frame), np.bool_)
        self._used[origins[self.kept]] = True
        named = self._named = conversion.named_rows() if conversion.faults else wanted
        self._lost = {
            int(origins[event]): fault.column
            for event, fault in sorted(conversion.faults.items(), reverse=True)
            if fault.reason == MISSING_FIELD and not self._used[origins[event]]
            if wanted[event] or not named[event]
        }
        """By row, the column in which it has nothing. A row that is passed over on request is no loss."""
        used = int(self._used.sum())
        left_out = {f"that {why}": count for why, count in files.table.left_out.items()}
        firsts = {column: row for row, column in self._lost.items()}
        for column, count in Counter(self._lost.values()).most_common():
            left_out[f"with nothing in {column!r}, starting at {files.place(firsts[column])}"] = count
        left_out[passed_over] = len(self._used) - used - len(self._lost)
        self.account = Account(
            len(self._used) + files.table.left_out.total(),
            used,
            int(self.kept.sum()),
            {why: count for why, count in left_out.items() if count},
        )

    def check(self) -> None:
        """Refuses a loss that changes the picture."""
        if self._lost and (loss := self._loss()):
            raise InputError(
                f"{loss} would be lost: {self.account}. "
                f"Fill those cells or name other columns; {WAY_ON} goes on without the rows"
            )

    def _loss(self) -> str | None:
        lost = np.zeros_like(self._used)
        lost[list(self._lost)] = True
        for name, rows in self._files.rows.items():
            if lost[rows].any() and not self._used[rows].any():
                return f"all of {name}"
        share = len(self._lost) / (len(self._lost) + self.account.used)
        if len(self._lost) > _STRAY_ROWS and share > _MOST_LOST:
            return f"{share:.0%} of the rows"
        if "activity" in (batch := self._conversion.batch).columns:
            activities = pl.DataFrame([batch["activity"].alias("name")]).with_columns(
                kept=self.kept, lost=lost[self._origins] & self._named
            )
            few = max(_STRAY_ROWS, _RARE * len(batch))
            counts = activities.group_by("name", maintain_order=True).sum()
            for name in counts.filter(pl.col("kept") == 0, pl.col("lost") > few)["name"]:
                return f"every event of {name!r}, which --ignore would pass over,"
        return None
