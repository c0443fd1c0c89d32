"""The numbers that a read-out sees: some from the case's memory, the rest from its present."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, get_args

import numpy as np
import polars as pl

from monitord.events.batch import SECOND, Batch, measured
from monitord.hmm.filtering import UNKNOWN
from monitord.hmm.observations import Vocabulary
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
        wiring = np.array([self._wiring(each) for each in self.kept], np.int64).reshape(-1, 2)
        bounds = np.searchsorted([KINDS.index(each.kind) for each in self.kept], np.arange(len(KINDS) + 1))
        self.slots = Slots(bounds, wiring[:, 0].copy(), wiring[:, 1].copy())

    def remember(self, work: Snapshots, steps: Order, batch: Batch, symbols: Array) -> None:
        """Fills the memory of the last rows of `work`, one for each event of `batch`."""
        if not self.kept:
            return
        new = work.tail(batch.height).records
        signals = np.empty((batch.height, len(self._sources)), np.float32)
        for column, source in enumerate(self._sources):
            if source == GAP:
                signals[:, column] = steps.gaps
            elif source == BLEND:
                signals[:, column] = sum(
                    weight * np.nan_to_num(batch[measured(sensor)].to_numpy().clip(-1e20, 1e20) - mean)
                    for sensor, weight, mean in self._blend
                )
            elif source == "activity" and len(self._looked_for):
                signals[:, column] = self._looked_for[symbols]
            elif source in self._attributes:
                signals[:, column] = self._attributes[source].signal(batch[source], new["began"])
            elif source in self._vocabularies:
                signals[:, column] = self._vocabularies[source].codes(batch[source], missing=np.nan)
            else:
                signals[:, column] = batch[source].to_numpy().clip(-1e29, 1e29)
        index = new["index"].copy()
        remember(self.slots, signals, steps.previous, steps.gaps, index, work["memory"])

    def values(self, snapshots: Snapshots, supplied: dict[str, Array]) -> Array:
        """[feature, row] float32, in the order of `names`. Predictors have `supplied` some kinds."""
        records = snapshots.records
        values = np.empty((len(self.names), len(records)), np.float32)
        values[: len(self.kept)] = snapshots["memory"].T
        elapsed = (records["latest"] - records["began"]) / SECOND
        for row, feature in enumerate(self.names[len(self.kept) :], len(self.kept)):
            if feature.kind == "index":
                values[row] = records["index"]
            elif feature.kind == "elapsed":
                values[row] = elapsed
            elif feature.kind == "wait":
                values[row] = 0
            elif feature.kind in OF_ATTRIBUTES:
                kept = values[self.kept.index(Feature("last", feature.source))]
                values[row] = self._attributes[feature.source].value(feature, kept, elapsed)
            elif feature.kind in supplied:
                values[row] = supplied[feature.kind][int(feature.source)]
        self._set_calendar(values, records["latest"])
        return values

    def after(self, values: Array, times: Array, waited: Array) -> Array:
        """What the `values` at events of these `times` [row] become in `waited` [row] seconds of silence."""
        later = np.array(values, order="C")
        later[[each.kind in _GROWING for each in self.names]] += waited.astype(np.float32)
        later[[each.kind == "until" for each in self.names]] -= waited.astype(np.float32)
        self._set_calendar(later, times + np.round(waited * SECOND).astype(np.int64))
        return later

    def _set_calendar(self, values: Array, times: Array) -> None:
        local = self.calendar.local_seconds(times)
        week = (local + 3 * int(DAY)) % int(7 * DAY)  # 1970 began on a Thursday
        for row, feature in enumerate(self.names[len(self.kept) :], len(self.kept)):
            match feature.kind:
                case "hour":
                    values[row] = week % int(DAY) / HOUR
                case "weekday":
                    values[row] = week // int(DAY)
                case "week":
                    values[row] = week / DAY
                case "off":
                    ahead = int(feature.source)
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
