"""How closed cases turned out, for the daemon's calibration and its watch on drift. It reads rows by field name."""

import numpy as np

from monitord.events.batch import SECOND
from monitord.model import Array, Model

ENDING = np.dtype(
    [
        ("model", "O"),
        ("time", "i8"),
        ("index", "i8"),
        ("probed", "i8"),
        ("deviated", "?"),
        ("early", "?"),
        *((name, "f8") for name in ("mean_surprise", "took", "p10", "p50", "p90")),
    ]
)
"""How a case turned out. `took` is the time that was truly left at one of its events, which came at `probed`, and
`p10`, `p50` and `p90` are what was said then. They are NaN for a case of one event."""


def endings_of(model: Model, records: Array, times: Array) -> Array:
    """Of `ENDING`, from the `records` of cases' last events and the `times` of their `close` estimates."""
    endings = np.empty(len(records), ENDING)
    endings["model"], endings["time"], endings["index"] = model.id, times, records["index"]
    endings["probed"], endings["mean_surprise"] = records["probed"], records["mean_surprise"]
    endings["deviated"], endings["early"] = records["raised"] > 0, records["ends_early"]
    has_probe = records["index"] > 1
    endings["p10"], endings["p50"], endings["p90"] = probe = np.where(has_probe, records["probe"].T, np.nan)
    endings["took"] = np.where(np.isnan(probe[1]), np.nan, (records["latest"] - records["probed"]) / SECOND)
    return endings
