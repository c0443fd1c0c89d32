"""From the belief, and the read-out if there is one, to an intention and the confidence in it."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from monitord.hmm.summaries import greatest, totals
from monitord.parameters import Array
from monitord.predictors.boosting.forest import Trees, predict
from monitord.predictors.features.feature import Feature

if TYPE_CHECKING:
    from monitord.model import Model

_DOUBT = np.float32(0.01)
"""Added to a belief before its log is taken, so that the read-out can overrule a filter that is too sure."""


def log_odds(groups: Array, trust: float) -> Array:
    """[group, row] from the summed belief [row, group]."""
    return np.asarray(np.float32(trust) * np.log(groups.T + _DOUBT, order="C"))


def chances(odds: Array) -> Array:
    """[group, row] from log odds."""
    weights = np.exp(odds - odds.max(axis=0))
    return np.asarray(weights / sum(weights))  # not numpy's sum, whose order depends on the batch's shape


class Chooser:
    def __init__(self, model: Model, features: list[Feature]) -> None:
        hmm, readout = model.hmm, model.readout
        self._count = len(hmm.intentions)
        self._group_of = readout.groups if readout else hmm.intention_of
        self._intention_of = hmm.intention_of[np.unique(self._group_of, return_index=True)[1]]  # [group]
        self._regroups = self._intention_of.tolist() != list(range(self._count))
        self._readout = readout.intention if readout else None
        self._trees = (
            Trees.of(self._readout.forest, features) if self._readout and self._readout.forest else None
        )

    def groups(self, beliefs: Array) -> Array:
        """[row, group]"""
        return totals(beliefs, self._group_of, len(self._intention_of))

    def choose(self, groups: Array, values: Array) -> tuple[Array, Array]:
        """[row] The likeliest intention and its probability."""
        if self._readout:
            odds = log_odds(groups, self._readout.trust)
            groups = np.ascontiguousarray(
                chances(odds + predict(self._trees, values) if self._trees else odds).T
            )
        if self._regroups:
            groups = totals(groups, self._intention_of, self._count)
        chosen, confidence = greatest(groups)
        if self._readout:
            confidence = np.interp(confidence, self._readout.claimed, self._readout.earned)
        return chosen, confidence
