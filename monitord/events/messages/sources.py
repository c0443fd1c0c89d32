"""Which fields of a message hold a model's columns. These rules are the general way, which any message may take."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import msgspec

from monitord.events.column_spec import Columns
from monitord.events.columns.choice import remembered_activity, separator_for
from monitord.events.columns.names import Names, find_parts, find_usual
from monitord.events.messages.mapping import Fields, by_column, mapped
from monitord.events.messages.objects import case_of
from monitord.events.messages.rejections import Refused
from monitord.events.values.conversion import BAD_VALUE, MISSING_FIELD
from monitord.events.values.json_objects import text_of
from monitord.events.values.logical_types import NOT_TEXT
from monitord.events.values.readings import UNAVAILABLE

Scalar = str | int | float | bool | None
_SCALARS = frozenset((str, int, float, bool, type(None)))
_CACHED_BYTES, _KEY_OVERHEAD = 1 << 15, 56


def is_worth_keeping(keys: tuple[str, ...]) -> bool:
    """A message's keys are remembered only if they take little memory."""
    return len("".join(keys)) + _KEY_OVERHEAD * len(keys) <= _CACHED_BYTES


def as_scalar(value: Any) -> Scalar:
    """A time or a decimal from a schema is read as its copy in JSON would be."""
    return value if type(value) in _SCALARS else text_of(value)


class Sources:
    def __init__(self, columns: Columns, fields: Fields) -> None:
        self.columns, self.fields = columns, by_column(fields, columns)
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
        names = [name for name in dict.fromkeys(required + optional) if name is not None]
        self.members = {name: f"f{index}" for index, name in enumerate(names)}
        """Each column's attribute in a `row`."""
        self.row = msgspec.defstruct("Row", list(self.members.values()), gc=False)

        self.keys = {name: self.fields.get(name, name) for name in names}
        """Each column's own key. A plain message has those that are `needed`, and none of the `nests`."""
        self.needed = {self.fields.get(name, name) for name in [*required, *self.fields] if name}
        keys = set(self.keys.values())
        # A CloudEvent or a nested object may hold an optional field, which would otherwise seem to be absent.
        self.nests = {"specversion", *(key.partition(".")[0] for key in keys)} - keys
        self._cached = lru_cache(maxsize=32)(self._find)

    def read(self, body: dict[str, Any], key: bytes | None) -> Any:
        """The `row` of a flat object."""
        body, case = mapped(body, self.fields), self.columns.case
        values = {name: self._value(body, name, parts) for name, parts in self.find(tuple(body)).items()}
        if case is not None and values[case] is None and key:
            values[case] = case_of(key)
        return self.row(*values.values())

    def find(self, fields: tuple[str, ...]) -> dict[str, tuple[str, ...]]:
        """For each of the model's columns, the fields that hold it in a message with these."""
        return self._cached(fields) if is_worth_keeping(fields) else self._find(fields)

    def joined(self, name: str, parts: Iterable[Scalar]) -> str | None:
        """A column that is spread over several fields, such as a date and a time of day."""
        texts = list(map(text_of, parts))
        if not texts or None in texts:
            return None
        return separator_for(name, self.columns).join(map(str, texts))

    def _find(self, fields: tuple[str, ...]) -> dict[str, tuple[str, ...]]:
        columns, keys = self.columns, Names(fields)
        sources = {name: find_parts(keys, name) for name in self.members}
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

    def _value(self, body: dict[str, Any], name: str, parts: tuple[str, ...]) -> Scalar:
        try:
            if len(parts) == 1:
                return _scalar(body, parts[0])
            return self.joined(name, (_scalar(body, part) for part in parts))
        except Refused:
            if name in self.columns.attributes:  # the event is worth having without it
                return None
            if name in self._readings:
                return UNAVAILABLE
            raise


def _scalar(body: dict[str, Any], name: str) -> Scalar:
    if isinstance(value := body[name], (dict, list)):
        held = "text that is not UTF-8" if value == NOT_TEXT else "an array or an object"
        raise Refused(BAD_VALUE, f"{name!r:.60} holds {held}; send text or a number")
    return as_scalar(value)
