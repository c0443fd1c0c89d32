"""Messages, each one JSON object, as a batch. This is the daemon's hot path."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from monitord.events.batch import Batch
from monitord.events.column_spec import Columns
from monitord.events.failures import Failure, isolate
from monitord.events.messages.mapping import Fields
from monitord.events.messages.objects import object_of
from monitord.events.messages.rejections import (
    MAX_MESSAGE_BYTES,
    REASONS,
    UNDECODABLE,
    Refused,
    Rejection,
    unexpected,
)
from monitord.events.messages.shapes import Keys, Shapes
from monitord.events.messages.sources import Sources
from monitord.events.messages.translation import EventDecoder, translate
from monitord.events.values.conversion import Conversion
from monitord.events.values.json_objects import text_column
from monitord.events.values.marks import beyond_doubt, spelt_beyond_doubt
from monitord.parameters import Array

__all__ = ["MAX_MESSAGE_BYTES", "REASONS", "Decoded", "Decoder", "Rejection", "translated"]


class Decoded(NamedTuple):
    batch: Batch
    accepted: Array
    """int64: the position in the input of each row of the batch."""
    rejected: list[Rejection]
    """A message that is in neither was passed over: it is a delete, or its activity or sensor is ignored."""
    lacking: Counter[tuple[str, str]]
    """Unreadable readings by sensor, and messages that named another sensor."""


_HANDFUL = 16
"""For so few messages, columns of one kind are slices of one series, since making a series is the main cost."""
_RUN = 256
"""Messages tried at once on each shape."""
_BLOCK = 8 * _RUN
"""Messages held as Python objects at once. So few stay in the processor's cache, which halves the work."""
_PART = 8 * _BLOCK
"""Messages converted at once, so that the columns in between reuse their memory."""


