"""The numbers that a read-out sees: some from the case's memory, the rest from its present."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, get_args

import numpy as np
import polars as pl

from monitord.events.batch import SECOND, Batch, measured
from monitord.hmm.filtering import UNKNOWN
from monitord.hmm.observations import Vocabulary, numbers_in
from monitord.kernels.compiled import uncounted
from monitord.parameters import Array
from monitord.predictors.base import Order, Snapshots
from monitord.predictors.features.attributes import AttributeReader
from monitord.predictors.features.calendar import LocalTime
from monitord.predictors.features.feature import Feature, OfAttribute
from monitord.predictors.features.memory import DIFFERENCES, KINDS, Slots, blank_memory, remember
from monitord.units import DAY, HOUR

if TYPE_CHECKING:
    from monitord.model import Model

GAP, BLEND = "gap", "blend"
_GROWING = ("elapsed", "wait", "ago", "first")
"""The kinds that are seconds up to the present."""
OF_ATTRIBUTES = get_args(OfAttribute)
_OF_RECORD, _OF_CLOCK = ("index", "elapsed", "wait"), ("hour", "weekday", "week")
_BLOCK = 64
"""Rows that stay in the nearest cache while they are turned into columns."""


class Features:
    """Only the features asked for take room in a case's memory."""

    def __init__(self, wanted: Iterable[Feature], model: Model) -> None:
        wanted = list(dict.fromkeys(wanted))
        needed = [each._replace(kind=kind) for each in wanted for kind in DIFFERENCES.get(each.kind, ())]  # type: ignore[arg-type]
        needed += [Feature("last", each.source) for each in wanted if each.kind in OF_ATTRIBUTES]
        kept = [each for each in dict.fromkeys(wanted + needed) if each.kind in KINDS]
        self.kept = sorted(kept, key=lambda each: KINDS.index(each.kind))
        self.names = self.kept + [each for each in wanted if each.kind not in KINDS]
        self.calendar = LocalTime(model)
        self._blend = model.readout.blend if model.readout else ()
        self._attributes = {
            measured(name): AttributeReader(each, model.columns) for name, each in model.attributes.items()
        }
        self._sources: dict[str, list[str]] = {each.source: [] for each in self.kept}
        """Each with the symbols that are looked for in it."""
        for source, symbol in dict.fromkeys((each.source, each.symbol) for each in self.kept):
            if symbol is not None:
                self._sources[source].append(symbol)
        self._vocabularies = {source: Vocabulary(each) for source, each in self._sources.items() if each}
        self._looked_for = np.zeros(0)
        """[symbol] Its code in the source `activity`, which spares a second look-up. The last is for the unknown."""
        if model.hmm.activities and (activities := self._vocabularies.get("activity")):
            self._looked_for = np.append(activities.codes(pl.Series(model.hmm.activities.symbols)), UNKNOWN)
        special = {GAP, BLEND, *self._attributes, *self._vocabularies}
        self._plain = [source for source in self._sources if source not in special]
        """The sources that are numbers as they stand."""
        self._plain_columns = np.flatnonzero([source not in special for source in self._sources])
        self._others = [(column, source) for column, source in enumerate(self._sources) if source in special]
        wiring = np.array([self._wiring(each) for each in self.kept], np.int64).reshape(-1, 2)
        bounds = np.searchsorted([KINDS.index(each.kind) for each in self.kept], np.arange(len(KINDS) + 1))
        self.slots = Slots(bounds, wiring[:, 0].copy(), wiring[:, 1].copy())
        rows: dict[str, int] = {each.kind: row for row, each in enumerate(self.names)}
        self._of_record = tuple(rows.get(kind, -1) for kind in _OF_RECORD)
        self._of_clock = tuple(rows.get(kind, -1) for kind in _OF_CLOCK)
        self._days_ahead = [(row, int(each.source)) for row, each in self._of_kinds("off")]
        self._of_attributes = [
            (row, each, self.kept.index(Feature("last", each.source)))
            for row, each in self._of_kinds(*OF_ATTRIBUTES)
        ]
        own = {*KINDS, *OF_ATTRIBUTES, *_OF_RECORD, *_OF_CLOCK, "off"}
        self._supplied = [
            (row, each.kind, int(each.source)) for row, each in self._of_kinds(*rows.keys() - own)
        ]
        self._growth = np.array(
            [(each.kind in _GROWING) - (each.kind == "until") for each in self.names], np.int8
        )

    def remember(self, work: Snapshots, new: Array, steps: Order, batch: Batch, symbols: Array) -> None:
        """Fills the memory of the last rows of `work`, whose records are `new`, one for each event of `batch`."""
        if not self.kept:
            return
        signals = np.empty((len(new), len(self._sources)), np.float32)
        if self._plain:
            signals.T[self._plain_columns] = numbers_in(batch, self._plain, 1e29)
        for column, source in self._others:
            if source == GAP:
                signals[:, column] = steps.gaps
            elif source == BLEND:
                signals[:, column] = self._blended(batch)
            elif source == "activity" and len(self._looked_for):
                signals[:, column] = self._looked_for[symbols]
            elif source in self._attributes:
                signals[:, column] = self._attributes[source].signal(batch[source], new["began"])
            else:
                signals[:, column] = self._vocabularies[source].codes(batch[source], missing=np.nan)
        index = new["index"].copy()
        remember(self.slots, signals, steps.previous, steps.gaps, index, work["memory"])

    def values(self, snapshots: Snapshots, supplied: dict[str, Array]) -> Array:
        """[feature, row] float32, in the order of `names`. Predictors have `supplied` some kinds."""
        records = snapshots.records
        values = np.empty((len(self.names), len(records)), np.float32)
        _fill(records, snapshots["memory"], self._of_record, values)
        if self._of_attributes:
            elapsed = (records["latest"] - records["began"]) / SECOND
            for row, feature, slot in self._of_attributes:
                values[row] = self._attributes[feature.source].value(feature, values[slot], elapsed)
        for row, kind, number in self._supplied:
            if kind in supplied:
                values[row] = supplied[kind][number]
        self._set_calendar(values, records["latest"])
        return values

    def after(self, values: Array, times: Array, waited: Array) -> Array:
        """What the `values` at events of these `times` [row] become in `waited` [row] seconds of silence."""
        later = np.array(values, order="C")
        _grow(later, self._growth, waited.astype(np.float32))
        self._set_calendar(later, times + np.rint(waited * SECOND).astype(np.int64))
        return later

    def _blended(self, batch: Batch) -> Array | int:
        if not self._blend:
            return 0
        sensors, weights, means = zip(*self._blend, strict=True)
        excess = numbers_in(batch, list(map(measured, sensors)), 1e20).T - means
        excess[np.isnan(excess)] = 0
        return np.asarray((excess * weights).cumsum(axis=1)[:, -1])  # unlike `sum`, always in one order

    def _of_kinds(self, *kinds: str) -> list[tuple[int, Feature]]:
        return [(row, each) for row, each in enumerate(self.names) if each.kind in kinds]

    def _set_calendar(self, values: Array, times: Array) -> None:
        local = self.calendar.local_seconds(times)
        _set_clock(local, self._of_clock, values)
        for row, ahead in self._days_ahead:
            values[row] = self.calendar.days_off(local, min(ahead, 1), ahead)

    def carried(self, old: Features, memory: Array) -> Array:
        """The `memory` [row, slot] that `old` kept, in these slots. What it did not keep starts afresh."""
        carried = np.tile(blank_memory(self.slots), (len(memory), 1))
        for slot, feature in enumerate(self.kept):
            if feature in old.kept and feature.source != BLEND:  # each model has a blend of its own
                kept = memory[:, old.kept.index(feature)]
                reader, former = (each._attributes.get(feature.source) for each in (self, old))
                if reader:
                    carried[:, slot] = reader.carried(former, kept)
                elif not former or former.attribute.kind == "number":
                    carried[:, slot] = kept
        return carried

    def _wiring(self, feature: Feature) -> tuple[int, int]:
        if feature.kind in DIFFERENCES:
            left, right = (self.kept.index(feature._replace(kind=kind)) for kind in DIFFERENCES[feature.kind])  # type: ignore[arg-type]
            return left, right
        on = -1 if feature.symbol is None else self._sources[feature.source].index(feature.symbol)
        return list(self._sources).index(feature.source), on


