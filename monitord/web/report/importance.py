"""What moves the estimates most, over all cases."""

from typing import NamedTuple

from monitord.explaining.factors import importances
from monitord.model import Model
from monitord.predictors.outcome import Outcome
from monitord.predictors.outcome.parameters import outcome_names
from monitord.predictors.remaining import Remaining

_SHOWN, _FAINT = 8, 0.02


class Ranking(NamedTuple):
    outcome: str | None
    """None for the time left."""
    topics: list[tuple[str, float]]
    """Each with the mean size of its effect, in seconds or as a chance. The largest is first."""


def rankings(model: Model) -> list[Ranking]:
    found = importances(model)
    wanted = [
        (Remaining.name, 0, None),
        *((Outcome.name, *each) for each in enumerate(outcome_names(model)[:-1])),
    ]
    ranked = []
    for predictor, quantity, outcome in wanted:
        sizes = {title: float(each[quantity]) for title, each in found.get(predictor, {}).items()}
        largest = sorted(sizes.items(), key=lambda each: -each[1])[:_SHOWN]
        if topics := [each for each in largest if each[1] > _FAINT * largest[0][1]]:
            ranked.append(Ranking(outcome, topics))
    return ranked
