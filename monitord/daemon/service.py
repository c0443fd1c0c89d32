"""What the web layer may ask of a daemon, with a broker or without."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import polars as pl

from monitord.daemon.metrics import Metrics
from monitord.daemon.processor import Commit
from monitord.daemon.settings import Settings
from monitord.engine import Engine
from monitord.model.model import Model


class Unavailable(Exception):
    """The store cannot take or give this now. The sender should try again."""


class Service(ABC):
    def __init__(self, settings: Settings, model: Model) -> None:
        self.settings = settings
        self.model = model
        self.metrics = Metrics(settings.process or model.name, model)

    @abstractmethod
    async def run(self, stop: asyncio.Event) -> None:
        """Works until `stop` is set, and commits the batch in hand before it returns."""

    @property
    @abstractmethod
    def ready(self) -> bool:
        """Whether all the state that this worker owns is restored."""

    @property
    @abstractmethod
    def engines(self) -> list[Engine]:
        """One for each restored partition."""

    @abstractmethod
    async def submit(self, lines: Sequence[bytes]) -> Commit:
        """Takes one event from each line, and returns once they are durable."""

    def latest(self, case: str, at: int | None = None) -> pl.DataFrame | None:
        found = (engine.latest([case], at) for engine in self.engines)
        return next((estimate for estimate in found if estimate.height), None)

    def busiest(self, limit: int) -> pl.DataFrame:
        frames = [engine.busiest(limit) for engine in self.engines]
        if not frames:
            return pl.DataFrame()
        return pl.concat(frames).sort("time", descending=True, maintain_order=True).head(limit)


def posted(position: int) -> dict[str, Any]:
    """The origin of a record that came over HTTP."""
    return {"source": "http", "line": position + 1}


async def rest(stop: asyncio.Event, seconds: float) -> None:
    """Sleeps, but no longer than until `stop`."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await stop.wait()
