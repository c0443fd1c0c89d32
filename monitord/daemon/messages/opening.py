"""Input records as keys and values that a `Decoder` can read. Whatever reads the input does so through here."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from itertools import chain
from operator import attrgetter

from monitord.daemon.messages.records import Records
from monitord.daemon.messages.registry import Registry
from monitord.daemon.settings import Settings
from monitord.errors import InputError
from monitord.events.failures import Failure, isolate
from monitord.events.messages.envelopes import KEY, Envelope, has_telling_headers, opened, sealed
from monitord.events.messages.framing import KEY_SCHEMA, SchemaId, Schemas, frame_of, is_framed
from monitord.events.messages.rejections import MAX_MESSAGE_BYTES, unexpected

Open = Callable[[Sequence[Envelope]], Awaitable[Records]]
_headers = attrgetter("headers")
_FEW, _FEW_BYTES = 32, 8192
"""So little is opened on the loop, since handing it to a thread would cost as much as the work."""


class Opener:
    def __init__(self, settings: Settings) -> None:
        messages = settings.messages
        if settings.decoder and (messages.outside or messages.schema_registry):
            raise InputError("with a decoder, [messages] can name no registry, header, key or timestamp")
        self.registry = Registry(messages.schema_registry, messages) if messages.schema_registry else None
        self._outside = messages.outside
        self._untouched = settings.decoder is not None
        """A plugin's decoder gets each value as it came."""

    def is_plain(self, records: Sequence[Envelope]) -> bool:
        """Whether their values will do as they are."""
        return self._untouched or not (self._outside or self.registry or any(map(_headers, records)))

    async def open(self, records: Sequence[Envelope]) -> Records:
        """Raises `Unavailable` if the registry is needed and does not answer."""
        keys, values = [each.key for each in records], [each.value for each in records]
        if self.is_plain(records):
            return Records(keys, values)
        schemas = await self.registry.schemas(self._schema_ids(records)) if self.registry else {}
        if len(records) <= _FEW and sum(map(len, filter(None, keys + values))) <= _FEW_BYTES:
            return Records(keys, self._values(records, schemas))
        return Records(keys, await asyncio.to_thread(self._values, records, schemas))

    def _schema_ids(self, records: Sequence[Envelope]) -> set[SchemaId]:
        frames = (frame_of(each.value, each.headers) for each in records)
        of_keys = (frame_of(each.key, each.headers, KEY_SCHEMA) for each in records if KEY in self._outside)
        return {frame.schema for frame in chain(frames, of_keys) if frame}

    def _values(self, records: Sequence[Envelope], schemas: Schemas) -> list[bytes | None]:
        values: list[bytes | None] = []
        for part, found in isolate(
            lambda part: [self._value(each, schemas) for each in records[part]], len(records)
        ):
            values += (
                [sealed(records[part.start], *unexpected(found))] if isinstance(found, Failure) else found
            )
        return values

    def _value(self, record: Envelope, schemas: Schemas) -> bytes | None:
        value = record.value or b""
        wanted = self._outside or (schemas and is_framed(value)) or has_telling_headers(record)
        if wanted and len(value) <= MAX_MESSAGE_BYTES:
            return opened(record, self._outside, schemas)
        return record.value
