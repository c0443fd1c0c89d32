"""Records as users see them: the estimate's fields, in a sheet."""

from typing import Any

import numpy as np

from monitord.engine.state.snapshots import CLOSE, Note
from monitord.events.batch import SECOND
from monitord.events.output.sheets import COUNT, DECIMAL, MILLION, MOMENT, NULL, TEXT, Sheet, Words
from monitord.inference.compiled import kernel
from monitord.model import Array, Model
from monitord.model.hmm import PATH_SEPARATOR

TRIGGERS = ("event", "silence", "silence", "close")
"""By a record's `timer`."""
FIELDS = {
    "case": TEXT,
    "time": MOMENT,
    "trigger": TEXT,
    "index": COUNT,
    "model": TEXT,
    "observed": TEXT,
    "next": TEXT,
    "intention": TEXT,
    "confidence": DECIMAL,
    "state": TEXT,
    "elapsed_seconds": DECIMAL,
    "remaining_seconds": DECIMAL,
    "remaining_seconds_p10": DECIMAL,
    "remaining_seconds_p90": DECIMAL,
    "deviation_score": DECIMAL,
    "deviation": TEXT,
    "reason": TEXT,
    "pattern": TEXT,
    "deadline_risk": DECIMAL,
    "revision": COUNT,
}
NO_ESTIMATES = Sheet(FIELDS, np.zeros((len(FIELDS), 0), np.int64), dict.fromkeys(FIELDS, ()))
_LAST_MOMENT = int(np.datetime64("10000", "us").astype(np.int64)) - 1
"""RFC 3339 has no later one, and a timer may fall due after it."""
_LARGEST = 1e12

ENDING = np.dtype(
    [
        ("model", "O"),
        ("time", "i8"),
        ("index", "i8"),
        ("deviated", "?"),
        ("early", "?"),
        *((name, "f8") for name in ("life", "mean_surprise", "took", "p10", "p50", "p90")),
    ]
)
"""How a case turned out. `took` is the time that was truly left at one of its events, and `p10`, `p50` and `p90`
are what was said then. They are NaN for a case of one event."""


class Presenter:
    def __init__(self, model: Model) -> None:
        hmm, activities = model.hmm, (None, *(model.hmm.activities.symbols if model.hmm.activities else ()))
        self._timed = model.columns.time is not None
        self._words: dict[str, Words] = dict.fromkeys(Note._fields, (None,)) | {
            "trigger": TRIGGERS,
            "model": (model.id,),
            "observed": activities,
            "next": activities,
            "intention": hmm.intentions,
            "state": tuple(map(PATH_SEPARATOR.join, hmm.leaves)),
        }

    def present(self, records: Array, cases: Words, notes: dict[int, Note], revision: int) -> Sheet:
        """`notes` holds the text of those records, by position, that deviate."""
        words = self._words | {"case": cases}
        sheet = Sheet(FIELDS, _cells(records, self._timed, revision), words)
        for name, texts in zip(Note._fields, zip(*notes.values(), strict=True), strict=False):
            sheet[name][list(notes)] = len(words[name]) + np.arange(len(notes))
            words[name] = (*words[name], *texts)
        return sheet

    def endings(self, records: Array, closes: Sheet) -> Array:
        """Of `ENDING`, from the `records` of cases' last events and their `close` estimates."""
        endings = np.empty(len(records), ENDING)
        endings["model"], endings["time"], endings["index"] = (
            *self._words["model"],
            closes["time"],
            closes["index"],
        )
        endings["life"], endings["mean_surprise"] = (
            closes.numbers("elapsed_seconds"),
            records["mean_surprise"],
        )
        endings["deviated"], endings["early"] = records["raised"] > 0, records["ends_early"]
        probe = np.where(records["index"] > 1, records["probe"].T, np.nan)
        endings["p10"], endings["p50"], endings["p90"] = probe
        endings["took"] = (records["latest"] - records["probed"]) / SECOND + 0 * probe[1]
        return endings


@kernel
def _decimal(value: Any, parts: Any) -> int:
    """Rounded to whole `parts` of 1: further digits are noise, and would only lengthen every message."""
    if np.isnan(value):
        return NULL
    return int(np.rint(max(min(np.float64(value), _LARGEST), -_LARGEST) * parts)) * int(MILLION // parts)


@kernel
def _cells(records: Array, timed: bool, revision: int) -> Array:
    cells, fine, coarse = np.empty((20, len(records)), np.int64), np.int64(10_000), np.int64(1000)
    for row in range(len(records)):
        record = records[row]
        over = record.close_after == 0 or record.timer == CLOSE
        fields = (  # as in FIELDS
            row,
            min(record.time, _LAST_MOMENT) if timed else NULL,
            np.int64(record.timer),
            record.index,
            0,
            max(record.symbol + 1, 0),
            0 if over else max(record.next + 1, 0),
            np.int64(record.intention),
            _decimal(record.confidence, fine),
            np.int64(record.leaf),
            record.latest - record.began + _decimal(record.unseen, coarse) if timed else NULL,
            _decimal(record.remaining[1], coarse),
            _decimal(record.remaining[0], coarse),
            _decimal(record.remaining[2], coarse),
            _decimal(record.score, coarse),
            0,
            0,
            0,
            _decimal(record.risk, fine),
            revision,
        )
        for column, cell in enumerate(fields):
            cells[column, row] = cell
    return cells
