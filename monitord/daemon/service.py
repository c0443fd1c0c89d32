"""What the web layer may ask of a daemon, with a broker or without."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, TypeVar

from monitord.daemon.board import Board, Entries
from monitord.daemon.metrics import Metrics
from monitord.daemon.processor import Commit, Processor
from monitord.daemon.settings import Settings
from monitord.engine import Engine
from monitord.engine.checks import DeviationCheck
from monitord.model.model import Model

Answer = TypeVar("Answer")
ASK_SECONDS = 5.0


class Service(ABC):
    board: Board

    def __init__(self, settings: Settings, model: Model, checks: Sequence[DeviationCheck] = ()) -> None:
        self.settings = settings
        self.model = model
        self.checks = checks
        self.metrics = Metrics(settings.process or model.name, model, [check.kind for check in checks])

    @abstractmethod
    async def run(self, stop: asyncio.Event) -> None:
        """Works until `stop` is set, and commits the batch in hand before it returns."""

    @property
    @abstractmethod
    def ready(self) -> bool:
        """Whether all the state that this worker owns is restored."""

    @property
    @abstractmethod
    def processors(self) -> dict[int, Processor]:
        """This worker's restored partitions, by number."""

    @abstractmethod
    async def submit(self, lines: Sequence[bytes]) -> Commit:
        """Takes one event from each line, and returns once they are durable and applied."""

    @abstractmethod
    async def ask(
        self, question: Callable[..., Awaitable[Answer]], within: float = ASK_SECONDS, **arguments: Any
    ) -> list[Answer]:
        """One answer from each worker that has partitions, or `Unavailable` after `within` seconds."""

    @abstractmethod
    async def decree(self, entries: Entries) -> None:
        """Writes to the board as the leader: all or nothing, and nothing if another worker has taken over."""

    @property
    def engines(self) -> list[Engine]:
        return [processor.engine for processor in self.processors.values()]

    @property
    def leading(self) -> bool:
        return 0 in self.processors

    async def processor_from(self, state: Mapping[str, bytes]) -> Processor:
        return await asyncio.to_thread(Processor, state, self.model, self.settings, self.checks)


def posted(position: int) -> dict[str, Any]:
    """The origin of a record that came over HTTP."""
    return {"source": "http", "line": position + 1}
