"""Whether the chances of outcomes tell cases apart, and come true as often as they say."""

import numpy as np
import scipy

from monitord.events.cases import Cases
from monitord.parameters import Array
from monitord.predictors.base import Snapshots
from monitord.predictors.base.scoring import FITTED_HERE, Scores, aligned, calibration_error
from monitord.predictors.outcome.labels import labels_of
from monitord.predictors.outcome.parameters import Outcomes


def score(outcomes: Outcomes, cases: Cases, traced: Snapshots) -> Scores | None:
    """Over the cases that end in the log, as the others would add only outcomes that come early."""
    labels, ended = labels_of(cases, outcomes.activities), cases.ended[cases.case]
    truth, chances = labels.outcome[cases.case], traced["outcome_chances"].astype(np.float64)
    # Nobody is told that an event is the last, so the chances must hold there too.
    open_, before = ended & ~traced["reached"], ended & labels.undecided(cases)
    if not before.any():
        return None

    def of(number: int) -> Scores:
        came, symbols = truth == number, cases.symbols[before]
        lookup = np.bincount(symbols, came[before])[symbols] / np.bincount(symbols)[symbols]
        return {
            "share": float((labels.outcome[cases.ended] == number).mean()),
            "auc": auc(chances[before, number], came[before]),
            "lookup_auc": auc(lookup, came[before]),
            "calibration_error": calibration_error(chances[open_, number], came[open_]),
        }

    return {
        "events": int(before.sum()),
        "accuracy": float((traced["outcome"] == truth)[before].mean()),
        "outcomes": {name: of(number) for number, name in enumerate(outcomes.names)},
    }


def auc(chances: Array, came: Array) -> float | None:
    """How often an outcome that came had a higher chance than one that did not."""
    yes, no = int(came.sum()), int((~came).sum())
    return float((scipy.stats.rankdata(chances)[came].mean() - (yes + 1) / 2) / no) if yes and no else None


def text(scores: Scores) -> list[str]:
    def cells(each: Scores) -> list[str]:
        areas = ("" if each[key] is None else f"{each[key]:.3f}" for key in ("auc", "lookup_auc"))
        return [f"{each['share']:.1%}", *areas, f"{each['calibration_error']:.1%}"]

    rows = [[name, *cells(each)] for name, each in scores["outcomes"].items()]
    return [
        f"Outcome, at the {scores['events']:,} events before it is settled: {scores['accuracy']:.1%} right",
        *aligned([["", "of cases", "AUC", "by last activity", "chances off by"], *rows]),
        f"  {FITTED_HERE}",
    ]