class Decoder:
    """Each message is parsed on its own, so none can run into its neighbour or count as two."""

    def __init__(
        self,
        columns: Columns,
        plugin: EventDecoder | None = None,
        fields: Fields | None = None,
    ) -> None:
        self.columns = columns.replace(label=None)  # true intentions are for training and scoring only
        self.plugin = plugin
        self._sources = Sources(self.columns, fields or {})
        self._shapes = Shapes(self._sources)
        self._getters = {name: attrgetter(member) for name, member in self._sources.members.items()}
        textual = {columns.case, columns.time, columns.event_id, columns.deadline, *columns.activity}
        self._numeric = set(columns.numeric) - textual
        if columns.sensor_value:
            self._numeric &= set(columns.attributes)
            if set(columns.sensors) <= set(columns.numeric):
                self._numeric.add(columns.sensor_value)
        self._marked: set[str | None] = set()
        """The columns in which the text 1.234 is another number than the JSON number."""
        if columns.notation.decimal == "comma":
            self._marked = {*columns.numeric, columns.sensor_value} - textual
        alike = defaultdict(list)
        for name in self._getters:
            alike[name in self._numeric, name in self._marked].append(name)
        self._alike = list(alike.values())

    def decode(self, values: Sequence[bytes | None], keys: Sequence[bytes | None] | None = None) -> Decoded:
        """Keeps the order of the input, and never raises on what a message holds."""
        messages = translated(self.plugin, values, keys) if self.plugin else values
        parts = [
            _placed(self._failed(result) if isinstance(result, Failure) else result, part.start)
            for start in range(0, len(values), _PART)
            for part, result in isolate(
                lambda part: self._decode(messages[part], keys and keys[part]),
                min(start + _PART, len(values)),
                start,
            )
        ] or [self._decode([], None)]
        if len(parts) == 1:
            return parts[0]
        return Decoded(
            pl.concat([part.batch for part in parts]),
            np.concatenate([part.accepted for part in parts]),
            [rejection for part in parts for rejection in part.rejected],
            sum((part.lacking for part in parts), Counter()),
        )

    def _failed(self, failure: Failure) -> Decoded:
        """Raises if decoding fails even without the message, which is then not to blame."""
        return self._decode([], None)._replace(rejected=[Rejection(0, *unexpected(failure))])

    def _decode(self, values: Sequence[Any], keys: Sequence[bytes | None] | None) -> Decoded:
        rejected: list[Rejection] = []
        passed: list[int] = []
        blocks = []
        keys = keys or [None] * len(values)
        for first in range(0, max(len(values), 1), _BLOCK):
            block = slice(first, first + _BLOCK)
            rows = self._rows(values[block], keys[block], first, rejected, passed)
            blocks.append(self._columns(rows))
        accepted = np.arange(len(values), dtype=np.int64)
        if rejected or passed:
            accepted = np.delete(accepted, passed + [rejection.position for rejection in rejected])
        source = blocks[0]
        if len(blocks) > 1:
            source = {name: _whole([each[name] for each in blocks]) for name in source}
        conversion = Conversion(source, len(accepted), self.columns)
        is_whole = not (conversion.faults or conversion.unreadable or np.count_nonzero(conversion.unknown))
        if is_whole and not (self.columns.ignored or self.columns.included):
            return Decoded(conversion.batch, accepted, rejected, Counter())
        for row, fault in conversion.faults.items():
            detail = fault.describe(source[fault.column][row])
            rejected.append(Rejection(int(accepted[row]), fault.reason, detail))
        sound = conversion.sound_rows() & conversion.wanted_rows()
        return Decoded(
            conversion.batch.filter(sound), accepted[sound], sorted(rejected), conversion.lacking(sound)
        )

    def _rows(
        self, values: Sequence[Any], keys: Keys, first: int, rejected: list[Rejection], passed: list[int]
    ) -> list[Any]:
        """Of the messages from position `first` on. The others are added to `rejected` or `passed`."""
        rows: list[Any] = []
        for start in range(0, len(values), _RUN):
            rows += self._shapes.read(values[start : start + _RUN], keys[start : start + _RUN])
            for place in () if all(rows[start:]) else range(start, len(rows)):
                try:
                    rows[place] = rows[place] or self._read_any(values[place], keys[place])
                    if not rows[place]:
                        passed.append(first + place)
                except Refused as refusal:
                    rejected.append(Rejection(first + place, *refusal.args))
        return list(filter(None, rows)) if rejected or passed else rows

    def _columns(self, rows: list[Any]) -> dict[str, pl.Series]:
        getters, height = self._getters, len(rows)
        if height > _HANDFUL:
            return {name: self._column(name, list(map(get, rows))) for name, get in getters.items()}
        columns = {}
        for names in self._alike:
            values = self._column(names[0], [getters[name](row) for name in names for row in rows])
            for place, name in enumerate(names):
                columns[name] = values.slice(place * height, height)
        return columns

    def _column(self, name: str, values: list[Any]) -> pl.Series:
        if name in self._numeric:
            with suppress(TypeError, OverflowError):
                return pl.Series(values=values, dtype=pl.Float64)
        if name in self._marked:
            values = list(map(spelt_beyond_doubt, values))
        return text_column(values)

    def _read_any(self, value: bytes | Failure | None, key: bytes | None) -> Any:
        """Its row by the general way, or None if it is to be passed over."""
        if isinstance(value, Failure):
            raise Refused(UNDECODABLE, f"the decoder failed with {value.error}")
        if (body := object_of(value, key)) is None:
            return None
        row = self._sources.read(body, key)
        self._shapes.notice(value or b"")
        return row


def translated(
    plugin: EventDecoder, values: Sequence[bytes | None], keys: Sequence[bytes | None] | None
) -> list[bytes | Failure | None]:
    """An empty or oversized value stays as it is, to be refused as usual."""
    fit = {
        position: value for position, value in enumerate(values) if value and len(value) <= MAX_MESSAGE_BYTES
    }
    found = translate(plugin, list(fit.values()), [keys[position] if keys else None for position in fit])
    by_position = dict(zip(fit, found, strict=True))
    return [by_position.get(position, value) for position, value in enumerate(values)]


def _placed(part: Decoded, start: int) -> Decoded:
    """With positions in the whole input, for a part that begins at `start`."""
    if not start:
        return part
    rejected = [each._replace(position=each.position + start) for each in part.rejected]
    return part._replace(accepted=part.accepted + start, rejected=rejected)


def _whole(parts: Sequence[pl.Series]) -> pl.Series:
    if len({part.dtype for part in parts}) > 1:
        parts = [part if part.dtype == pl.String else beyond_doubt(part.cast(pl.String)) for part in parts]
    return pl.concat(parts, rechunk=True)
