"""Input records as keys and values that a `Decoder` can read. Whatever reads the input does so through here."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from operator import attrgetter

from monitord.daemon.processor import Records
from monitord.daemon.registry import Registry
from monitord.daemon.settings import Settings
from monitord.errors import InputError
from monitord.events.messages.decoder import MAX_MESSAGE_BYTES
from monitord.events.messages.envelopes import KEY, Envelope, has_attributes, opened, schema_id

Open = Callable[[Sequence[Envelope]], Awaitable[Records]]
_headers = attrgetter("headers")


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
        framed = [*values, *keys] if KEY in self._outside else values
        ids = {number for number in map(schema_id, framed) if number is not None} if self.registry else set()
        schemas = await self.registry.schemas(ids) if self.registry else {}

        def rewrite() -> None:
            for position, each in enumerate(records):
                wanted = self._outside or has_attributes(each.headers) or schema_id(each.value) in schemas
                if wanted and len(each.value or b"") <= MAX_MESSAGE_BYTES:
                    values[position] = opened(each, self._outside, schemas)

        if records:
            await asyncio.to_thread(rewrite)
        return Records(keys, values)
