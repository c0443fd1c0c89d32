"""Reads the blocks of state format 1, whose layout was fixed. Its other records are the same in format 2.

Nothing here may follow today's declarations: it describes bytes that are already stored.
"""

import msgspec
import numpy as np

from monitord.engine.checkpoint.stored import Block, Layout, StoredField
from monitord.predictors.base import Note

_ROW = np.dtype(
    [
        *((name, "<i8") for name in ("time", "latest", "began", "heard", "deadline", "serial", "index")),
        *((name, "<i8") for name in ("raised", "seen", "tally", "probed")),
        *((name, "<f8") for name in ("risk_after", "stall_after", "close_after")),
        ("unseen", "<f4"),
        *((name, "<f4", 3) for name in ("remaining", "probe")),
        *((name, "<f4") for name in ("risk", "confidence", "finished", "next_chance", "surprise")),
        *((name, "<f4") for name in ("mean_surprise", "ending", "score")),
        *((name, "<i4") for name in ("symbol", "earlier", "next")),
        ("context", "<i4", 4),
        *((name, "<i4") for name in ("intention", "leaf")),
        *((name, "i1") for name in ("deviation", "status", "timer")),
        *((name, "?") for name in ("final", "midway", "ends_early", "novel", "warned")),
    ],
    align=True,
)
_ARRAYS = ("belief", "readings", "memory")
_LABELS = {
    "timer": ("event", "alarm", "stall", "close"),
    "deviation": (
        "unknown_activity",
        "unexpected_step",
        "unexpected_intention",
        "unexpected_reading",
        "deadline_at_risk",
        "stalled",
        "ended_early",
    ),
}
_LAYOUT = Layout(
    _ROW.itemsize + 8,
    {
        name: StoredField(dtype.base.str, offset, dtype.shape, _LABELS.get(name, ()))
        for name, (dtype, offset, *_) in (_ROW.fields or {}).items()
    }
    | {"waited": StoredField("<f8", _ROW.itemsize)}
    | {name: StoredField("<f4") for name in _ARRAYS}
    | {"alarms": StoredField("<f8")},
)
"""Of an upgraded block, whose rows have `waited` added at their end."""


class _Block(msgspec.Struct, array_like=True):
    rows: memoryview
    names: memoryview
    name_lengths: memoryview
    notes: dict[int, Note]
    arrays: list[memoryview]
    """The rows, `_ARRAYS`, and the event ids."""


def holds(data: bytes) -> bool:
    """A block was a MessagePack array of five, and is now a map."""
    return data.startswith(b"\x95")


def upgraded(data: bytes) -> tuple[Block, Layout]:
    old = msgspec.msgpack.decode(data, type=_Block)
    stored, *arrays, event_ids = old.arrays
    rows = np.frombuffer(stored, _ROW)
    waited = np.choose(rows["timer"], [0.0, rows["risk_after"], rows["stall_after"], rows["close_after"]])
    words = np.column_stack([np.frombuffer(stored, "<i8").reshape(len(rows), -1), waited.view("<i8")])
    records, named = memoryview(words.tobytes()), dict(zip(_ARRAYS, arrays, strict=True))
    rung = np.where(rows["risk_after"] <= waited, -rows["risk_after"], np.inf)  # the others are set anew
    named["alarms"] = memoryview(np.column_stack([rung, np.full(len(rows), np.inf)]).tobytes())
    return Block("", old.rows, old.names, old.name_lengths, old.notes, event_ids, records, named), _LAYOUT
