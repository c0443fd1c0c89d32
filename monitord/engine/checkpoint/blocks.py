"""Writing rows to a block, and reading them from a block of any release.

Each block names its own layout. A field that it lacks takes its declared value, and one that is no longer known is
ignored. So blocks of different releases can lie side by side, and an upgrade rewrites nothing.
"""

import hashlib
from collections.abc import Mapping

import msgspec
import numpy as np

from monitord.engine.checkpoint import format1
from monitord.engine.checkpoint.stored import Block, Layout, StoredField
from monitord.engine.state.layout import ROW, STATE, offset_of
from monitord.engine.state.table import CaseTable
from monitord.errors import InputError
from monitord.events.texts import Texts
from monitord.model import Array
from monitord.predictors.base import State
from monitord.predictors.base.snapshots import words_of

LAYOUT = msgspec.json.encode(
    Layout(
        ROW.itemsize,
        {
            each.name: StoredField(
                each.dtype, None if each.width else offset_of(each.name), each.shape, each.labels
            )
            for each in STATE
        },
    )
)
LAYOUT_KEY = f"layout/{hashlib.sha256(LAYOUT).hexdigest()[:12]}"
"""Such records are small and change only with a release, so none is ever deleted."""


def encode_block(table: CaseTable, rows: Array) -> bytes:
    names, snapshots = table.names.at(rows), table.snapshots
    arrays = {name: _bytes_of(array.take(rows, axis=0)) for name, array in snapshots.arrays.items()}
    block = Block(
        LAYOUT_KEY,
        _bytes_of(rows.astype("<i4")),
        _bytes_of(names.data),
        _bytes_of((names.bounds[1:] - names.bounds[:-1]).astype("<i4")),
        {row: table.notes[row] for row in table.with_notes(rows)},
        _bytes_of(table.event_ids.take(rows, axis=0)),
        _bytes_of(words_of(snapshots.records).take(rows, axis=0)),
        arrays | dict.fromkeys(snapshots.unused, memoryview(b"")),
    )
    return msgspec.msgpack.encode(block)


def apply_block(table: CaseTable, data: bytes, records: Mapping[str, bytes]) -> Array:
    """Stores the block's rows in `table`, and returns their numbers. `records` holds the layouts."""
    if format1.holds(data):
        block, layout = format1.upgraded(data)
    else:
        block = msgspec.msgpack.decode(data, type=Block)
        if block.layout not in records:
            raise InputError(f"the stored state lacks its record {block.layout}; it was damaged or expired")
        layout = msgspec.json.decode(records[block.layout], type=Layout)
    rows = np.frombuffer(block.rows, "<i4").astype(np.int64)
    snapshots = table.snapshots.blank(len(rows))
    is_current = block.layout == LAYOUT_KEY
    if is_current:
        _bytes_of(words_of(snapshots.records))[:] = block.records
    for field in STATE:
        if field.width or not is_current:
            _read(field, layout, block, snapshots[field.name])
    table.names.place(rows, Texts.split(block.names, np.frombuffer(block.name_lengths, "<i4")))
    table.reserve(table.names.rows)
    table.store(rows, snapshots)
    if block.event_ids.nbytes:
        table.keep_ids()
        table.event_ids[rows] = np.frombuffer(block.event_ids, "<i8").reshape(len(rows), -1)
    table.drop_notes(rows)
    table.notes.update(block.notes)
    return rows


def _read(field: State, layout: Layout, block: Block, target: Array) -> None:
    values = layout.values(block, field.name) if field.name in layout.fields else None
    if values is None or values.shape != target.shape:
        target[:] = field.absent
    elif labels := layout.fields[field.name].labels:
        codes = np.array(
            [field.labels.index(each) if each in field.labels else field.absent for each in labels]
        )
        target[:] = np.where(values < 0, values, codes[values.clip(min=0)])
    else:
        target[:] = values


def _bytes_of(array: Array) -> memoryview:
    return array.ravel().view(np.uint8).data
