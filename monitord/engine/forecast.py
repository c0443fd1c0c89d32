"""Times: how long a case has run and has left, and how much silence means what."""

import numpy as np

from monitord.engine.snapshots import Snapshots
from monitord.events.batch import SECOND
from monitord.inference.durations import Mixture, quantiles
from monitord.model import Array, Clocks

LEVELS = (0.1, 0.5, 0.9)
SURE = 0.98
"""The chance of having finished at which a case is closed."""
USUAL = 0.99
"""The quantile of the gap that `Limits.patience` multiplies."""
_SHORTEST_STALL = 1.0


class Forecaster:
    def __init__(self, clocks: Clocks) -> None:
        self._gap, self._remaining, self._elapsed = map(
            Mixture.of, (clocks.gap, clocks.remaining, clocks.elapsed)
        )

    def remaining(self, snapshots: Snapshots, silence: Array) -> Array:
        """[row, level] Seconds left after `silence` more seconds, for a case that goes on."""
        return np.asarray(_ask(self._remaining, snapshots, LEVELS, silence)[0] - silence[:, None])

    def unseen(self, snapshots: Snapshots) -> Array:
        """[row] The median of the seconds that a case ran before its first event was seen."""
        age = (snapshots.records["latest"] - snapshots.records["began"]) / SECOND
        return np.asarray(_ask(self._elapsed, snapshots, [0.5], age)[0][:, 0] - age)

    def finished(self, snapshots: Snapshots, silence: Array) -> Array:
        """[row] The chance that the last event ended the case, given `silence` seconds without another."""
        ended = snapshots.records["finished"].astype(np.float64)
        # Some cases outlast every gap in training, so silence alone never proves an ending.
        waiting = (1 - ended) * _ask(self._gap, snapshots, [], silence)[1].clip(min=1e-3)
        return np.asarray(ended / (ended + waiting))

    def waits(self, snapshots: Snapshots) -> tuple[Array, Array]:
        """[row] Seconds: the usual limit of the gap, and the silence that makes an ending `SURE`, if any does."""
        ended = snapshots.records["finished"].astype(np.float64).clip(max=SURE)
        outlasting = ended * (1 - SURE) / (SURE * (1 - ended))
        levels = np.column_stack([np.full(len(ended), USUAL), (1 - outlasting).clip(0, 0.999)])
        usual, sure = _ask(self._gap, snapshots, levels, np.zeros(len(ended)))[0].T
        return usual.clip(min=_SHORTEST_STALL), np.where(outlasting < 1e-3, np.inf, sure.clip(min=1e-3))


def _ask(mixture: Mixture, snapshots: Snapshots, levels: object, beyond: Array) -> tuple[Array, Array]:
    levels = np.asarray(levels, np.float64)
    rows = np.array(np.broadcast_to(levels, (len(snapshots), levels.shape[-1])), order="C")
    return quantiles(mixture, snapshots.beliefs, snapshots.records["symbol"].astype(np.int64), rows, beyond)
