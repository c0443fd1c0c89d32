"""An object-centric log as an ordinary one, whose cases are the objects of one type."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from monitord.errors import InputError
from monitord.events.columns.names import find
from monitord.events.files.sparse import table_of
from monitord.events.files.table import Request, Table
from monitord.events.notation import FileForm

CASE, ACTIVITY, TIME = "case:concept:name", "concept:name", "time:timestamp"
"""XES's names, which win over any attribute with another usual name."""


class Event(NamedTuple):
    activity: Any
    time: Any
    attributes: dict[str, Any]
    objects: Sequence[Any]


class Value(NamedTuple):
    """Of an object's attribute, from `time` on."""

    name: str
    value: Any
    time: Any = None


class Object(NamedTuple):
    type: str
    values: Sequence[Value] = ()


def choose_type(counts: Mapping[str, int], request: Request) -> str:
    """`counts` has the number of objects of each type."""
    types = ", ".join(f"{name[:60]!r} ({count:,})" for name, count in Counter(counts).most_common(60))
    if not counts:
        raise InputError("no event of this OCEL log is related to an object, so there are no cases")
    if wish := request.given.object_type:
        if found := find(counts, wish):
            return found
        raise InputError(f"no event has an object of type {wish!r}; --object-type takes one of {types}")
    if len(counts) == 1:
        return next(iter(counts))
    if request.remembered.object_type and (found := find(counts, request.remembered.object_type)):
        return found
    raise InputError(
        f"this OCEL log has objects of the types {types}; --object-type says which are the cases"
    )


def flatten(events: Sequence[Event], objects: Mapping[Any, Object], request: Request) -> Table:
    """An event becomes a row for each of its objects of the type, with that object's attributes at the time."""
    related = dict.fromkeys(key for event in events for key in event.objects)
    kind = choose_type(Counter(objects[key].type for key in related if key in objects), request)
    cases = {key: _History(each.values) for key, each in objects.items() if each.type == kind}
    left_out: Counter[str] = Counter()

    def rows() -> Iterator[dict[str, Any]]:
        for event in events:
            keys = [key for key in dict.fromkeys(event.objects) if key in cases]
            if not keys:
                left_out[f"had no object of type {kind!r}"] += 1
            for key in keys:
                own = {CASE: key, ACTIVITY: event.activity, TIME: event.time}
                yield own | event.attributes | cases[key].at(event.time) | own

    table = table_of(rows(), request)
    notes = [f"the cases are the objects of type {kind!r}"]
    if (count := len(table.frame) + left_out.total()) > len(events):
        notes[0] += f"; an event is a row for each of them, so the {len(events):,} events are {count:,} rows"
    if unknown := related.keys() - objects.keys():
        notes.append(f"objects that events name, but the file does not list: {len(unknown):,}")
    if idle := cases.keys() - related.keys():
        notes.append(f"objects of type {kind!r} without events: {len(idle):,}")
    return Table(table.frame, left_out, notes + table.notes, FileForm(object_type=kind), table.typed)


class _History:
    """An object's attributes over time."""

    def __init__(self, values: Sequence[Value]) -> None:
        self._first = {f"case:{each.name}": each.value for each in values if _is_initial(each.time)}
        self._changes: dict[str, list[tuple[datetime, Any]]] = {}
        for name, value, time in values:
            if not _is_initial(time):
                self._changes.setdefault(f"case:{name}", []).append((_instant(time), value))
        self._zoned = {time.tzinfo is not None for each in self._changes.values() for time, _ in each}
        self._check_zones(self._zoned)
        for changes in self._changes.values():
            changes.sort(key=lambda change: change[0])

    def at(self, time: Any) -> dict[str, Any]:
        if not (self._changes and time):
            return self._first
        now, values = _instant(time), dict(self._first)
        self._check_zones(self._zoned | {now.tzinfo is not None})
        for name, changes in self._changes.items():
            past = bisect_right(changes, now, key=lambda change: change[0])
            values[name] = changes[past - 1][1] if past else values.get(name)
        return values

    @staticmethod
    def _check_zones(zoned: set[bool]) -> None:
        if len(zoned) > 1:
            raise InputError(
                "only some of this OCEL log's times name a zone, so it is open which values an object had "
                "at an event; export them all with one"
            )


def _is_initial(time: Any) -> bool:
    """The standard dates first values at time 0, which is the start of 1970."""
    return time in (None, "", 0, "0") or str(time).startswith("1970-01-01")


def _instant(time: Any) -> datetime:
    try:
        return datetime.fromisoformat(str(time).strip())
    except ValueError as error:
        raise InputError(f"the time {str(time)[:60]!r} is not in ISO 8601, as OCEL requires") from error
