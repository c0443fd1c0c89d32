"""Reads the settings again on SIGHUP. All that is new is validated before any of it applies."""

import asyncio
import signal
from collections.abc import Callable, Sequence

from prometheus_client import CollectorRegistry, Counter, Gauge
from pydantic import BaseModel

from monitord.daemon import models
from monitord.daemon.logs import configure_logs, log
from monitord.daemon.service import Service
from monitord.daemon.settings import Settings
from monitord.daemon.startup import read_model
from monitord.daemon.waiting import uncancelled
from monitord.errors import InputError
from monitord.model.model import Model

Reread = Callable[[], Settings]
"""It is pickled to reach a worker's process."""
LIVE = ("model", "cases", "log", "alerts", "http.token", "http.token_file")


def hangups() -> asyncio.Event:
    asked = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, asked.set)
    return asked


async def reload_when(
    asked: asyncio.Event, reread: Reread, services: Sequence[Service], registry: CollectorRegistry
) -> None:
    """Works until cancelled."""
    reloads = Counter("monitord_reloads", "Reloads of the settings.", ["result"], registry=registry)
    applied, refused = reloads.labels("applied"), reloads.labels("refused")
    sound = Gauge("monitord_last_reload_successful", "0 if the last reload was refused.", registry=registry)
    sound.set(1)
    while uncancelled():
        await asked.wait()
        asked.clear()
        try:
            await _reload(reread(), services)
        except Exception as error:  # whatever is wrong with the new files, the old settings still work
            log.error("reload refused; keeping the old settings", error=str(error))
            refused.inc()
            sound.set(0)
        else:
            applied.inc()
            sound.set(1)


async def _reload(settings: Settings, services: Sequence[Service]) -> None:
    processes, token = settings.each_process(), settings.http.read_token()
    if [each.process for each in processes] != [each.settings.process for each in services]:
        raise InputError("a change to the names, number or order of the processes needs a restart")
    pairs = list(zip(services, processes, strict=True))
    offers = [await _new_model(service, new) for service, new in pairs]
    configure_logs(settings.log)
    for (service, new), model in zip(pairs, offers, strict=True):
        changed = _differences(service.settings, new)
        live = [name for name in changed if name in LIVE or name.partition(".")[0] in LIVE]
        tokens = {"token": new.http.token, "token_file": new.http.token_file}
        update = {name: value for name, value in new if name in LIVE}
        update["http"] = service.settings.http.model_copy(update=tokens)
        service.reconfigure(service.settings.model_copy(update=update), token, model)
        log.info("reloaded", process=service.metrics.process, changed=live, model=model.id if model else None)
        if waiting := [name for name in changed if name not in live]:
            log.warning("these changes need a restart", process=service.metrics.process, settings=waiting)


async def _new_model(service: Service, settings: Settings) -> Model | None:
    model = await read_model(settings)
    if model is None or models.holds(service.board, model.hash):
        return None
    if service.has_model:
        models.require_successor(service.model, model, settings.model)
    return model


def _differences(old: BaseModel, new: BaseModel, prefix: str = "") -> list[str]:
    names = []
    for name, value in new:
        if isinstance(value, BaseModel):
            names += _differences(getattr(old, name), value, f"{prefix}{name}.")
        elif value != getattr(old, name):
            names.append(prefix + name)
    return names
