"""Counting the values of attributes that a model has to do without."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

import numpy as np

from monitord.events.batch import Batch, measured
from monitord.events.values.conversion import MISSING, NEW, UNREADABLE
from monitord.hmm.filtering import UNKNOWN
from monitord.predictors.features.attributes import AttributeReader

if TYPE_CHECKING:
    from monitord.model import Model

CAUSES = MISSING, NEW, UNREADABLE
_WORDS = {
    MISSING: "is missing from {}",
    NEW: "has a value that training never saw in {}",
    UNREADABLE: "cannot be read in {}",
}


class LackingValues:
    def __init__(self, model: Model) -> None:
        self._names = model.columns.attributes
        self._readers = {
            name: AttributeReader(each, model.columns) for name, each in model.attributes.items()
        }

    def count(self, batch: Batch) -> Counter[tuple[str, str]]:
        """Events by attribute and cause. A value is missing only from an activity that usually has one."""
        counts: Counter[tuple[str, str]] = Counter()
        for name in self._names:
            column, reader = batch[measured(name)], self._readers.get(name)
            absent = column.is_null().to_numpy()
            sent_with = reader.attribute.sent_with if reader and absent.any() else None
            expected = True if sent_with is None else batch["activity"].is_in(sent_with).to_numpy()
            counts[name, MISSING] = int((absent & expected).sum())
            if reader or column.dtype.is_float():
                values = reader.read(column) if reader else column.to_numpy()
                counts[name, UNREADABLE] = int((np.isnan(values) & ~absent).sum())
                if reader and reader.attribute.kind == "category":
                    counts[name, NEW] = int((values == UNKNOWN).sum())
        return +counts


def lacking_in_words(counts: Counter[tuple[str, str]], events: int) -> list[str]:
    return [
        f"{name!r} {_WORDS[cause].format(f'{count:,} of {events:,} events')}, so the model does without it there"
        for (name, cause), count in counts.items()
    ]
