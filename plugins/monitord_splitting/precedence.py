"""What a log says about the order of its activities, and how much of that a grouping into stages explains.

Each event is paired with the later events of its case, and with the activity that ends it. The pairs of one case
weigh 1 together, so long cases do not outvote short ones.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import xlogy

from monitord.events.cases import Cases
from monitord.model import Array

# Nats for a change of stage. Two lone steps tell about as much if a median wait lies between them.
_SWITCH_COST = 0.38
# Of a wait's quantile, giving how far the order of its two events is trusted. Only very short waits lose much.
_TRUST_EXPONENT = 0.25
_UNTIMED_QUANTILE = 0.25
# In long cases, pairs are taken at so many distances, each standing for those up to the next.
_LAGS = 64
_TINY = 1e-9


class Precedence(NamedTuple):
    """Weights of pairs, for an average case. The items are activities, or groups of them."""

    before: csr_array | Array
    """[earlier, later] A pair with equal times counts half each way."""
    steps: csr_array | Array
    """[earlier, later] Neighbours only."""
    endings: csr_array | Array
    """[item, the activity that ends its case]"""

    def pooled(self, stage: Array) -> "Precedence":
        """Between stages, given `stage[item]`. The result is dense."""
        member = _member(stage)
        return Precedence(
            member.T @ (self.before @ member), member.T @ (self.steps @ member), member.T @ self.endings
        )

    def score(self) -> float:
        """The log-likelihood of each pair's order and ending, given its stages, less the cost of switching.

        Within a stage either order is as likely. So parting concurrent activities gains nothing, and neither
        does parting two variants of a stage, unless they end differently.
        """
        order, ending = self._chances()
        switches = self.steps.sum() - self.steps.trace()
        return float(
            xlogy(self.before, order).sum() + xlogy(self.endings, ending).sum() - _SWITCH_COST * switches
        )

    def affinity(self, stage: Array) -> Array:
        """[item, stage] The item's part of the score if it alone moved there, and the stages' chances stayed."""
        member = _member(stage)
        order, ending = map(np.log, self.pooled(stage)._chances())
        earlier, later, neighbours = (
            pairs @ member - pairs.diagonal()[:, None] * member  # an item takes its own pairs along
            for pairs in (self.before, self.before.T, self.steps + self.steps.T)
        )
        return np.asarray(
            earlier @ order.T + later @ order + self.endings @ ending.T + _SWITCH_COST * neighbours
        )

    def _chances(self) -> tuple[Array, Array]:
        """[one, other] That the one comes first, and [item, ending]."""
        before, endings = self.before + _TINY, self.endings + _TINY
        return before / (before + before.T), endings / endings.sum(axis=1, keepdims=True)


def precedence_of(cases: Cases, item: Array) -> Precedence:
    """Given `item[event]`."""
    size, lengths = item.max() + 1, cases.lengths[cases.case]
    weight = 2 / (lengths * (lengths + 1.0) * len(cases))
    following = cases.bounds[cases.case + 1] - np.arange(len(item)) - 1
    waits = np.sort(cases.gaps[cases.gaps > 0]) if cases.columns.time else np.empty(0)

    def pairs(first: Array, lag: int, share: Array | float) -> csr_array:
        return csr_array((weight[first] * share, (item[first], item[first + lag])), shape=(size, size))

    before = csr_array((size, size))
    lags = np.unique(np.geomspace(1, lengths.max(), _LAGS).round().astype(np.int64))
    for lag, width in zip(lags[:-1], np.diff(lags), strict=True):
        first = np.flatnonzero(following >= lag)
        quantile: Array | float = _UNTIMED_QUANTILE
        if len(waits):
            wait = cases.seconds[first + lag] - cases.seconds[first]
            quantile = np.searchsorted(waits, wait, "right") / len(waits)
        forwards = (1 + quantile**_TRUST_EXPONENT) / 2
        before += width * (pairs(first, lag, forwards) + pairs(first, lag, 1 - forwards).T)
    ending = np.unique(item[cases.is_last], return_inverse=True)[1][cases.case]
    endings = csr_array((weight * cases.ended[cases.case], (item, ending)), shape=(size, ending.max() + 1))
    return Precedence(before, pairs(np.flatnonzero(following), 1, 1.0), endings)


def _member(stage: Array) -> Array:
    """[item, stage]"""
    return np.asarray(np.eye(stage.max() + 1)[stage])
