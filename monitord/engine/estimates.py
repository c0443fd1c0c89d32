"""Records as users see them: the estimate's fields, in a table."""

import numpy as np
import polars as pl

from monitord.engine.snapshots import DEVIATIONS, RECORD
from monitord.engine.table import Note
from monitord.events.batch import SECOND, TIME
from monitord.model import Array, Model
from monitord.model.hmm import PATH_SEPARATOR

TRIGGERS = (None, "event", "silence", "close")
"""By the status that a record announces."""


class Presenter:
    def __init__(self, model: Model) -> None:
        hmm = model.hmm
        self._timed = model.columns.time is not None
        self._model = _words(model.id)
        self._triggers, self._deviations = _words(*TRIGGERS), _words(*DEVIATIONS)
        self._activities = _words(*(hmm.activities.symbols if hmm.activities else ()))
        self._intentions = _words(*hmm.intentions)
        self._leaves = _words(*map(PATH_SEPARATOR.join, hmm.leaves))
        self.empty = self.present(np.zeros(0, RECORD), pl.Series(dtype=pl.String), {})

    def present(self, records: Array, cases: pl.Series, notes: dict[int, Note]) -> pl.DataFrame:
        """`notes` holds the text of those records, by position, that deviate."""
        count = len(records)
        times = pl.Series(np.ascontiguousarray(records["time"])).cast(TIME)
        elapsed = (records["latest"] - records["began"]) / SECOND + records["unseen"].astype(
            np.float64
        ).round(3)
        observed, reason = _pick(self._activities, records["symbol"]), pl.Series(dtype=pl.String).clear(count)
        if notes:
            positions = sorted(notes)
            reason.scatter(positions, [notes[position].reason for position in positions])
            observed.scatter(positions, pl.Series([notes[p].observed for p in positions], dtype=pl.String))
        return pl.DataFrame(
            {
                "case": cases,
                "time": times if self._timed else times.clear(count),
                "trigger": _pick(self._triggers, records["status"]),
                "index": np.ascontiguousarray(records["index"]),
                "model": self._model.new_from_index(0, count),
                "observed": observed,
                "next": _pick(self._activities, records["next"]),
                "intention": _pick(self._intentions, records["intention"]),
                "confidence": rounded(records["confidence"], 4),
                "state": _pick(self._leaves, records["leaf"]),
                "elapsed_seconds": rounded(elapsed if self._timed else np.full(count, np.nan), 6),
                "remaining_seconds": rounded(records["remaining"][:, 1], 3),
                "remaining_seconds_p10": rounded(records["remaining"][:, 0], 3),
                "remaining_seconds_p90": rounded(records["remaining"][:, 2], 3),
                "deviation_score": rounded(records["score"], 3),
                "deviation": _pick(self._deviations, records["deviation"]),
                "reason": reason,
            }
        )


def rounded(values: Array, digits: int) -> pl.Series:
    """Further digits are noise, and would only lengthen every message. NaN becomes null."""
    return pl.Series(values.astype(np.float64).round(digits) + 0.0, nan_to_null=True)


def _words(*words: str | None) -> pl.Series:
    """A vocabulary in which -1 is null."""
    return pl.Series([*words, None], dtype=pl.String)


def _pick(words: pl.Series, codes: Array) -> pl.Series:
    return words.gather(pl.Series(np.where(codes < 0, len(words) - 1, codes).astype(np.uint32)))
