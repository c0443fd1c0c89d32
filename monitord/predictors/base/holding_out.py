"""Which events are left out together when a fit is judged on its own training log."""

import numpy as np

from monitord.events.cases import Cases
from monitord.parameters import Array
from monitord.units import DAY

_STRETCH_EVENTS = 1000
"""In a stream without times, this many events stand for a day."""
_ALIKE = 1.5
_STRETCHES = 20
"""The fewest parts into which a stream is cut."""


def held_out_units(cases: Cases) -> tuple[Array, float]:
    """[event] What is held out together, and how many cases or, for a stream, days there are in all."""
    if cases.ended.any():
        return cases.case, len(cases)
    events = cases.events.height
    days = cases.gaps.sum() / DAY if cases.is_dated else 0
    exposure = float(days) or events / _STRETCH_EVENTS
    return np.arange(events) * min(max(_STRETCHES, round(exposure)), events) // events, exposure


def recurring(gaps: Array) -> float:
    """The longest of `gaps` that came about as long a second time. An outage is not to be expected again."""
    ranked = np.sort(gaps)[::-1][: len(gaps) // 100 + 1]
    return float(ranked[np.append(ranked[:-1] <= _ALIKE * ranked[1:], True).argmax()])
