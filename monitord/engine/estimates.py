"""Records as users see them: the estimate's fields, in a table."""

import numpy as np
import polars as pl

from monitord.engine.reasons import Note
from monitord.engine.snapshots import CLOSE
from monitord.events.batch import SECOND, TIME
from monitord.model import Array, Model
from monitord.model.hmm import PATH_SEPARATOR

TRIGGERS = ("event", "silence", "silence", "close")
"""By a record's `timer`."""


class Presenter:
    def __init__(self, model: Model) -> None:
        hmm = model.hmm
        self._timed = model.columns.time is not None
        self._model = _words(model.id)
        self._triggers = _words(*TRIGGERS)
        self._activities = _words(*(hmm.activities.symbols if hmm.activities else ()))
        self._intentions = _words(*hmm.intentions)
        self._leaves = _words(*map(PATH_SEPARATOR.join, hmm.leaves))

    def present(
        self, records: Array, cases: pl.Series, notes: dict[int, Note], revision: int
    ) -> pl.DataFrame:
        """`notes` holds the text of those records, by position, that deviate."""
        count = len(records)
        times = pl.Series(np.ascontiguousarray(records["time"])).cast(TIME)
        elapsed = (records["latest"] - records["began"]) / SECOND + records["unseen"].astype(
            np.float64
        ).round(3)
        texts = {name: pl.Series(dtype=pl.String).clear(count) for name in Note._fields}
        texts["observed"] = _pick(self._activities, records["symbol"])
        if positions := sorted(notes):
            for column, values in zip(
                texts.values(), zip(*map(notes.get, positions), strict=True), strict=True
            ):
                column.scatter(positions, pl.Series(values, dtype=pl.String))
        over = (records["close_after"] == 0) | (records["timer"] == CLOSE)
        return pl.DataFrame(
            {
                "case": cases,
                "time": times if self._timed else times.clear(count),
                "trigger": _pick(self._triggers, records["timer"]),
                "index": np.ascontiguousarray(records["index"]),
                "model": self._model.new_from_index(0, count),
                "observed": texts["observed"],
                "next": _pick(self._activities, np.where(over, -1, records["next"])),
                "intention": _pick(self._intentions, records["intention"]),
                "confidence": rounded(records["confidence"], 4),
                "state": _pick(self._leaves, records["leaf"]),
                "elapsed_seconds": rounded(elapsed if self._timed else np.full(count, np.nan), 6),
                "remaining_seconds": rounded(records["remaining"][:, 1], 3),
                "remaining_seconds_p10": rounded(records["remaining"][:, 0], 3),
                "remaining_seconds_p90": rounded(records["remaining"][:, 2], 3),
                "deviation_score": rounded(records["score"], 3),
                "deviation": texts["deviation"],
                "reason": texts["reason"],
                "pattern": texts["pattern"],
                "deadline_risk": rounded(records["risk"], 4),
                "revision": np.full(count, revision),
            }
        )


def endings(records: Array, closes: pl.DataFrame) -> pl.DataFrame:
    """How cases turned out, from their last events' `records` and their `close` estimates.

    `took` is the time that was truly left at one of a case's events, and `p10`, `p50` and `p90` are what was
    said then. They are null for a case of one event.
    """
    probe = np.where(records["index"][:, None] > 1, records["probe"], np.nan)
    return closes.select(
        "case", "time", "model", "revision", "index", "deviation", "deviation_score"
    ).with_columns(
        mean_surprise=rounded(records["mean_surprise"], 4),
        deviated=pl.Series(records["raised"] > 0),
        took=rounded((records["latest"] - records["probed"]) / SECOND + 0 * probe[:, 1], 3),
        **{name: rounded(probe[:, level], 3) for level, name in enumerate(("p10", "p50", "p90"))},
    )


def rounded(values: Array, digits: int) -> pl.Series:
    """Further digits are noise, and would only lengthen every message. NaN becomes null."""
    return pl.Series(values.astype(np.float64).round(digits) + 0.0, nan_to_null=True)


def _words(*words: str | None) -> pl.Series:
    """A vocabulary in which -1 is null."""
    return pl.Series([*words, None], dtype=pl.String)


def _pick(words: pl.Series, codes: Array) -> pl.Series:
    return words.gather(pl.Series(np.where(codes < 0, len(words) - 1, codes).astype(np.uint32)))
