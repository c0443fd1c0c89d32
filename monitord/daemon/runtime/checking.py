"""Finds what would keep the daemon from working, and changes nothing."""

import asyncio
import os
import sqlite3
from collections.abc import AsyncIterator, Awaitable
from contextlib import closing
from typing import NamedTuple

from monitord.daemon.alerts.delivery import check_alerts
from monitord.daemon.messages.opening import Opener
from monitord.daemon.runtime.startup import load_model
from monitord.daemon.settings import Settings, is_loopback, split_address
from monitord.daemon.stores.kafka import access
from monitord.daemon.stores.kafka.client import connections
from monitord.daemon.stores.kafka.client.cluster import FAILURES
from monitord.daemon.stores.kafka.listing import read_latest
from monitord.daemon.stores.sqlite.database import FILE, require_format
from monitord.daemon.waiting import Unavailable
from monitord.errors import InputError
from monitord.events.messages.decoder import Decoder
from monitord.events.messages.mapping import column_for
from monitord.hooks import Plugins
from monitord.model import Columns

BROKER_SECONDS = 5
SAMPLED = 100


class Finding(NamedTuple):
    subject: str
    sound: bool
    text: str


async def examine(settings: Settings) -> AsyncIterator[Finding]:
    yield await _finding("http", _http(settings))
    yield await _finding("plugins", _plugins(settings))
    if settings.alerts.model_fields_set:
        yield await _finding("alerts", _alerts(settings))
    for each in settings.each_process():
        of = f" of {each.process}" if settings.processes else ""
        yield await _finding(f"model{of}", _model(each))
        if each.kafka.brokers:
            yield await _finding(f"kafka{of}", _kafka(each))
        if each.messages.fields or each.messages.schema_registry:
            yield await _finding(f"messages{of}", _messages(each))
        if each.history.enabled or not each.kafka.brokers:
            yield await _finding(f"state{of}", _state(each))


async def _finding(subject: str, examination: Awaitable[str]) -> Finding:
    try:
        return Finding(subject, True, await examination)
    except (InputError, OSError, Unavailable) as error:
        return Finding(subject, False, str(error))


async def _http(settings: Settings) -> str:
    if settings.http.read_token():
        return f"{settings.listen}, with a token"
    if is_loopback(split_address(settings.listen)[0]):
        return f"{settings.listen}, without a token"
    closed = "the API is closed beyond loopback; set http.token_file or MONITORD_HTTP__TOKEN"
    if not settings.kafka.brokers:
        raise InputError(f"no event can arrive: {closed}")
    return f"{settings.listen}; {closed}"


async def _plugins(settings: Settings) -> str:
    plugins = Plugins(settings.plugins)
    failed = [offer.problem for offer in plugins.survey(settings.alerts) if offer.failure]
    if causes := "; ".join(filter(None, [*plugins.load_failures(), *failed])):
        raise InputError(f"{causes}; mend or uninstall it")
    if settings.decoder:
        plugins.decoder(settings.decoder)
    return ", ".join(sorted(name for name, _ in plugins.manager.list_name_plugin())) or "none"


async def _alerts(settings: Settings) -> str:
    check_alerts(settings.alerts, Plugins(settings.plugins).checks())
    return ", ".join(settings.alerts.alertmanagers) or "no Alertmanager is named"


async def _model(settings: Settings) -> str:
    model = load_model(settings)
    return model.id if model else f"there is no {settings.model}, so the worker takes the group's champion"


async def _messages(settings: Settings) -> str:
    fields, opener, said = settings.messages.fields, Opener(settings), []
    model = load_model(settings)
    for target, source in fields.items():
        if model and target not in ("label", "event_id") and not column_for(target, model.columns):
            raise InputError(f"messages.fields names {target!r}, but {model.id} reads no such role or column")
        said.append(f"{target} from {source}")
    if opener.registry:
        await opener.registry.probe()
        said.append(f"{settings.messages.schema_registry} answers")
    if model and settings.kafka.brokers:
        said.append(await _sample(settings, opener, model.columns))
    return "; ".join(said)


async def _sample(settings: Settings, opener: Opener, columns: Columns) -> str:
    plugin = Plugins(settings.plugins).decoder(settings.decoder) if settings.decoder else None
    keys, values = await read_latest(settings.kafka, SAMPLED, opener.open)
    rejected = Decoder(columns, plugin=plugin, fields=settings.messages.fields).decode(values, keys).rejected
    if not rejected:
        return f"the newest {len(values)} records can be read"
    words = f"{len(rejected)} of the newest {len(values)} records would be parked: {rejected[-1].detail}"
    if len(rejected) == len(values):
        raise InputError(words)
    return words


async def _state(settings: Settings) -> str:
    folder = settings.state_dir.absolute()
    nearest = next(each for each in (folder, *folder.parents) if each.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        raise InputError(f"{nearest} is not a folder that this user can write; choose another --state-dir")
    if not (file := folder / FILE).exists():
        return f"{folder} will hold a new state"
    try:
        # Immutable, or SQLite would leave files of its own beside it.
        with closing(sqlite3.connect(f"{file.as_uri()}?immutable=1", uri=True)) as database:
            require_format(database, file)
    except sqlite3.Error as error:
        raise InputError(f"cannot open {file}: {error}; restore it, or choose another --state-dir") from error
    return f"{folder} holds a state"


async def _kafka(settings: Settings) -> str:
    kafka = settings.kafka
    try:
        async with asyncio.timeout(BROKER_SECONDS) as deadline, connections.cluster(kafka) as cluster:
            deadline.reschedule(None)  # it has answered, and each request has a deadline of its own
            return await access.examine(cluster, kafka)
    except FAILURES as error:
        cause = str(error) or f"no answer in {BROKER_SECONDS} seconds"
        raise InputError(f"{cause}; check kafka.brokers ({kafka.brokers}), and that they run") from error
