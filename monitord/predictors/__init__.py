"""Everything that is estimated about a case. Each predictor is one folder; `base/predictor.py` has the interface."""

from monitord.predictors.base import Predictor
from monitord.predictors.compliance import Compliance
from monitord.predictors.deadline import Deadline
from monitord.predictors.deviation import Deviation
from monitord.predictors.explanation import Explanation
from monitord.predictors.forecast import Forecast
from monitord.predictors.health import Health
from monitord.predictors.intention import Intention
from monitord.predictors.labels import Labels
from monitord.predictors.next_activity import NextActivity
from monitord.predictors.outcome import Outcome
from monitord.predictors.remaining import Remaining
from monitord.predictors.stay import Stay
from monitord.predictors.waiting_times import WaitingTimes

PREDICTORS: list[type[Predictor]] = [
    Intention,
    NextActivity,
    Remaining,
    Deviation,
    Compliance,
    Deadline,
    Outcome,
    Forecast,
    Explanation,
    Health,
    Stay,
    Labels,
    WaitingTimes,
]
"""They are fitted, stepped and advanced in this order, so each may read the fields of those before it."""
