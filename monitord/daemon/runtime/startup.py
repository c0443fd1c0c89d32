"""From settings to a worker that is ready to be run."""

import asyncio
import signal
from collections.abc import Callable, Coroutine, Sequence
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import Any

from monitord.daemon.alerts.delivery import check_alerts, deliver
from monitord.daemon.queries.revising import lead
from monitord.daemon.retraining.leading import Retrainer
from monitord.daemon.retraining.watching import watch
from monitord.daemon.settings import DEFAULT_MODEL, Settings
from monitord.daemon.waiting import Unavailable, persist, uncancelled
from monitord.daemon.worker.group import Group
from monitord.engine import warm_up
from monitord.engine.estimator import check_settings
from monitord.errors import InputError
from monitord.hooks import Plugins
from monitord.model.model import Model

LOOK_SECONDS = 0.1


async def create_group(settings: Settings) -> Group:
    model = await read_model(settings)
    await asyncio.to_thread(import_module, "river.stats")
    await asyncio.to_thread(import_module, "river.drift")
    plugins = await asyncio.to_thread(Plugins, settings.plugins)
    await asyncio.to_thread(plugins.survey, settings.alerts)
    checks = await asyncio.to_thread(plugins.checks)
    check_alerts(settings.alerts, checks)
    if settings.kafka.brokers:
        from monitord.daemon.stores.kafka.group import KafkaGroup

        return KafkaGroup(settings, model, checks)
    from monitord.daemon.stores.sqlite.group import SqliteGroup

    return SqliteGroup(settings, model, checks)


async def read_model(settings: Settings) -> Model | None:
    if model := await asyncio.to_thread(load_model, settings):
        # Compiling later would block heartbeats for long enough to be dropped from the group.
        await asyncio.to_thread(warm_up, model, settings.cases)
    return model


def load_model(settings: Settings) -> Model | None:
    """None only with Kafka, where a worker can take the champion or train the first."""
    if settings.model.exists():
        check_settings(model := Model.load(settings.model), settings.cases)
        return model
    if settings.model == DEFAULT_MODEL and settings.kafka.brokers:
        return None
    raise InputError(
        f"there is no model at {settings.model}; make one with `monitord train`, and pass --model"
    )


async def run_groups(groups: Sequence[Group], stop: asyncio.Event) -> None:
    """If one fails, the others commit what they have in hand before its error is raised."""
    tasks = [asyncio.create_task(group.run(stop)) for group in groups]
    followers = [asyncio.create_task(persist(chore)) for each in groups for chore in _chores(each)]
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


def _chores(group: Group) -> list[Callable[[], Coroutine[Any, Any, None]]]:
    """What runs beside the partitions, each until cancelled."""
    of_group, of_worker = (_follow_champion, lead), (deliver, watch)
    return [
        Retrainer(group).run,
        *(partial(each, group) for each in of_group),
        *(partial(each, group.worker) for each in of_worker),
    ]


async def _follow_champion(group: Group) -> None:
    while uncancelled():
        with suppress(Unavailable):
            if group.partitions.ready:
                await group.worker.champion.publish_offer()
            await group.worker.champion.adopt()
        await asyncio.sleep(LOOK_SECONDS)


def stop_on_signals() -> asyncio.Event:
    stop = asyncio.Event()
    for number in signal.SIGTERM, signal.SIGINT:
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    return stop
