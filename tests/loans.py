"""A made-up log of loans whose true chances are known."""

from functools import cache

import numpy as np
import polars as pl

import monitord
from monitord.units import DAY
from tests.models import START, batch

OUTCOMES = ("approve", "decline")


def loans(count, seed=0):
    """A third are flagged, and 90% of those declined. Of the others, 60% are approved 1 to 3 days after the offer,
    20% are declined after 1 to 20, and 20% never answer. A decision is followed by a letter."""
    random, events = np.random.default_rng(seed), []
    for case, began in enumerate(np.sort(random.uniform(0, count / 20, count))):
        flagged, fate = random.random() < 1 / 3, random.random()
        steps = [
            (0, "apply"),
            (0.1, "flag" if flagged else "clear"),
            (0.2, "check"),
            (0.3, "score"),
            (0.4, "offer"),
        ]
        if fate < (0.1 if flagged else 0.6):
            steps.append((0.4 + random.uniform(1, 3), "approve+complete"))
        elif flagged or fate < 0.8:
            steps.append((0.4 + random.uniform(1, 20), "decline"))
        if len(steps) > 5:
            steps.append((steps[-1][0] + 0.1, "letter"))
        events += [(str(case), round((began + after) * DAY), activity) for after, activity in steps]
    return batch(*events).sort("time")


def opening(case, second="clear"):
    """Up to the offer, which comes 0.4 days after `START`."""
    steps = ["apply", second, "check", "score", "offer"]
    return batch(*((case, number * 0.1 * DAY, each) for number, each in enumerate(steps)))


@cache
def loans_model():
    """The log is cut at a moment, so that it lacks many of the slow refusals."""
    log = loans(2000).filter(pl.col("time").dt.epoch("s") <= START + 100 * DAY)
    return monitord.train(log, outcomes=OUTCOMES, name="loans", settings={"max_leaves": 8})
