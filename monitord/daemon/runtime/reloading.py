"""Reads the settings again on SIGHUP. All that is new is validated before any of it applies."""

import asyncio
import signal
from collections.abc import Callable, Sequence

from prometheus_client import CollectorRegistry, Counter, Gauge
from pydantic import BaseModel

from monitord.daemon.alerts.delivery import check_alerts
from monitord.daemon.control import models
from monitord.daemon.logs import configure_logs, log
from monitord.daemon.runtime.startup import read_model
from monitord.daemon.settings import Settings
from monitord.daemon.waiting import uncancelled
from monitord.daemon.worker.worker import Worker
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
    asked: asyncio.Event, reread: Reread, workers: Sequence[Worker], registry: CollectorRegistry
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
            await _reload(reread(), workers)
        except Exception as error:  # whatever is wrong with the new files, the old settings still work
            log.error("reload refused; keeping the old settings", error=str(error))
            refused.inc()
            sound.set(0)
        else:
            applied.inc()
            sound.set(1)


async def _reload(settings: Settings, workers: Sequence[Worker]) -> None:
    processes, token = settings.each_process(), settings.http.read_token()
    if [each.process for each in processes] != [each.settings.process for each in workers]:
        raise InputError("a change to the names, number or order of the processes needs a restart")
    check_alerts(settings.alerts, workers[0].checks)
    pairs = list(zip(workers, processes, strict=True))
    offers = [await _new_model(worker, new) for worker, new in pairs]
    configure_logs(settings.log)
    for (worker, new), model in zip(pairs, offers, strict=True):
        changed = _differences(worker.settings, new)
        live = [name for name in changed if name in LIVE or name.partition(".")[0] in LIVE]
        tokens = {"token": new.http.token, "token_file": new.http.token_file}
        update = {name: value for name, value in new if name in LIVE}
        update["http"] = worker.settings.http.model_copy(update=tokens)
        worker.reconfigure(worker.settings.model_copy(update=update), token, model)
        log.info("reloaded", process=worker.metrics.process, changed=live, model=model.id if model else None)
        if waiting := [name for name in changed if name not in live]:
            log.warning("these changes need a restart", process=worker.metrics.process, settings=waiting)


async def _new_model(worker: Worker, settings: Settings) -> Model | None:
    model = await read_model(settings)
    if model is None or models.holds(worker.control, model.hash):
        return None
    if worker.champion.known:
        models.require_successor(worker.champion.model, model, settings.model)
    return model


def _differences(old: BaseModel, new: BaseModel, prefix: str = "") -> list[str]:
    names = []
    for name, value in new:
        if isinstance(value, BaseModel):
            names += _differences(getattr(old, name), value, f"{prefix}{name}.")
        elif value != getattr(old, name):
            names.append(prefix + name)
    return names
