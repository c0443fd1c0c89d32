"""Measures of how fully one column follows from another."""

import numpy as np
import polars as pl

from monitord.parameters import Array

FEWEST = 20
"""Rows on which anything is concluded."""
_FEWEST_DISTINCT = 6
_MOST_RANKED = 2000
_FEWEST_DIFFERENCES = 12
_INTERLEAVED = 0.08
"""Ranges may have so many borders, as a share of those in no order."""


def rank_correlation(values: Array, others: Array) -> float:
    """Spearman's, without its sign, where both are known. 0 for few distinct `values`, which may agree by design."""
    known = np.flatnonzero(np.isfinite(values) & np.isfinite(others))
    known = known[:: len(known) // _MOST_RANKED + 1]
    values, others = values[known], others[known]
    if len(known) < FEWEST or len(np.unique(values)) < _FEWEST_DISTINCT or np.ptp(others) == 0:
        return 0.0
    return float(abs(np.corrcoef([pl.Series(each).rank().to_numpy() for each in (values, others)])[0, 1]))


def mostly_rises_with(values: Array, others: Array) -> bool:
    """Whether most rows lie exactly on one rising curve. With any noise, neighbours in `others` fall in any order."""
    known = np.flatnonzero(np.isfinite(values) & np.isfinite(others))
    steps = np.diff(values[known][np.unique(others[known], return_index=True)[1]])
    rises, changes = (steps > 0).sum(), np.count_nonzero(steps)
    return bool(changes >= 2 * FEWEST and rises / changes >= max(0.7, 0.5 + 2.5 / np.sqrt(changes)))


def variance_left(values: Array, facts: Array) -> float:
    """The share that a linear function of `facts` [row, fact] leaves unexplained, allowing for their number."""
    known = np.isfinite(values)
    values, facts = values[known], np.column_stack([facts[known], np.ones(known.sum())])
    freedom = len(values) - facts.shape[1]
    if freedom < FEWEST or len(np.unique(values)) < _FEWEST_DISTINCT:
        return 1.0
    errors = values - facts @ np.linalg.lstsq(facts, values)[0]
    return float((errors**2).sum() / freedom / values.var())


def doubt_left(labels: Array, facts: Array, known: Array) -> float:
    """How often rows with equal `facts` differ in their `labels`, as a share of how often rows with equal `known` do.

    It is 0 where the facts decide the label, and 1 where they tell nothing new or too few rows share theirs.
    """
    rows, differs = _differences(labels, facts)
    usual = np.zeros(len(labels), bool)
    compared, differs_anyway = _differences(labels, known)
    usual[compared] = differs_anyway
    expected = usual[rows].sum()
    return float(differs.sum() / expected) if expected >= _FEWEST_DIFFERENCES else 1.0


def _differences(labels: Array, groups: Array) -> tuple[Array, Array]:
    """The rows that have an earlier one in their group, and whether each differs from the latest such."""
    order = np.argsort(groups, kind="stable")
    same = groups[order[1:]] == groups[order[:-1]]
    rows, earlier = order[1:][same], order[:-1][same]
    return rows, labels[rows] != labels[earlier]


def are_ranges(labels: Array, seconds: Array) -> bool:
    """Whether each label has its own range of `seconds`, with borders that cut through the thick of them.

    The durations that a cause sets lie in humps instead, and thin out toward the border between two.
    """
    known = np.flatnonzero(seconds > 0)
    distinct, chosen = np.unique(seconds[known], return_index=True)
    ordered, logs = labels[known[chosen]], np.log(distinct)
    borders, usual = (
        np.flatnonzero(np.diff(ordered)),
        np.count_nonzero(np.diff(labels[np.sort(known[chosen])])),
    )
    if usual < FEWEST or not 0 < len(borders) <= _INTERLEAVED * usual:
        return False
    humps = [logs[ordered == each] for each in set(ordered[[*borders, -1]])]
    within, reach = [spread(hump) / (0.8 * len(hump)) for hump in humps], min(map(len, humps)) // 8 + 2
    across = logs.take(borders + reach, mode="clip") - logs.take(borders - reach + 1, mode="clip")
    # Humps that overlap a little interleave too, so only exact borders get the benefit of the doubt.
    widest = 2 * max(within) if len(borders) < len(humps) else 1.3 * min(within)
    return bool(np.median(across) / (2 * reach - 1) <= widest)


def spread(values: Array) -> float:
    """The width of the middle 80%."""
    return float(np.ptp(np.quantile(values, [0.1, 0.9])))
