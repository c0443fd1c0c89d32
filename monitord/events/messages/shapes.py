"""The quick ways: types with which msgspec reads a message in one call, to the same row as the general way.

A plain message has the model's own keys at its top level. Any other shape is learned from the messages that took
the general way. It admits no key that it has not seen, since a new one might hold a column.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import repeat
from operator import attrgetter
from typing import Any, Literal

import msgspec

from monitord.events.messages.objects import case_of
from monitord.events.messages.outlines import SCHEMA, Outline, Path, Unsettled
from monitord.events.messages.rejections import MAX_MESSAGE_BYTES, Refused
from monitord.events.messages.sources import Scalar, Sources, as_scalar
from monitord.events.values.connect import OPERATIONS, WITH_ROW, meaning_at
from monitord.events.values.json_objects import JSON_ERRORS

Keys = Sequence[bytes | None]
_Given = str | int | float | bool
_MOST_SHAPES = 8
_LONGEST_WAIT = 10_000
"""Messages. Learning costs as much as reading a hundred, so it grows rare on a topic that keeps changing."""
_LARGEST_SAMPLE = 1 << 16


class Plain:
    def __init__(self, sources: Sources) -> None:
        keys = {sources.members[name]: key for name, key in sources.keys.items()}
        members: list[Any] = [
            (member, _Given) if key in sources.needed else (member, Scalar, None)
            for member, key in keys.items()
        ]
        guards = {f"g{index}": key for index, key in enumerate(sources.nests)}
        members += [(member, None, None) for member in guards]
        kind = msgspec.defstruct("Plain", members, rename=keys | guards, kw_only=True, gc=False)
        self._decode = msgspec.json.Decoder(kind).decode

    def read(self, values: Sequence[bytes], keys: Keys) -> list[Any]:
        return _each(self._decode, values)


class Learned:
    def __init__(self, outline: Outline, sources: Sources) -> None:
        """Raises `Unsettled`, or ValueError for a key that msgspec refuses or a value that `meaning_at` does."""
        self.outline, self._sources = outline, sources
        plan = outline.plan(sources)
        self._members = {path: f"f{index}" for index, path in enumerate(outline.ever)}
        self._getters = {name: list(map(self._getter, parts)) for name, parts in plan.items()}
        self._types: dict[Path, Any] = {path: Scalar for parts in plan.values() for path in parts}
        # A null in these would send the general way on to another field, or make a message plain.
        self._types |= {path: _Given for name in sources.fields for path in plan.get(name, ())}
        self._types |= {(nest,): _Given for nest in sources.nests}
        self._types |= dict.fromkeys(OPERATIONS, Literal[WITH_ROW])
        if outline.schema is not None:
            self._types[SCHEMA] = msgspec.Raw
        self._below: dict[Path, list[Path]] = defaultdict(list)
        for path in outline.ever:
            self._below[path[:-1]].append(path)
        self._decode: Callable[[bytes], Any] = msgspec.json.Decoder(self._struct(())).decode

    def read(self, values: Sequence[bytes], keys: Keys) -> list[Any]:
        found = _each(self._decode, values)
        try:
            if all(found):
                return self._rows(found, keys)
            fitting = [key for each, key in zip(found, keys, strict=True) if each]
            rows = iter(self._rows(list(filter(None, found)), fitting))
        except Refused:  # by a key; the general way will find whose
            return [None] * len(values)
        return [each and next(rows) for each in found]

    def _rows(self, messages: list[Any], keys: Keys) -> list[Any]:
        columns = {name: self._column(name, messages) for name in self._getters}
        if (name := self._sources.columns.case) is not None:
            columns[name] = [
                case_of(key) if case is None and key else case
                for case, key in zip(columns[name], keys, strict=True)
            ]
        return list(map(self._sources.row, *columns.values()))

    def _column(self, name: str, messages: list[Any]) -> Iterable[Scalar]:
        parts = [map(get, messages) for get in self._getters[name]]
        if len(parts) > 1:
            return map(self._sources.joined, repeat(name), zip(*parts, strict=True))
        return parts[0] if parts else repeat(None, len(messages))

    def _getter(self, path: Path) -> Callable[[Any], Scalar]:
        get = attrgetter(".".join(self._members[path[: depth + 1]] for depth in range(len(path))))
        if self.outline.schema and (meaning := meaning_at(msgspec.json.decode(self.outline.schema), path)):
            return lambda message: as_scalar(meaning(get(message)))
        return get

    def _struct(self, path: Path) -> type:
        below, always = self._below[path], self.outline.always
        members: list[Any] = [
            (self._members[each], self._type(each), *([] if each in always else [None])) for each in below
        ]
        return msgspec.defstruct(
            "Learned",
            members,
            namespace={"__post_init__": self._schema_check()} if self.outline.schema and not path else {},
            rename={self._members[each]: each[-1] for each in below},
            forbid_unknown_fields=True,
            kw_only=True,
            gc=False,
        )

    def _type(self, path: Path) -> Any:
        if self.outline.always.get(path):
            return self._struct(path)
        # Fields that nobody reads are parsed all the same, so that what the general way refuses does not pass.
        other = self._types.get(path, Scalar | list)
        return self._struct(path) | other if self.outline.ever[path] else other

    def _schema_check(self) -> Callable[[Any], None]:
        get, expected = attrgetter(self._members[SCHEMA]), msgspec.Raw(self.outline.schema or b"")

        def check(message: Any) -> None:
            if get(message) != expected:
                raise ValueError

        return check


class Shapes:
    """Those of one topic, the commonest first. They agree where several fit, so their order bears only on speed."""

    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._shapes: list[Plain | Learned] = []
        with suppress(ValueError):  # msgspec refuses keys with quotes or control characters
            self._shapes.append(Plain(sources))
        self._lessons = self._wait = 0

    def read(self, values: Sequence[Any], keys: Keys) -> list[Any]:
        """A row for each message, or None where it must take the general way."""
        if not _are_sound(values):
            values = [value if _are_sound([value]) else b"" for value in values]
        shapes = self._shapes
        rows = shapes[0].read(values, keys) if shapes else [None] * len(values)
        if all(rows):
            return rows
        left = [place for place, row in enumerate(rows) if not row]
        taken = [len(rows) - len(left)]
        for shape in shapes[1:]:
            found = shape.read([values[place] for place in left], [keys[place] for place in left])
            for place, row in zip(left, found, strict=True):
                rows[place] = row
            left = [place for place in left if not rows[place]]
            taken.append(sum(map(bool, found)))
        self._shapes = sorted(shapes, key=lambda shape: -taken[shapes.index(shape)])
        return rows

    def notice(self, message: bytes) -> None:
        """Of one that the general way has read."""
        self._wait -= 1
        if self._wait < 0 and len(message) <= _LARGEST_SAMPLE and not self.read([message], [None])[0]:
            self._lessons += 1
            self._wait = min(self._lessons**2, _LONGEST_WAIT)
            self.learn(message)

    def learn(self, message: bytes) -> None:
        """Widens a shape to fit it, or else adds one in place of the rarest."""
        learned = [shape for shape in self._shapes if isinstance(shape, Learned)]
        for old in (*learned, None):
            with suppress(Unsettled, ValueError, *JSON_ERRORS):
                outline = Outline.of(message)
                new = Learned(old.outline.widened(outline) if old else outline, self._sources)
                if new.read([message], [None])[0]:
                    dropped = [old] if old else learned[_MOST_SHAPES - 1 :]
                    self._shapes = [new, *(shape for shape in self._shapes if shape not in dropped)]
                    return


def _are_sound(values: Sequence[Any]) -> bool:
    """Whether all are UTF-8 within the limit. msgspec does not check the text of fields that it skips."""
    try:
        if sum(map(len, values)) > MAX_MESSAGE_BYTES and max(map(len, values)) > MAX_MESSAGE_BYTES:
            return False
        text = b"\n".join(values)
        return text.isascii() or bool(text.decode())
    except (TypeError, UnicodeDecodeError):
        return False


def _each(decode: Callable[[bytes], Any], values: Sequence[bytes]) -> list[Any]:
    """None for each that does not fit."""
    found: list[Any] = []
    attempts = map(decode, values)
    while len(found) < len(values):
        try:
            found.extend(attempts)  # it keeps what came before an error, and `attempts` goes on after it
        except JSON_ERRORS:
            found.append(None)
    return found