@uncounted
def _fill(records: Array, memory: Array, places: tuple[int, ...], values: Array) -> None:
    """The memory goes into the first rows of `values`. `places` are those of `_OF_RECORD`, or -1."""
    index, elapsed, wait = places
    for first in range(0, len(records), _BLOCK):
        block = memory[first : first + _BLOCK]
        for slot in range(memory.shape[1]):
            target = values[slot, first:]
            for row in range(len(block)):
                target[row] = block[row, slot]
    for row, record in enumerate(records):
        if index >= 0:
            values[index, row] = record.index
        if elapsed >= 0:
            values[elapsed, row] = (record.latest - record.began) / SECOND
        if wait >= 0:
            values[wait, row] = 0


@uncounted
def _set_clock(local_seconds: Array, places: tuple[int, ...], values: Array) -> None:
    """`places` are the rows of `_OF_CLOCK` in `values`, or -1."""
    hour, weekday, week = places
    for row, seconds in enumerate(local_seconds):
        in_week = (seconds + 3 * int(DAY)) % int(7 * DAY)  # 1970 began on a Thursday
        if hour >= 0:
            values[hour, row] = in_week % int(DAY) / HOUR
        if weekday >= 0:
            values[weekday, row] = in_week // int(DAY)
        if week >= 0:
            values[week, row] = in_week / DAY


@uncounted
def _grow(values: Array, growth: Array, waited: Array) -> None:
    """`growth` [feature] is 1, 0 or -1."""
    for feature, sign in enumerate(growth):
        for row in range(len(waited) if sign else 0):
            values[feature, row] += np.float32(sign) * waited[row]
