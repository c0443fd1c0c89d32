"""What the web layer may ask of a daemon, with a broker or without."""

import asyncio
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, TypeVar

from monitord.daemon import models
from monitord.daemon.board import Board, Entries
from monitord.daemon.gauges import PartitionState
from monitord.daemon.logs import log
from monitord.daemon.metrics import Metrics
from monitord.daemon.opening import Opener
from monitord.daemon.processor import Change, Commit, Parked, Processor, Records
from monitord.daemon.settings import Settings
from monitord.daemon.waiting import Unavailable, uncancelled
from monitord.engine import Engine, warm_up
from monitord.engine.checks import DeviationCheck
from monitord.events.messages.decoder import Decoder
from monitord.events.messages.envelopes import Envelope
from monitord.hooks import Plugins
from monitord.model.model import Model

Answer = TypeVar("Answer")
ASK_SECONDS = 5.0
LOOK_SECONDS = 0.1
RETRY_SECONDS, REMINDER_SECONDS = 1.0, 30.0


class Service(ABC):
    board: Board
    waiting = "waiting for a model"
    """While it has none: how far it has got."""

    def __init__(
        self, settings: Settings, model: Model | None, checks: Sequence[DeviationCheck] = ()
    ) -> None:
        """`model` is that of the model file, warmed up. It gives way if the board has had it before."""
        self.settings = settings
        self.checks = checks
        self.plugin_decoder = (
            Plugins(settings.plugins).decoder(settings.decoder) if settings.decoder else None
        )
        self.opener = Opener(settings)
        self.metrics = self._metrics_for(model)
        self._model = self._offered = model
        self._adopting = asyncio.Lock()
        self.resending = asyncio.Lock()
        self.token = settings.http.read_token()

    @property
    def has_model(self) -> bool:
        return self._model is not None

    @property
    def model(self) -> Model:
        """The one that new cases get."""
        if self._model is None:
            raise Unavailable(f"the daemon is {self.waiting}")
        return self._model

    @cached_property
    def decoder(self) -> Decoder:
        return self._decoder_for(self.model)

    def _decoder_for(self, model: Model) -> Decoder:
        return Decoder(model.columns, plugin=self.plugin_decoder, fields=self.settings.messages.fields)

    async def open(self, records: Sequence[Envelope]) -> Records:
        """Waits for as long as the schema registry is away: the records are not at fault."""
        said_at = -math.inf
        while True:
            try:
                return await self.opener.open(records)
            except Unavailable as error:
                self.metrics.failures.inc()
                if time.monotonic() > said_at + REMINDER_SECONDS:
                    said_at = time.monotonic()
                    log.warning("waiting for the schema registry", error=str(error))
            await asyncio.sleep(RETRY_SECONDS)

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

    @abstractmethod
    async def amend(self, change: Change) -> None:
        """Makes and commits a change in each of this worker's partitions, between two batches."""

    @abstractmethod
    async def parked(self, after: Mapping[int, int], limit: int) -> list[Parked]:
        """The group's oldest kept parked records past these positions, by partition."""

    @abstractmethod
    async def readmit(self, events: Records, marks: Entries) -> None:
        """As the leader, takes events keyed by case and writes to the board: all or nothing."""

    def reconfigure(self, settings: Settings, token: str | None, model: Model | None) -> None:
        """A partition that is outdated by them restores itself."""
        self.settings, self.token = settings, token
        self._offered = model or self._offered

    @property
    def engines(self) -> list[Engine]:
        return [processor.engine for processor in self.processors.values()]

    @property
    def leading(self) -> bool:
        return 0 in self.processors

    async def processor_from(self, state: Mapping[str, bytes]) -> Processor:
        """Read the board first."""
        await self.adopt_champion()
        return await asyncio.to_thread(
            Processor, state, self.model, self.settings, self.checks, self.plugin_decoder
        )

    async def follow_champion(self) -> None:
        """Works until cancelled."""
        while uncancelled():
            with suppress(Unavailable):
                # Not before it is ready: a model that the stored cases refuse must not reach other workers.
                if (offered := self._offered) and self.ready:
                    await self.board.sync()
                    if not models.holds(self.board, offered.hash):
                        await models.publish(self.board, offered, why="a new model file")
                        log.info("made champion", process=self.metrics.process, model=offered.id)
                    if self._offered is offered:
                        self._offered = None
                await self.adopt_champion()
            await asyncio.sleep(LOOK_SECONDS)

    async def adopt_champion(self) -> None:
        async with self._adopting:
            wanted = models.champion(self.board)
            about_to_win = self._offered and not models.holds(self.board, self._offered.hash)
            if wanted and not about_to_win and not (self._model and self._model.hash == wanted):
                model = await models.load(self.board, wanted)
                await asyncio.to_thread(warm_up, model)
                if self._model is None:
                    self.metrics = self._metrics_for(model)
                self._model = model
                self.decoder = self._decoder_for(model)
                self.metrics.use(model)
                log.info("took the champion", process=self.metrics.process, model=model.id)
        # A batch is processed without yielding to the loop, so this falls between two.
        for processor in self.processors.values():
            if processor.engine.model.hash != self.model.hash:
                processor.use(self.model)

    def _metrics_for(self, model: Model | None) -> Metrics:
        process = self.settings.process or (model.name if model else self.settings.kafka.topic)
        metrics = Metrics(process, model, [check.kind for check in self.checks])
        metrics.registry.register(PartitionState(process, lambda: self.processors))
        return metrics


def posted(position: int) -> dict[str, Any]:
    """The origin of a record that came over HTTP."""
    return {"source": "http", "line": position + 1}
