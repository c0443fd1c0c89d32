"""Columns that name or number cases and events, and say nothing of them."""

import re

import numpy as np

from monitord.training.attributes.column import Column
from monitord.training.attributes.dependence import FEWEST, rank_correlation

_UNIQUE = 0.9
_DENSE = 10
"""Unique whole numbers in a range of at most so many times their count were handed out, not measured."""
_RUNNING = 0.95
_NAMED_AS_ID = re.compile(r"\b(id|uuid|guid|key|nr|no|number)$")


def why_an_id(column: Column) -> str | None:
    """The rest of a sentence that begins with the column's name, or None if it is no id."""
    cases, values = column.cases, column.given[column.changes]
    if len(values) < FEWEST or column.kind == "date":
        return None
    is_unique = len(np.unique(values)) >= _UNIQUE * len(values)
    if is_unique and (
        column.kind == "category"
        or (column.is_whole and _NAMED_AS_ID.search(column.words))
        or (column.is_whole and len(np.unique(values)) == len(values) > np.ptp(values) / _DENSE)
    ):
        return "is an id"
    if column.kind == "number":
        index = np.arange(len(cases.case)) - cases.bounds[cases.case]
        orders = [cases.case, *([cases.seconds] if cases.is_dated else [])]
        if any(rank_correlation(column.given, order) >= _RUNNING for order in orders):
            return "is a running number"
        if column.is_whole and np.ptp((column.given - index)[column.present]) == 0 < np.ptp(values):
            return "is a running number"
    return None
