"""The keys of JSON objects without their values, and where the general way finds a model's columns among them."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import msgspec

from monitord.events.messages.envelopes import NO_EVENT
from monitord.events.messages.mapping import mapped
from monitord.events.messages.objects import flat_row
from monitord.events.messages.rejections import Refused
from monitord.events.messages.sources import Sources, is_worth_keeping
from monitord.events.values.connect import WRAPPER
from monitord.events.values.json_objects import OBJECT

Path = tuple[str, ...]
Paths = dict[Path, bool]
"""Whether each holds an object."""
Plan = dict[str, tuple[Path, ...]]
"""For each column, the fields that hold it."""
SCHEMA = ("schema",)


class Unsettled(Exception):
    """The keys alone do not settle how such messages are read."""


class Outline(NamedTuple):
    """Stands for every message that has all of the paths in `always`, and none that is not in `ever`."""

    always: Paths
    ever: Paths
    schema: bytes | None
    """Kafka Connect's, to the byte, since it gives the values their meaning."""

    @classmethod
    def of(cls, message: bytes) -> Self:
        body, schema = OBJECT.decode(message), None
        if body.keys() == WRAPPER:
            schema = bytes(msgspec.json.decode(message, type=dict[str, msgspec.Raw])["schema"])
            body["schema"] = None
        paths = dict(_paths(body, ()))
        return cls(paths, paths, schema)

    def widened(self, other: "Outline") -> "Outline":
        if self.schema != other.schema:
            raise Unsettled
        always = {
            path: holds and other.always[path] for path, holds in self.always.items() if path in other.always
        }
        ever = self.ever | {path: holds or self.ever.get(path, False) for path, holds in other.ever.items()}
        return Outline(always, ever, self.schema)

    def plan(self, sources: Sources) -> Plan:
        """One that is right for all of its messages, where a field that is absent counts as null.

        The general way takes the first in a ranking of fields. So if it chooses alike among the most keys and the
        fewest, in either order, and with or without each optional field, it does so in every message between.
        """
        if not is_worth_keeping(tuple(map(".".join, self.ever))) or self._may_be_special(sources):
            raise Unsettled
        plan = self._traced(self.ever, sources)
        optional = {path for parts in plan.values() for path in parts} - self.always.keys()
        if not all(self.always.get(path[:-1], len(path) == 1) for path in optional):
            raise Unsettled
        extremes = [self.always, dict(reversed(self.ever.items()))]
        for each in optional:
            extremes += (
                self.always | {each: False},
                {path: self.ever[path] for path in self.ever if path != each},
            )
        for paths in extremes:
            expected = {name: parts if paths.keys() >= set(parts) else () for name, parts in plan.items()}
            if self._traced(paths, sources) != expected:
                raise Unsettled
        return plan

    def _may_be_special(self, sources: Sources) -> bool:
        """Whether one of its messages could be plain, a tombstone, or a wrapper whose schema is not this one."""
        always, ever = ({path[0] for path in paths} for paths in (self.always, self.ever))
        return (
            (sources.needed <= ever and not sources.nests & always)
            or OBJECT.decode(NO_EVENT).keys() <= ever
            or (always <= WRAPPER <= ever and not (self.schema and self.always[("payload",)]))
        )

    def _traced(self, paths: Paths, sources: Sources) -> Plan:
        """Sends a message whose values are their own paths the general way."""
        message: dict[str, Any] = {}
        for path, is_object in paths.items():
            holder = message
            for key in path[:-1]:
                holder = holder.setdefault(key, {})
            holder.setdefault(path[-1], {} if is_object else path)
        if self.schema is not None:
            message["schema"] = msgspec.json.decode(self.schema)
        try:
            body = mapped(flat_row(message) or {}, sources.fields)
            plan = {name: tuple(map(body.get, parts)) for name, parts in sources.find(tuple(body)).items()}
        except Refused as refusal:
            raise Unsettled from refusal
        if not all(type(path) is tuple for parts in plan.values() for path in parts):
            raise Unsettled
        return plan  # type: ignore[return-value]


def _paths(body: dict[str, Any], above: Path) -> Iterator[tuple[Path, bool]]:
    for key, value in body.items():
        yield (*above, key), type(value) is dict
        if type(value) is dict:
            yield from _paths(value, (*above, key))
