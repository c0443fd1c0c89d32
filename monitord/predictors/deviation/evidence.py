"""The score of a whole case: its steps' odds of being wrong, added up.

A fault mostly makes two or three steps odd, where a rare but right turn makes one, and a long case has more rare turns.
"""

import numpy as np

from monitord.kernels.compiled import kernel
from monitord.parameters import Array

_PLAIN_WEIGHT = 5.0
"""Of a step's plain share beside its chance. Longer contexts learn a fault that training held as if it were a rule."""
_LENGTH_POWER = 0.7
"""Under 1, since a long case also has more room for faults."""


@kernel
def add_odds(records: Array, previous: Array, chances: Array, shares: Array) -> None:
    """Sets `odds` and `ending_odds` of the last `len(previous)` records, which have been judged.

    `chances` and the plain `shares` [2, event] are of the step and of ending after it. Only their ratio is used, so
    that what was excused stays so.
    """
    first = len(records) - len(previous)
    for event in range(len(previous)):
        record = records[first + event]
        step = chances[0, event] / shares[0, event] if record.surprise > 0 else 1.0
        ending = chances[1, event] / shares[1, event] if record.ending > 0 else 1.0
        record.odds = np.exp(record.surprise) * (1 + _PLAIN_WEIGHT * step)
        if previous[event] >= 0:
            record.odds += records[previous[event]].odds
        record.ending_odds = np.exp(record.ending) * (1 + _PLAIN_WEIGHT * ending)


def evidence(records: Array, with_ending: Array, usual_steps: float) -> Array:
    """[record] Nats."""
    odds = np.maximum(records["odds"] + with_ending * records["ending_odds"], 1)
    return np.asarray(np.log(odds) - _LENGTH_POWER * np.log((records["index"] + 1) / usual_steps))
