"""What a case keeps of its times, and what an estimate shows of them."""

import numpy as np

from monitord.events.batch import SECOND
from monitord.events.output.estimate_batch import DECIMAL, MOMENT, NULL
from monitord.kernels.compiled import inlined, kernel
from monitord.parameters import Array
from monitord.predictors.base import CLOSE, Output, State

_CENTURIES = 1e10
"""Seconds. No end is put further off, so that it stays a date."""


@inlined
def _microseconds(seconds: float) -> int:
    """To the millisecond, as estimates show seconds. 0 for NaN."""
    return 0 if np.isnan(seconds) else int(np.rint(np.float64(seconds) * 1000)) * (SECOND // 1000)


@kernel
def _elapsed(records: Array) -> Array:
    cells = np.empty(len(records), np.int64)
    for row, record in enumerate(records):
        cells[row] = record.latest - record.began + _microseconds(record.unseen)
    return cells


@kernel
def _expected_end(records: Array) -> Array:
    """That of a closed case is its last event."""
    cells = np.empty(len(records), np.int64)
    for row, record in enumerate(records):
        ahead = -record.waited if record.timer == CLOSE else min(record.remaining[1], _CENTURIES)
        cells[row] = NULL if np.isnan(record.remaining[1]) else record.latest + _microseconds(ahead)
    return cells


STATE = (
    State("remaining", "<f4", (3,), absent=np.nan),  # seconds: 10th, 50th and 90th percentile
    State("finished", "<f4"),  # the chance that the last event ended the case
    State("unseen", "<f4"),  # seconds that the case ran before `began`
    State("probe", "<f4", (3,), absent=np.nan),  # `remaining` at one earlier event
    State("probed", "<i8"),  # the time of that event
)
OUTPUTS = (
    Output(
        "elapsed_seconds",
        DECIMAL,
        "The time since the case began, inferred if its beginning was not seen.",
        _elapsed,
        null_where=lambda model, _: model.columns.time is None,
    ),
    Output(
        "remaining_seconds",
        DECIMAL,
        "The median time left if the case goes on, and 0 once it is judged finished.",
        "remaining",
        element=1,
    ),
    Output("remaining_seconds_p10", DECIMAL, "The lower end of its 80% interval.", "remaining", element=0),
    Output("remaining_seconds_p90", DECIMAL, "The upper end of its 80% interval.", "remaining", element=2),
    Output(
        "expected_end",
        MOMENT,
        "The median time of the case's last event; null where `remaining_seconds` is.",
        _expected_end,
    ),
    Output(
        "finished_probability",
        DECIMAL,
        "The chance that the case has already had its last event; null for a stream that never ends.",
        "finished",
        digits=4,
        null_where=lambda model, records: not model.limits.ends and ~records["final"],
    ),
)
