"""A Protobuf value as plain objects, from the descriptors that a registry holds."""

from collections.abc import Callable, Mapping
from functools import cache, lru_cache, partial
from importlib import import_module
from operator import itemgetter
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from monitord.events.messages.binary import Input
from monitord.events.messages.rejections import Undecodable
from monitord.events.values.flattening import FIELD_SIZE, MAX_DEPTH
from monitord.events.values.logical_types import NOT_TEXT, VARIABLE_DECIMAL, logical_value

_File, _Field = descriptor_pb2.FileDescriptorProto, descriptor_pb2.FieldDescriptorProto
_Convert = Callable[[Any, Input], Any]
_WRAPPERS = "google/protobuf/wrappers.proto"
_WELL_KNOWN: dict[str, Callable[[dict[str, Any]], Any]] = {
    "google.protobuf.Timestamp": lambda it: logical_value(
        "timestamp-nanos", it["seconds"] * 10**9 + it["nanos"]
    ),
    "google.protobuf.Duration": lambda it: it["seconds"] + it["nanos"] / 1e9,
    "google.protobuf.Struct": lambda it: it["fields"],
    "google.protobuf.ListValue": lambda it: [],
    "google.protobuf.Value": lambda it: None if "null_value" in it else next(iter(it.values()), None),
    "google.type.Date": lambda it: "{year:04}-{month:02}-{day:02}".format_map(it),
    "google.type.Decimal": lambda it: it["value"],
    "confluent.type.Decimal": lambda it: logical_value(VARIABLE_DECIMAL, it),
}
"""Messages that stand for one value, which these take from their fields."""


class ProtobufReader:
    def __init__(self, files: Mapping[str, bytes]) -> None:
        """Serialized descriptors, by the name under which they are imported. The schema's own comes last."""
        self._files, self._pool = files, descriptor_pool.DescriptorPool()
        self._added: dict[str, Any] = {}
        self._file = self._add(list(files)[-1])
        self._converter_of: Callable[[Any], _Converter] = cache(
            lambda kind: _Converter(kind, self._converter_of)
        )
        self._class_at = lru_cache(maxsize=256)(self._find_class)

    def __call__(self, content: bytes) -> Any:
        source = Input(content)
        # A count, and that many indexes into nested definitions. A count of 0 means the first message.
        if not 0 <= (count := source.number()) <= MAX_DEPTH:
            raise Undecodable("its message indexes name no message")
        message = self._class_at(tuple(source.number() for _ in range(count)) if count else (0,))()
        try:
            message.ParseFromString(source.rest())
        except DecodeError as error:
            raise Undecodable(str(error)) from error
        return self._converter_of(message.DESCRIPTOR).convert(message, source)

    def _add(self, name: str) -> Any:
        if name not in self._added:
            file = self._added[name] = (
                _File.FromString(self._files[name]) if name in self._files else _built_in(name)
            )
            file.name = name
            for each in file.dependency:
                self._add(each)
            self._pool.Add(file)
        return self._added[name]

    def _find_class(self, indexes: tuple[int, ...]) -> Any:
        names, defined = [self._file.package], self._file.message_type
        for index in indexes:
            if not 0 <= index < len(defined):
                raise Undecodable("its message indexes name no message")
            found = defined[index]
            names.append(found.name)
            defined = found.nested_type
        return message_factory.GetMessageClass(
            self._pool.FindMessageTypeByName(".".join(filter(None, names)))
        )


def _built_in(name: str) -> Any:
    """A registry knows these files itself, so a schema imports them without a reference."""
    if name.startswith(("google/protobuf/", "google/type/")):
        module = import_module(name.removesuffix(".proto").replace("/", ".") + "_pb2")
        return _File.FromString(module.DESCRIPTOR.serialized_pb)
    if name == "confluent/meta.proto":  # it declares options only, which reading does without
        return _File()
    if name in ("confluent/type/decimal.proto", "confluent/types/decimal.proto"):
        fields = [
            _Field(name="value", number=1, type=_Field.TYPE_BYTES),
            _Field(name="scale", number=3, type=_Field.TYPE_INT32),
        ]
        decimal = descriptor_pb2.DescriptorProto(name="Decimal", field=fields)
        return _File(package="confluent.type", syntax="proto3", message_type=[decimal])
    raise ValueError(f"it imports {name}, but has no such reference")


class _Converter:
    """Messages of one type as plain objects.

    The library's `MessageToDict` would refuse the whole message for one odd timestamp or unknown `Any`.
    """

    def __init__(self, kind: Any, converter_of: "Callable[[Any], _Converter]") -> None:
        self._converter_of = converter_of
        self._size = sum(len(field.name) + FIELD_SIZE for field in kind.fields)
        self._fields = [(field.name, field.has_presence, self._conversion(field)) for field in kind.fields]
        self._meaning = (
            itemgetter("value") if kind.file.name == _WRAPPERS else _WELL_KNOWN.get(kind.full_name)
        )

    def convert(self, message: Any, source: Input) -> Any:
        source.enter(self._size)
        fields = {
            name: convert(getattr(message, name), source)
            for name, has_presence, convert in self._fields
            if not has_presence or message.HasField(name)
        }
        source.leave()
        return self._meaning(fields) if self._meaning else fields

    def _conversion(self, field: Any) -> _Convert:
        kind = field.message_type
        if kind and kind.GetOptions().map_entry:
            convert = self._conversion(kind.fields_by_name["value"])
            return lambda value, source: {
                str(key): convert(value[key], source) for key in sorted(value, key=str)
            }
        if field.is_repeated:
            return lambda value, source: []  # no model reads an array
        if kind:  # looked up only when it is met, since a message may hold itself
            return lambda value, source: self._converter_of(kind).convert(value, source)
        if field.enum_type:
            return partial(_symbol, field.enum_type.values_by_number)
        if field.type == field.TYPE_STRING:
            return lambda value, source: NOT_TEXT if type(value) is bytes else value
        return lambda value, source: value


def _symbol(symbols: Mapping[int, Any], number: int, source: Input) -> Any:
    if not (symbol := symbols.get(number)):
        return number
    source.spend(len(symbol.name))
    return symbol.name
