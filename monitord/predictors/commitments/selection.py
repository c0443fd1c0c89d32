"""The cases that a service level or a rule applies to, by the latest value of each attribute."""

import operator

import numpy as np
import polars as pl

from monitord.events.batch import Batch, measured
from monitord.kernels.compiled import kernel
from monitord.parameters import Array
from monitord.predictors.base import Step
from monitord.predictors.base.commitments import Choice, Value, When
from monitord.predictors.features.attributes import as_text

_COMPARISONS = {"at_least": operator.ge, "above": operator.gt, "at_most": operator.le, "below": operator.lt}


class Selection:
    """A case keeps a bit for each attribute that fits."""

    def __init__(self, when: When) -> None:
        self.when, self._all = when, (1 << len(when)) - 1

    def follow(self, step: Step, fitting: Array) -> None:
        """Fills the events' rows of `fitting` [working row]."""
        if self.when:
            given, fit = np.zeros((2, len(step.new)), np.int64)
            for bit, (name, choice) in enumerate(self.when.items()):
                values = attribute(step.batch, name)
                given |= values.is_not_null().to_numpy().astype(np.int64) << bit
                fit |= _fits(values, choice).fill_null(False).to_numpy().astype(np.int64) << bit
            _keep_latest(fitting, step.order.previous, given, fit)

    def applies(self, fitting: Array) -> Array:
        return np.asarray(fitting == self._all)


def attribute(batch: Batch, name: str) -> pl.Series:
    """[event] As text, and null where it has none."""
    values = batch.get_column(measured(name), default=None)
    return pl.repeat(None, batch.height, dtype=pl.String, eager=True) if values is None else as_text(values)


def folded(texts: pl.Series) -> pl.Series:
    """Without capitals, spaces around it, or another way to write the same letter or space."""
    return texts.str.normalize("NFKC").str.strip_chars().str.to_lowercase()


def _fits(values: pl.Series, choice: Choice) -> pl.Series:
    fits = values.is_not_null()
    if choice.among:
        fits &= _is_among(values, choice.among)
    if choice.other_than:
        fits &= ~_is_among(values, choice.other_than)
    for name, bound in choice.bounds.items():
        fits &= _COMPARISONS[name](values.cast(pl.Float64, strict=False).fill_nan(None), bound)
    return fits


def _is_among(values: pl.Series, listed: tuple[Value, ...]) -> pl.Series:
    """Numbers are compared as numbers. Texts are compared once they are `folded`."""
    texts = pl.Series([str(each) for each in listed if not isinstance(each, float)], dtype=pl.String)
    found = folded(values).is_in(folded(texts).implode())
    if numbers := [each for each in listed if isinstance(each, float)]:
        found |= values.cast(pl.Float64, strict=False).is_in(numbers).fill_null(False)
    return found


@kernel
def _keep_latest(fitting: Array, previous: Array, given: Array, fit: Array) -> None:
    first = len(fitting) - len(previous)
    for event, last in enumerate(previous):
        fitting[first + event] = fit[event] | (fitting[last] & ~given[event] if last >= 0 else 0)
