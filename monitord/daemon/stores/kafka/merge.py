"""Merges the records of several partitions by event time, keeping each partition's own order."""

from collections.abc import Collection, Sequence

import numpy as np
import polars as pl

from monitord.daemon.messages.records import Records
from monitord.daemon.stores.kafka.client.batches import Fetched
from monitord.events.messages.decoder import MAX_MESSAGE_BYTES, Decoder

_SCHEMA = pl.Schema(
    {
        "source": pl.Int64(),
        "offset": pl.Int64(),
        "written": pl.Int64(),
        "time": pl.Int64(),
        "key": pl.Binary(),
        "value": pl.Binary(),
    }
)
_TIME = pl.col("time").fill_null(strategy="forward").fill_null(np.iinfo(np.int64).min)
# Taking the earlier of two neighbours keeps one record dated 2099 from holding back all that follow it.
_DUE = pl.min_horizontal(_TIME, _TIME.shift(-1)).cum_max()


class Merge:
    def __init__(self, sources: int) -> None:
        self._held = [pl.DataFrame(schema=_SCHEMA)] * sources

    def held(self, source: int) -> int:
        return self._held[source].height

    def first_offset(self, source: int) -> int:
        return int(self._held[source]["offset"][0])

    def add(self, source: int, records: Sequence[Fetched], opened: Records, decoder: Decoder) -> None:
        """Keys each record by its case. A bad one goes on with its own key, to be parked by its reader."""
        keys = list(opened.keys)
        values = [value and value[: MAX_MESSAGE_BYTES + 1] for value in opened.values]
        batch, accepted, _, _ = decoder.decode(values, keys)
        for position, case in zip(accepted.tolist(), batch["case"].cast(pl.Binary).to_list(), strict=True):
            keys[position] = case
        times = pl.repeat(None, len(records), dtype=pl.Int64, eager=True)
        written = [each.timestamp for each in records]
        if not decoder.columns.time:
            times = pl.Series(written, dtype=pl.Int64)
        elif batch.height:
            times.scatter(accepted, batch["time"].to_physical())
        columns = [[source] * len(records), [each.offset for each in records], written, times, keys, values]
        added = pl.DataFrame(dict(zip(_SCHEMA, columns, strict=True)), schema=_SCHEMA)
        self._held[source] = pl.concat([self._held[source], added])

    def take(self, unread: Collection[int], most: int) -> pl.DataFrame:
        """The records that nothing still to come from the `unread` sources can precede."""
        if any(self.held(source) < 2 for source in unread):
            return pl.DataFrame(schema=_SCHEMA)
        held = [each.with_columns(pl.col("written").cum_max(), due=_DUE) for each in self._held]
        ready = pl.concat(each.head(most) for each in held)
        if unread:
            # The last record's turn is not known before its successor is.
            ready = ready.filter(pl.col("due") <= min(held[source]["due"][-2] for source in unread))
        ready = ready.sort("due", "written", maintain_order=True).head(most)
        for source, count in ready["source"].value_counts().rows():
            self._held[source] = self._held[source].slice(count)
        return ready
