"""A batch as the filter reads it: the likelihood of each event under each state."""

from collections.abc import Sequence, Set
from typing import NamedTuple

import numpy as np
import polars as pl

from monitord.events.batch import Batch, measured
from monitord.events.texts import FEW
from monitord.events.values.spelling import normal_name, normal_names
from monitord.hmm.chain import Hmm
from monitord.hmm.emissions import Categorical
from monitord.hmm.filtering import UNKNOWN
from monitord.hmm.readings import Sensors, weigh_readings
from monitord.parameters import Array


class Observations(NamedTuple):
    table: Array
    """[row, state] float32 likelihoods."""
    rows: Array
    """[event] Its row of `table`, or `UNKNOWN`."""
    misfit: Array
    """[event] Nats by which even the best state falls short of a perfect fit; already divided out of `table`."""
    readings: Array
    """[event, sensor] float32: a number or a symbol's index, NaN where missing."""


class Observer:
    """Applies a chain's emissions to batches."""

    def __init__(self, hmm: Hmm) -> None:
        self._hmm = hmm
        self._symbols = {e.sensor: Vocabulary(e.symbols) for e in hmm.emissions if isinstance(e, Categorical)}
        if hmm.activities:
            self._table = np.ascontiguousarray(hmm.activities.probabilities.T, dtype=np.float32)
        else:
            self._sensors = Sensors.of(hmm.emissions)
            self._numeric = [measured(e.sensor) for e in hmm.emissions if not isinstance(e, Categorical)]
            self._numeric_slots = np.flatnonzero([not isinstance(e, Categorical) for e in hmm.emissions])

    def observe(self, batch: Batch) -> Observations:
        count = batch.height
        if self._hmm.activities:
            index = self._symbols[None].codes(batch["activity"])
            if len(unknown := (index == UNKNOWN).nonzero()[0]):  # a pasted name may hold no-break spaces
                plain = normal_names(batch["activity"].gather(unknown))
                index[unknown] = self._symbols[None].codes(plain)
            return Observations(
                self._table, index, np.zeros(count, np.float32), np.zeros((count, 0), np.float32)
            )
        readings = np.empty((count, len(self._hmm.emissions)), np.float32)
        if self._numeric:
            readings.T[self._numeric_slots] = numbers_in(batch, self._numeric, 1e30)
        for slot, emission in enumerate(self._hmm.emissions if self._symbols else ()):
            if emission.sensor in self._symbols:
                column = batch[measured(emission.sensor) if emission.sensor else "activity"]
                readings[:, slot] = self._symbols[emission.sensor].codes(column.cast(pl.String), np.nan)
        table, misfit = weigh_readings(self._sensors, readings)
        return Observations(table, np.arange(count), misfit, readings)


class Vocabulary:
    """Numbers texts by their place among some symbols."""

    def __init__(self, symbols: Sequence[str]) -> None:
        self._symbols = pl.Enum(symbols)
        normal = {normal_name(symbol): symbol for symbol in symbols}
        self._respelt = {name: normal[name] for name in normal.keys() - set(symbols)}
        """Events have their names in normal form, which a stored model's need not be."""
        self._codes: dict[str | None, int] = {symbol: code for code, symbol in enumerate(symbols)}
        self._codes |= {name: self._codes[symbol] for name, symbol in self._respelt.items()}

    def codes(self, column: pl.Series, missing: float = UNKNOWN) -> Array:
        """Each value's index among the symbols, or `UNKNOWN`."""
        if len(column) <= FEW:
            code = self._codes.get
            return np.array(
                [missing if each is None else code(each, UNKNOWN) for each in column.to_list()], type(missing)
            )
        if self._respelt:
            column = column.cast(pl.String).replace(self._respelt)
        known = column.cast(self._symbols, strict=False).to_physical()
        codes = np.nan_to_num(known.to_numpy(), nan=UNKNOWN) if known.has_nulls() else known.to_numpy()
        codes = codes.astype(np.int64)
        return np.where(column.is_null().to_numpy(), missing, codes) if column.has_nulls() else codes


def numbers_in(batch: Batch, names: Sequence[str], bound: float) -> Array:
    """[name, event] NaN where missing, and no further from 0 than `bound`."""
    numbers = np.array([batch.get_column(name).to_numpy() for name in names], np.float64)
    return np.asarray(np.maximum(np.minimum(numbers, bound, out=numbers), -bound, out=numbers))


def is_among(column: pl.Series, texts: Set[str]) -> Array:
    """[row] For a column without nulls."""
    if len(column) <= FEW:
        return np.array([each in texts for each in column.to_list()], bool)
    return column.is_in(list(texts)).to_numpy(writable=True)
