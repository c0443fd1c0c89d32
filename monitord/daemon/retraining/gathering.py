"""Recent records as events to learn from."""

import time

import polars as pl

from monitord.daemon.history.store import NO_EVENTS
from monitord.daemon.messages.records import Records
from monitord.events.batch import Batch, without_retries
from monitord.events.messages.decoder import Decoder
from monitord.events.messages.mapping import Fields
from monitord.model import Columns

_CHUNK = 2000


def decoded(records: Records, columns: Columns, fields: Fields, pause: float = 0) -> Batch:
    """In time order, without what the daemon would park or drop as a retry. It rests for `pause` now and then."""
    decoder, (keys, values) = Decoder(columns, fields=fields), records
    parts = []
    for start in range(0, len(values), _CHUNK):
        parts.append(decoder.decode(values[start : start + _CHUNK], keys[start : start + _CHUNK]).batch)
        time.sleep(pause)
    return in_time_order(without_retries(pl.concat([NO_EVENTS, *parts], how="diagonal_relaxed")))


def in_time_order(events: Batch) -> Batch:
    events = events.drop("arrived", "due", "event_id", strict=False)
    return events.sort("time", maintain_order=True) if "time" in events.columns else events
