"""From settings to a service that is ready to be run."""

import asyncio
import gc
import signal
import sys
from collections.abc import Sequence
from functools import partial
from importlib import import_module

from monitord.daemon.alerts.delivery import deliver
from monitord.daemon.retraining.leading import Retrainer
from monitord.daemon.retraining.watching import watch
from monitord.daemon.service import LOOK_SECONDS, Service
from monitord.daemon.settings import DEFAULT_MODEL, Settings
from monitord.daemon.waiting import persist, running, uncancelled
from monitord.engine import warm_up
from monitord.errors import InputError
from monitord.hooks import Plugins
from monitord.model.model import Model


async def create_service(settings: Settings) -> Service:
    model = await read_model(settings)
    await asyncio.to_thread(import_module, "river.stats")
    await asyncio.to_thread(import_module, "river.drift")
    plugins = await asyncio.to_thread(Plugins, settings.plugins)
    await asyncio.to_thread(plugins.survey, settings.alerts)
    checks = await asyncio.to_thread(plugins.checks)
    if settings.kafka.brokers:
        from monitord.daemon.kafka.group import KafkaService

        return KafkaService(settings, model, checks)
    from monitord.daemon.local.service import LocalService

    assert model
    return LocalService(settings, model, checks)


async def read_model(settings: Settings) -> Model | None:
    if model := await asyncio.to_thread(load_model, settings):
        # Compiling later would block heartbeats for long enough to be dropped from the group.
        await asyncio.to_thread(warm_up, model)
    return model


def load_model(settings: Settings) -> Model | None:
    """None only with Kafka, where a worker can take the champion or train the first."""
    if settings.model.exists():
        return Model.load(settings.model)
    if settings.model == DEFAULT_MODEL and settings.kafka.brokers:
        return None
    raise InputError(
        f"there is no model at {settings.model}; make one with `monitord train`, and pass --model"
    )


async def run_services(services: Sequence[Service], stop: asyncio.Event) -> None:
    """If one fails, the others commit what they have in hand before its error is raised."""
    tasks = [asyncio.create_task(service.run(stop)) for service in services]
    chores = Service.follow_champion, _deliver_as_set, watch, lambda service: Retrainer(service).run()
    followers = [asyncio.create_task(persist(partial(chore, each))) for each in services for chore in chores]
    try:
        await asyncio.wait([*tasks, *followers], return_when=asyncio.FIRST_COMPLETED)
        asked = stop.is_set()
    finally:
        stop.set()
        for follower in followers:
            follower.cancel()
        results = await asyncio.gather(*tasks, *followers, return_exceptions=True)
    for result in results:
        if isinstance(result, Exception):
            raise result
    if not asked:  # A status of 0 would tell the service manager to leave it stopped.
        raise RuntimeError("a task of the daemon ended, though nobody asked it to stop")


async def _deliver_as_set(service: Service) -> None:
    """Begins anew when a reload changes the alert settings."""
    while uncancelled():
        alerts = service.settings.alerts
        async with running(deliver(service)) as delivering:
            while uncancelled() and service.settings.alerts == alerts:
                if (await asyncio.wait([delivering], timeout=LOOK_SECONDS))[0]:
                    delivering.result()
                    return


def stop_on_signals() -> asyncio.Event:
    stop = asyncio.Event()
    for number in signal.SIGTERM, signal.SIGINT:
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    return stop


def favour_loop() -> None:
    """Each kernel gives up the interpreter's lock, and a busy thread would keep it for 5 ms every time."""
    sys.setswitchinterval(0.0002)


def quieten_collector() -> None:
    """A batch makes objects by the hundred thousand, none in a cycle. Tracing them is wasted."""
    gc.freeze()
    gc.set_threshold(200_000, 20, 20)
