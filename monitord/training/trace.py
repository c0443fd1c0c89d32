"""Whole cases through the engine's own estimator, so that training sees what the daemon will."""

import numpy as np

from monitord.engine.estimator import Estimator
from monitord.engine.rules import Rules
from monitord.engine.snapshots import Snapshots
from monitord.model import Model
from monitord.training.cases import Cases


def trace(model: Model, cases: Cases) -> Snapshots:
    """A snapshot for each event of `cases`."""
    estimator = Estimator(model, Rules().for_whole_log())
    snapshots = estimator.empty.blank(cases.events.height)
    before = np.arange(len(snapshots)) - 1
    before[cases.bounds[:-1]] = -1
    estimator.step(snapshots, before, cases.events)
    return snapshots
