"""The chance of missing a deadline, and the silence after which it reaches the level of a warning."""

from collections.abc import Callable

import numpy as np

from monitord.parameters import Array
from monitord.predictors.remaining import TimeLeft

_HALVINGS = 9
"""The alarm rings at most 0.2% of the time to the deadline after the risk has reached its level."""


def risk(left: TimeLeft | None, waited: Array, due: Array) -> Array:
    """[row] The chance that a case's last event comes more than `due` seconds after its latest, `waited` ago."""
    if not left:
        return np.where(due < 0, 1, np.nan)
    return np.where(due < 0, 1, (1 - left.finished) * left.outlasting(due - waited))


def silence_until(
    is_high: Callable[[Array, Array], Array], rows: Array, latest: Array, longest: Array
) -> Array:
    """[row] The seconds of silence from which `is_high(rows, seconds)`. Infinite unless it is before `latest`.

    The search stops once it is known to exceed `longest` [row].
    """
    low, high = np.zeros(len(rows)), np.full(len(rows), np.inf)
    # The search gives no wait shorter than its finest step, and the case's next event may come before that.
    if len(asked := np.flatnonzero(latest / 2**_HALVINGS <= longest)):
        high[asked] = np.where(is_high(rows[asked], latest[asked]), latest[asked], np.inf)
    for _ in range(_HALVINGS):
        if not len(asked := np.flatnonzero(np.isfinite(high) & (low <= longest))):
            break
        middle = (low[asked] + high[asked]) / 2
        above = is_high(rows[asked], middle)
        high[asked[above]], low[asked[~above]] = middle[above], middle[~above]
    return np.where(high < latest, high, np.inf)
