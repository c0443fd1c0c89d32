"""What a predictor is, and what it is given."""

from monitord.predictors.base.declarations import (
    Carry,
    Condition,
    Kind,
    Output,
    State,
    Timer,
    activity_words,
    renumbered,
)
from monitord.predictors.base.predictor import Predictor, Setup, Training
from monitord.predictors.base.scoring import Scored, Scores
from monitord.predictors.base.snapshots import CLOSE, NO_DEVIATION, Snapshots
from monitord.predictors.base.steps import Inputs, Order, Silence, Step
from monitord.predictors.base.waiting import Waiting
from monitord.predictors.base.wording import Note, Row, Wording

__all__ = [
    "CLOSE",
    "NO_DEVIATION",
    "Carry",
    "Condition",
    "Inputs",
    "Kind",
    "Note",
    "Order",
    "Output",
    "Predictor",
    "Row",
    "Scored",
    "Scores",
    "Setup",
    "Silence",
    "Snapshots",
    "State",
    "Step",
    "Timer",
    "Training",
    "Waiting",
    "Wording",
    "activity_words",
    "renumbered",
]
