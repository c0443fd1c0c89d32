"""The real daemon, fed with simulated events over its own HTTP API."""

import asyncio
import socket
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import aiohttp
import polars as pl

from monitord.daemon.logs import configure_logs
from monitord.daemon.runtime.startup import stop_on_signals
from monitord.daemon.settings import DEFAULT_LISTEN, KafkaSettings, Settings, load_settings, split_address
from monitord.engine import Rules
from monitord.events.batch import SECOND
from monitord.events.output.writers import json_lines
from monitord.model import Model
from monitord.training.trainer import Progress
from monitord.web.server import serve


class Stretch(NamedTuple):
    events: pl.DataFrame
    until: float
    """The Unix time at which the next stretch is needed. Events may lie beyond it."""


class Demo(NamedTuple):
    learn: Callable[[Progress], Model]
    rules: Rules
    events: Callable[[float], Iterator[Stretch]]
    """Without end, given the Unix time at which the page opens."""


def monitor(
    demo: Demo, model: Model, listen: str | None, seconds: float | None, announce: Callable[[str], None]
) -> None:
    with tempfile.TemporaryDirectory(prefix="monitord-demo-") as folder:
        model.save(path := Path(folder, "demo.model"))
        address = listen or _free_address()
        settings = load_settings(model=path, listen=address, state_dir=Path(folder))
        # Whatever the environment says.
        settings = settings.model_copy(
            update={"kafka": KafkaSettings(), "processes": (), "workers": 1, "cases": demo.rules}
        )
        configure_logs(settings.log)
        asyncio.run(_run(demo, settings, seconds, announce))


def _free_address() -> str:
    host, port = split_address(DEFAULT_LISTEN)
    with socket.socket() as probe:
        return f"{host}:0" if probe.connect_ex((host, port)) == 0 else DEFAULT_LISTEN


async def _run(
    demo: Demo, settings: Settings, seconds: float | None, announce: Callable[[str], None]
) -> None:
    stop, loop = stop_on_signals(), asyncio.get_running_loop()
    feeding: list[asyncio.Task[None]] = []

    def listening(url: str) -> None:
        announce(url)
        feeding.append(asyncio.create_task(_feed(demo, url, settings.http.read_token(), stop)))
        feeding[0].add_done_callback(lambda _: stop.set())
        if seconds is not None:
            loop.call_later(seconds, stop.set)

    await serve(settings, stop, listening)
    await asyncio.gather(*feeding)


async def _feed(demo: Demo, url: str, token: str | None, stop: asyncio.Event) -> None:
    headers = {"Content-Type": "application/x-ndjson"} | (
        {"Authorization": f"Bearer {token}"} if token else {}
    )
    stretches = demo.events(time.time())
    waiting, until = next(stretches)
    async with aiohttp.ClientSession(url, headers=headers) as session:
        while not stop.is_set():
            while until < time.time():
                more, until = next(stretches)
                waiting = pl.concat([waiting, more]).sort("time", maintain_order=True)
            due = waiting["time"].to_physical() <= time.time() * SECOND
            try:
                async with session.post("/api/v1/events", data=json_lines(waiting.filter(due))) as response:
                    if response.ok:  # otherwise the daemon is not ready yet
                        waiting = waiting.filter(~due)
            except aiohttp.ClientError:
                if not stop.is_set():
                    raise
            await asyncio.sleep(0.2)
