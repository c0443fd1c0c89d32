"""Schemas by id, from a registry with Confluent's API."""

import asyncio
import base64
import io
import json
import ssl
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from http import HTTPStatus
from typing import Any
from urllib.parse import quote

import aiohttp
import fastavro
import msgspec

from monitord.daemon.settings import MessageSettings, read_secret
from monitord.daemon.waiting import Unavailable
from monitord.errors import InputError
from monitord.events.messages.envelopes import Schemas, Undecodable
from monitord.events.values.json_objects import JSON_ERRORS

DEADLINE_SECONDS = 10
_ABSENT = (40401, 40402, 40403)
"""No such subject, version or schema. Any other 404 comes of a wrong address, and says nothing of the record."""


class _Reference(msgspec.Struct):
    subject: str
    version: int


class _Schema(msgspec.Struct, rename="camel"):
    schema: str
    schema_type: str | None = None
    references: list[_Reference] | None = None


class _Fault(msgspec.Struct):
    error_code: int


class Registry:
    def __init__(self, url: str, settings: MessageSettings) -> None:
        self._url = url.rstrip("/")
        self._headers = {"Accept": "application/vnd.schemaregistry.v1+json, application/json"}
        if settings.username:
            password = read_secret("messages.password_file", settings.password_file, settings.password)
            credentials = base64.b64encode(f"{settings.username}:{password}".encode()).decode()
            self._headers["Authorization"] = f"Basic {credentials}"
        try:
            self._trust = ssl.create_default_context(cafile=settings.ca_file)
        except OSError as error:
            raise InputError(f"messages.ca_file must be readable PEM: {error}") from error
        self._known: dict[int, Callable[[bytes], Any]] = {}

    async def schemas(self, ids: Iterable[int]) -> Schemas:
        """Raises `Unavailable` unless the registry settles each. An unknown id is asked for again next time."""
        found = {}
        for number in ids:
            try:
                if number not in self._known:
                    self._known[number] = await self._reader(number)
                found[number] = self._known[number]
            except Undecodable as error:
                found[number] = partial(_refuse, f"schema {number} {error}")
        return found

    async def probe(self) -> None:
        await self._get("schemas/types", list[str])

    async def _reader(self, number: int) -> Callable[[bytes], Any]:
        if number < 0:
            raise Undecodable("cannot be in a registry")
        stored = await self._get(f"schemas/ids/{number}", _Schema)
        if stored.schema_type == "JSON":
            return msgspec.json.decode
        if stored.schema_type not in (None, "AVRO"):
            return partial(
                _refuse, f"schema {number} is {stored.schema_type}, which needs a plugin's decoder"
            )
        texts = await self._with_references(stored, set())
        return partial(_read_avro, number, await asyncio.to_thread(_parse, texts))

    async def _with_references(self, stored: _Schema, seen: set[str]) -> list[str]:
        """Each text comes after those whose types it uses."""
        texts = []
        for each in stored.references or ():
            path = f"subjects/{quote(each.subject, safe='')}/versions/{each.version}?deleted=true"
            if path not in seen:
                seen.add(path)
                texts += await self._with_references(await self._get(path, _Schema), seen)
        return [*texts, stored.schema]

    async def _get(self, path: str, kind: Any) -> Any:
        try:
            async with (
                asyncio.timeout(DEADLINE_SECONDS),
                aiohttp.ClientSession(headers=self._headers) as session,
                session.get(f"{self._url}/{path}", ssl=self._trust) as response,
            ):
                status, body = response.status, await response.read()
        except (aiohttp.ClientError, OSError) as error:
            # Not its repr, which can quote the request's headers.
            raise self._unavailable(f"cannot be reached ({str(error) or 'no answer in time'})") from None
        if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            raise self._unavailable("refused the credentials", "messages.username and the password")
        with suppress(*JSON_ERRORS):
            if status == HTTPStatus.OK:
                return msgspec.json.decode(body, type=kind)
            if (
                status == HTTPStatus.NOT_FOUND
                and msgspec.json.decode(body, type=_Fault).error_code in _ABSENT
            ):
                raise Undecodable(f"is unknown to the registry: there is no {self._url}/{path}")
        raise self._unavailable(f"gave no usable answer for /{path} (status {status})")

    def _unavailable(self, trouble: str, remedy: str = "messages.schema_registry") -> Unavailable:
        return Unavailable(f"the schema registry at {self._url} {trouble}: check {remedy}")


def _parse(texts: list[str]) -> Any:
    named: dict[str, Any] = {}
    try:
        return [fastavro.parse_schema(json.loads(text), named) for text in texts][-1]
    except Exception as error:  # fastavro's errors share no base
        raise Undecodable(f"is not valid Avro: {error!r:.300}") from error


def _read_avro(number: int, schema: Any, content: bytes) -> Any:
    stream = io.BytesIO(content)
    try:
        found = fastavro.schemaless_reader(stream, schema)
    except Exception as error:  # damaged bytes can raise nearly anything
        raise Undecodable(f"it does not fit Avro schema {number}: {error!r:.300}") from error
    if stream.read(1):
        raise Undecodable(f"it does not fit Avro schema {number}: bytes are left over")
    return found


def _refuse(why: str, content: bytes) -> Any:
    raise Undecodable(why)
