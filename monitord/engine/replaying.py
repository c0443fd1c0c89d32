"""An engine for a finished log, whose memory depends on the open cases and not on the log's length."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import polars as pl

from monitord.engine.checks import DeviationCheck
from monitord.engine.engine import Engine
from monitord.events.batch import Batch, times_of
from monitord.events.files.parts import Parts
from monitord.events.output.estimate_batch import EstimateBatch
from monitord.events.texts import Texts, hashes
from monitord.model import Array, Model
from monitord.predictors.base.rules import Rules
from monitord.predictors.base.snapshots import CLOSED

EVENTS_AT_ONCE = 16_384
"""As many as the engine steps at once, which spares it joining their estimates."""
MOST_CLOSED = 200_000
"""After so many more cases have closed, it looks for some to forget."""


class Replay(Engine):
    """A closed case may resume, so it is forgotten only once the log has no more events for it."""

    def __init__(
        self, model: Model, rules: Rules | None, events: Parts, checks: Sequence[DeviationCheck] = ()
    ) -> None:
        """`events` are in order of time."""
        super().__init__(model, (rules or Rules()).for_whole_log(), checks)
        self._events, self._done, self._kept = events, 0, 0

    def run(self, until: int | None = None, midway: bool = False) -> Iterator[EstimateBatch]:
        """The estimates for the events up to a time, or for all."""
        for batch in self._events.slices(EVENTS_AT_ONCE):
            due: Batch = batch if until is None else batch.filter(times_of(batch) <= until)
            yield self.process(due, midway).batch
            if len(due) < len(batch):
                return
            self._done += len(batch)
            self._forget_finished()

    def _forget_finished(self) -> None:
        table = self._state.groups[-1].table
        if table.counts[CLOSED].sum() < self._kept + MOST_CLOSED:
            return
        rows, (known, last) = table.having(CLOSED), self._last_events
        finished = last[known.searchsorted(hashes(table.names.at(rows)))] < self._done
        for some in np.array_split(rows[finished], len(rows) // EVENTS_AT_ONCE + 1):
            table.forget(some)
        self._kept = int(np.count_nonzero(~finished))

    @cached_property
    def _last_events(self) -> tuple[Array, Array]:
        """The cases' hashes in order, and the place of each one's last event. Two that collide take the later."""
        found, start = [], 0
        for cases in self._events.column("case"):
            part = pl.DataFrame(
                {"hash": hashes(Texts.of(cases)), "last": np.arange(start, start := start + len(cases))}
            )
            found.append(part.unique("hash", keep="last"))
            if sum(map(len, found)) > 2 * len(found[0]):
                found = [pl.concat(found).group_by("hash").max()]
        whole = pl.concat(found).group_by("hash").max().sort("hash")
        return whole["hash"].to_numpy(), whole["last"].to_numpy()
