"""What was expected of each reading by itself, and why a sensor was a suspect. For showing; no record depends on it."""

from typing import NamedTuple

import numpy as np

from monitord.parameters import Array
from monitord.predictors.health.charts import standardised
from monitord.predictors.health.parameters import JUMP, READING, SHIFT, Normal
from monitord.predictors.health.state import JUDGED

GROUNDS = ("level", "average", "change", "relation")
"""Why a reading was unexpected: the first of the sensor's own signals to be beyond its limit, or else none of them."""
_CHARTS = [READING, SHIFT, JUMP]
"""In the order of `GROUNDS`."""


class Bands(NamedTuple):
    """[event, sensor]"""

    expected: Array
    """NaN where the reading was not judged."""
    margin: Array
    """How far a reading may lie from that, if its chart had no other sensor."""
    average: Array
    """How far the moving average of the readings lies from it."""
    average_margin: Array
    grounds: Array
    """Of `GROUNDS`. It means something where the sensor became a suspect."""


def bands(normal: Normal, modes: Array, sensors: Array) -> Bands:
    """From the state after each event: its machine's `modes` [event] and its `sensors` [event, sensor]."""
    deviations = np.sqrt(np.linalg.inv(normal.modes.precision).diagonal(axis1=2, axis2=3))
    limits = (deviations * normal.limits[:, None] / standardised(1.0, 1)).transpose(0, 2, 1)[modes]
    spread, sound = normal.modes.spread[modes], sensors["sound"] > 0
    # The state's own `expected` is that of the next reading, and for a suspect it leans on the other sensors.
    expected = np.where(
        sound, sensors["last"] - spread * sensors["signals"][..., READING], sensors["expected"]
    )
    judged = (sensors["readings"] >= JUDGED) & (sensors["deferred"] == 0)
    beyond = (np.abs(sensors["signals"]) > limits)[..., _CHARTS]
    beyond[..., GROUNDS.index("average")] &= normal.sensors.wandering == 0
    grounds = np.where(beyond.any(axis=2), beyond.argmax(axis=2), GROUNDS.index("relation"))
    return Bands(
        np.where(judged, expected, np.nan),
        spread * limits[..., READING],
        spread * sensors["signals"][..., SHIFT],
        spread * limits[..., SHIFT],
        grounds,
    )
