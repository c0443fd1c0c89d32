"""The rule of account: every row of the input gives events, or is counted with its reason."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from monitord.errors import InputError
from monitord.events.files.joining import Files
from monitord.events.files.parts import Parts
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
    """What became of each row, counted a part of the table at a time."""

    def __init__(self, files: Files) -> None:
        self._files, self._converted, self._events = files, 0, 0
        self._used: Counter[str] = Counter()
        """Rows by file."""
        self._losing: set[str] = set()
        """The files that lose any."""
        self._lost: Counter[str] = Counter()
        """Rows by the column in which they have nothing. A row that is passed over on request is no loss."""
        self._firsts: dict[str, int] = {}
        self._lost_activities: Counter[str] = Counter()

    def add(self, conversion: Conversion, origins: Array) -> Array:
        """[event] Whether it is kept. `origins` [event] gives its row of the table, and they rise."""
        wanted = conversion.wanted_rows()
        kept = conversion.sound_rows() & wanted
        used = origins[kept]
        used = used[np.diff(used, prepend=-1) > 0]
        self._converted, self._events = self._converted + len(kept), self._events + int(kept.sum())
        self._used.update(self._by_file(used))
        if conversion.faults:
            named = conversion.named_rows()
            counts = ~np.isin(origins, used) & (wanted | ~named)
            lost: dict[int, str] = {}
            for event, fault in sorted(conversion.faults.items()):
                if fault.reason == MISSING_FIELD and counts[event]:
                    lost.setdefault(int(origins[event]), fault.column)
            for row, column in lost.items():
                self._firsts.setdefault(column, row)
            self._lost.update(lost.values())
            self._losing.update(+self._by_file(np.fromiter(lost, np.int64)))
            if "activity" in conversion.batch.columns:
                activities = conversion.batch["activity"].filter(np.isin(origins, list(lost)) & named)
                self._lost_activities.update(activities)
        return np.asarray(kept)

    def account(self, passed_over: str) -> Account:
        files, used = self._files, self._used.total()
        rows = files.table.parts.height
        left_out = {f"that {why}": count for why, count in files.table.left_out.items()}
        for column, count in self._lost.most_common():
            left_out[f"with nothing in {column!r}, starting at {files.place(self._firsts[column])}"] = count
        left_out[passed_over] = rows - used - self._lost.total()
        left_out = {why: count for why, count in left_out.items() if count}
        return Account(rows + files.table.left_out.total(), used, self._events, left_out)

    def check(self, account: Account, events: Parts) -> None:
        """Refuses a loss that changes the picture."""
        if self._lost and (loss := self._loss(events)):
            raise InputError(
                f"{loss} would be lost: {account}. "
                f"Fill those cells or name other columns; {WAY_ON} goes on without the rows"
            )

    def _by_file(self, rows: Array) -> Counter[str]:
        spans = self._files.rows.items()
        return Counter(
            {name: int(np.ptp(rows.searchsorted([span.start, span.stop]))) for name, span in spans}
        )

    def _loss(self, events: Parts) -> str | None:
        for name in self._files.rows:
            if name in self._losing and not self._used[name]:
                return f"all of {name}"
        lost = self._lost.total()
        share = lost / (lost + self._used.total())
        if lost > _STRAY_ROWS and share > _MOST_LOST:
            return f"{share:.0%} of the rows"
        few = max(_STRAY_ROWS, _RARE * self._converted)
        for name, count in self._lost_activities.items():
            if count > few and not any(name in part for part in events.column("activity")):
                return f"every event of {name!r}, which --ignore would pass over,"
        return None
