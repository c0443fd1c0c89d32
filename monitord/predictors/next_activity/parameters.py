"""What followed each recent past in training, and what refines that, as the model file holds them."""

import numpy as np
from pydantic import Field

from monitord.parameters import Array, Floats, Integers, Part, require, require_shape
from monitord.predictors.boosting.forest import Forest
from monitord.predictors.next_activity.keys import LEVELS, NOTHING, key_after
from monitord.predictors.next_activity.waits import Waits


class NextSteps(Part):
    classes: Integers
    """[activity] The output of `forest` that is added to its log chance."""
    forest: Forest | None = None
    waits: Waits | None = None
    """None for a log without times."""

    def check(self, activities: int) -> None:
        require_shape("the classes of next activities", self.classes, activities)
        in_range = (self.classes >= 0) & (self.classes < (self.forest.outputs if self.forest else activities))
        require(bool(in_range.all()), "a next activity's class is out of range")
        if self.waits:
            self.waits.check(activities)


class NGrams(Part):
    """The back-off, under the key `contexts`."""

    counted: Integers
    """[activity] 1 if its count is part of the last level; 0 if it repeats freely, and only having happened is."""
    floor: float = Field(ge=0, le=1)
    """The share of the chain's forecast that is spread evenly."""
    novelty: float = Field(ge=0)
    """Nats: how rarely a case ends with counts that are new, or 0 if that is common. Such a case adds it to its
    closing score."""
    strength: Floats
    """[level] Observations that the level below is worth."""
    discount: Floats
    """[level] Taken off each count and left to the level below."""
    keys: Integers
    """[context] Its hash."""
    level: Integers
    """[context]"""
    bounds: Integers
    """[context + 1] Its entries in `symbols` and `counts`, commonest first."""
    symbols: Integers
    """[entry] An activity, or their number for the end of the case."""
    counts: Integers

    def check(self, activities: int) -> None:
        contexts, entries = self.keys.size, self.symbols.size
        for name, size in (
            ("counted", activities),
            ("strength", LEVELS),
            ("discount", LEVELS),
            ("keys", contexts),
            ("level", contexts),
            ("bounds", contexts + 1),
            ("symbols", entries),
            ("counts", entries),
        ):
            require_shape(f"the n-grams' {name}", getattr(self, name), size)
        in_range = (
            (self.bounds[0] == 0) & (self.bounds[-1] == entries),
            self.bounds[1:] > self.bounds[:-1],
            (self.level >= 0) & (self.level < LEVELS),
            (self.symbols >= 0) & (self.symbols <= activities) & (self.counts > 0),
            (self.strength > 0) & (self.discount >= 0) & (self.discount <= 1),
        )
        require(all(each.all() for each in in_range), "the n-grams hold a value out of range")

    def totals(self) -> Array:
        """[activity or end] How often each happened in training, but for those after the very rarest activities."""
        is_lowest = self.level.repeat(np.diff(self.bounds)) == 0
        return np.bincount(self.symbols, self.counts * is_lowest, len(self.counted) + 1)

    def followers(self, symbol: int) -> Array:
        """[activity or end] How often each came directly after `symbol` in training."""
        counts = np.zeros(len(self.counted) + 1)
        for context in np.flatnonzero(self.keys == key_after(symbol)):
            entries = slice(*self.bounds[context : context + 2])
            counts[self.symbols[entries]] = self.counts[entries]
        return counts

    def successions(self) -> Array:
        """[activity or start, activity or end] How often the second came directly after the first in training."""
        return np.array([self.followers(symbol) for symbol in (*range(len(self.counted)), NOTHING)])
