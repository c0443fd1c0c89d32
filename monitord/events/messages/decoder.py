"""Messages, each one flat JSON object, as a batch. This is the daemon's hot path."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec
import numpy as np
import polars as pl

from monitord.events.batch import Batch
from monitord.events.column_spec import Columns
from monitord.events.columns.choice import remembered_activity, separator_for
from monitord.events.columns.names import Names, find_parts, find_usual
from monitord.events.failures import Failure, isolate
from monitord.events.messages.mapping import Fields, by_column, mapped
from monitord.events.messages.objects import case_of, object_of
from monitord.events.messages.rejections import (
    MAX_MESSAGE_BYTES,
    REASONS,
    UNDECODABLE,
    Refused,
    Rejection,
    unexpected,
)
from monitord.events.messages.translation import EventDecoder, translate
from monitord.events.values.conversion import BAD_VALUE, MISSING_FIELD, Conversion
from monitord.events.values.json_objects import JSON_ERRORS, text_column, text_of
from monitord.events.values.logical_types import NOT_TEXT
from monitord.events.values.marks import beyond_doubt, spelt_beyond_doubt
from monitord.events.values.readings import UNAVAILABLE
from monitord.parameters import Array

__all__ = ["MAX_MESSAGE_BYTES", "REASONS", "Decoded", "Decoder", "Rejection", "translated"]

_Scalar = str | int | float | bool | None


class Decoded(NamedTuple):
    batch: Batch
    accepted: Array
    """int64: the position in the input of each row of the batch."""
    rejected: list[Rejection]
    """A message that is in neither was passed over: it is a delete, or its activity or sensor is ignored."""
    lacking: Counter[tuple[str, str]]
    """Unreadable readings by sensor, and messages that named another sensor."""


_RUN = 256
"""Messages tried at once. One odd message costs its run a second, slower pass."""
_BLOCK = 8 * _RUN
"""Messages held as Python objects at once. So few stay in the processor's cache, which halves the work."""
_PART = 8 * _BLOCK
"""Messages converted at once, so that the columns in between reuse their memory."""
_CACHED_BYTES, _KEY_OVERHEAD = 1 << 15, 56
"""A message's keys are remembered only if they take no more memory than this."""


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
        self._fields = by_column(fields or {}, columns)
        self._readings = (columns.sensor_value,) if columns.sensor_value else columns.sensors
        required = [
            columns.case,
            columns.time,
            *columns.activity[:1],
            columns.sensor_name,
            *self._readings[:1],
        ]
        optional = [
            *columns.activity,
            *self._readings,
            *columns.attributes,
            columns.event_id,
            columns.deadline,
            columns.start,
        ]
        self._names = [name for name in dict.fromkeys(required + optional) if name is not None]
        self._getters = {name: attrgetter(f"f{index}") for index, name in enumerate(self._names)}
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

        keys = {f"f{index}": self._fields.get(name, name) for index, name in enumerate(self._names)}
        self._record = msgspec.defstruct("Record", list(keys), gc=False)
        self._cached_sources = lru_cache(maxsize=32)(self._find_sources)
        self._read_plain = _nothing_is_plain
        with suppress(ValueError):  # msgspec refuses field names with quotes or control characters
            needed = {self._fields.get(name, name) for name in [*required, *self._fields] if name}
            self._read_plain = msgspec.json.Decoder(_plain_type(keys, needed)).decode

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
        for first in range(0, max(len(values), 1), _BLOCK):
            records = self._records(
                values, keys, range(len(values))[first : first + _BLOCK], rejected, passed
            )
            blocks.append(
                [self._column(name, list(map(get, records))) for name, get in self._getters.items()]
            )
        accepted = np.arange(len(values), dtype=np.int64)
        if rejected or passed:
            accepted = np.delete(accepted, passed + [rejection.position for rejection in rejected])
        source = dict(zip(self._names, map(_whole, zip(*blocks, strict=True)), strict=True))
        conversion = Conversion(source, len(accepted), self.columns)
        is_whole = not (conversion.faults or conversion.unreadable or conversion.unknown.any())
        if is_whole and not (self.columns.ignored or self.columns.included):
            return Decoded(conversion.batch, accepted, rejected, Counter())
        for row, fault in conversion.faults.items():
            detail = fault.describe(source[fault.column][row])
            rejected.append(Rejection(int(accepted[row]), fault.reason, detail))
        sound = conversion.sound_rows() & conversion.wanted_rows()
        return Decoded(
            conversion.batch.filter(sound), accepted[sound], sorted(rejected), conversion.lacking(sound)
        )

    def _records(
        self,
        values: Sequence[Any],
        keys: Sequence[bytes | None] | None,
        block: range,
        rejected: list[Rejection],
        passed: list[int],
    ) -> list[Any]:
        records: list[Any] = []
        for first in block[::_RUN]:
            if run := self._plain(values[first : first + _RUN]):
                records += run
                continue
            for position, value in enumerate(values[first : first + _RUN], first):
                try:
                    if found := self._plain([value]) or self._read_any(
                        value, keys[position] if keys else None
                    ):
                        records += found
                    else:
                        passed.append(position)
                except Refused as refusal:
                    rejected.append(Rejection(position, *refusal.args))
        return records

    def _plain(self, values: Sequence[Any]) -> list[Any] | None:
        """None unless every one of `values` is plain."""
        try:
            text = b"\n".join(values)
            # msgspec does not check the text of fields that it skips.
            if len(text) <= MAX_MESSAGE_BYTES and (text.isascii() or text.decode()):
                return list(map(self._read_plain, values))
        except (TypeError, *JSON_ERRORS):
            pass
        return None

    def _column(self, name: str, values: list[Any]) -> pl.Series:
        if name in self._numeric:
            with suppress(TypeError, OverflowError):
                return pl.Series(values=values, dtype=pl.Float64)
        if name in self._marked:
            values = list(map(spelt_beyond_doubt, values))
        return text_column(values)

    def _read_any(self, value: bytes | Failure | None, key: bytes | None) -> list[Any]:
        """Its record, or none if it is to be passed over."""
        if isinstance(value, Failure):
            raise Refused(UNDECODABLE, f"the decoder failed with {value.error}")
        if (body := object_of(value, key)) is None:
            return []
        body, columns = mapped(body, self._fields), self.columns
        fields = {name: self._field(body, name, parts) for name, parts in self._sources(tuple(body)).items()}
        if columns.case is not None and fields[columns.case] is None and key:
            fields[columns.case] = case_of(key)
        return [self._record(*fields.values())]

    def _sources(self, keys: tuple[str, ...]) -> dict[str, tuple[str, ...]]:
        small = len("".join(keys)) + _KEY_OVERHEAD * len(keys) <= _CACHED_BYTES
        return self._cached_sources(keys) if small else self._find_sources(keys)

    def _find_sources(self, fields: tuple[str, ...]) -> dict[str, tuple[str, ...]]:
        """For each of the model's columns, the fields that hold it in a message with these."""
        columns, keys = self.columns, Names(fields)
        sources = {name: find_parts(keys, name) for name in self._names}
        for role, name in (("case", columns.case), ("time", columns.time)):
            if name is not None:
                sources[name] = sources[name] or find_usual(keys, role)
        for name, found in zip(columns.activity, remembered_activity(keys, columns.activity), strict=True):
            sources[name] = () if found is None else (found,)
        for name in filter(None, (columns.sensor_name, columns.sensor_value)):
            if not sources[name]:
                raise Refused(MISSING_FIELD, f"{name!r} is missing")
        if self._readings and not columns.activity and not any(sources[name] for name in self._readings):
            raise Refused(MISSING_FIELD, f"none of the sensors is there, such as {columns.sensors[0]!r}")
        return sources

    def _field(self, body: dict[str, Any], name: str, parts: tuple[str, ...]) -> _Scalar:
        try:
            return _scalar(body, parts[0]) if len(parts) == 1 else self._joined(body, name, parts)
        except Refused:
            if name in self.columns.attributes:  # the event is worth having without it
                return None
            if name in self._readings:
                return UNAVAILABLE
            raise

    def _joined(self, body: dict[str, Any], name: str, parts: tuple[str, ...]) -> str | None:
        texts = [text for part in parts if (text := text_of(_scalar(body, part))) is not None]
        return separator_for(name, self.columns).join(texts) if parts and len(texts) == len(parts) else None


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
    if len(parts) == 1:
        return parts[0]
    if len({part.dtype for part in parts}) > 1:
        parts = [part if part.dtype == pl.String else beyond_doubt(part.cast(pl.String)) for part in parts]
    return pl.concat(parts, rechunk=True)


def _nothing_is_plain(value: bytes, /) -> Any:
    raise TypeError


def _plain_type(keys: dict[str, str], needed: set[str]) -> type:
    """A message that fits it is read in one call. Any other takes the slow path."""
    members: list[Any] = [
        (member, str | int | float | bool) if key in needed else (member, _Scalar, None)
        for member, key in keys.items()
    ]
    # A CloudEvent or a nested object may hold an optional field, which would otherwise seem to be absent.
    nests = {"specversion", *(key.partition(".")[0] for key in keys.values())} - set(keys.values())
    guards = {f"g{index}": key for index, key in enumerate(nests)}
    members += [(member, None, None) for member in guards]
    return msgspec.defstruct("Plain", members, rename=keys | guards, kw_only=True, gc=False)


def _scalar(body: dict[str, Any], name: str) -> _Scalar:
    value: _Scalar | dict[str, Any] | list[Any] = body[name]
    if isinstance(value, dict | list):
        held = "text that is not UTF-8" if value == NOT_TEXT else "an array or an object"
        raise Refused(BAD_VALUE, f"{name!r:.60} holds {held}; send text or a number")
    # A time or a decimal from a schema is read as its copy in JSON would be.
    return value if isinstance(value, _Scalar) else text_of(value)
