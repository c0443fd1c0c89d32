"""The chance of missing a deadline, and the silence after which it reaches the level of a warning."""

import math
from collections.abc import Callable

import numpy as np

from monitord.parameters import Array
from monitord.predictors.remaining import TimeLeft

_HALVINGS = 9
"""The alarm rings at most 0.2% of the time to the deadline after the risk has reached its level."""
_CHEAP = 200
"""So many rows cost `is_high` about as much as calling it does."""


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
    left = _HALVINGS
    while left and len(asked := (np.isfinite(high) & (low <= longest)).nonzero()[0]):
        halvings = min(max(int(math.log2(_CHEAP / len(asked))), 1), left)
        low[asked], high[asked] = _narrowed(is_high, rows[asked], low[asked], high[asked], halvings)
        left -= halvings
    return np.where(high < latest, high, np.inf)


def _narrowed(
    is_high: Callable[[Array, Array], Array], rows: Array, low: Array, high: Array, halvings: int
) -> tuple[Array, Array]:
    """`low` and `high` after so many `halvings`. It asks at once about every wait that they could try."""
    steps = [2**power for power in reversed(range(halvings))]
    waits = np.empty((2**halvings + 1, len(rows)))
    waits[0], waits[-1] = low, high
    for step in steps:
        waits[step :: 2 * step] = (waits[: -1 : 2 * step] + waits[2 * step :: 2 * step]) / 2
    inner = waits[1:-1]
    below = ~is_high(np.tile(rows, len(inner)), inner.ravel()).reshape(inner.shape)
    point, each = np.zeros(len(rows), np.int64), np.arange(len(rows))
    for step in steps:
        point += step * below[point + (step - 1), each]
    return waits[point, each], waits[point + 1, each]
