"""What the partitions of one worker share."""

import asyncio
import math
import time
from collections.abc import Sequence
from functools import cached_property

from monitord.daemon.control.store import ControlStore
from monitord.daemon.logs import log
from monitord.daemon.messages.opening import Opener
from monitord.daemon.messages.records import Records
from monitord.daemon.metrics.gauges import PartitionState
from monitord.daemon.metrics.instruments import Metrics
from monitord.daemon.metrics.refreshing import Refresher
from monitord.daemon.processing.commit import Checkpoint
from monitord.daemon.processing.processor import Processor
from monitord.daemon.settings import Settings
from monitord.daemon.waiting import Unavailable
from monitord.daemon.worker.champion import Champion
from monitord.daemon.worker.turns import Turns
from monitord.engine import Engine
from monitord.engine.checks import DeviationCheck
from monitord.events.messages.decoder import Decoder
from monitord.events.messages.envelopes import Envelope
from monitord.hooks import Plugins
from monitord.model.model import Model

LEADING = 0
"""The partition whose owner leads the group."""
RETRY_SECONDS, REMINDER_SECONDS = 1.0, 30.0


class Worker:
    def __init__(
        self,
        settings: Settings,
        control: ControlStore,
        model: Model | None,
        checks: Sequence[DeviationCheck] = (),
    ) -> None:
        self.settings, self.control, self.checks = settings, control, checks
        self.token = settings.http.read_token()
        self.plugin_decoder = (
            Plugins(settings.plugins).decoder(settings.decoder) if settings.decoder else None
        )
        self.opener = Opener(settings)
        self.processors: dict[int, Processor] = {}
        """Of the restored partitions, by number."""
        self.refresher = Refresher(self.processors)
        self.turns = Turns()
        self.champion = Champion(control, model, self._use)
        self.metrics = self._metrics_for(model)

    @property
    def engines(self) -> list[Engine]:
        return [self.processors[number].engine for number in sorted(self.processors)]

    @property
    def leading(self) -> bool:
        return LEADING in self.processors

    @cached_property
    def decoder(self) -> Decoder:
        return self._decoder_for(self.champion.model)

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

    async def restore(self, checkpoint: Checkpoint) -> Processor:
        await self.champion.adopt()
        return await asyncio.to_thread(
            Processor, checkpoint, self.champion.model, self.settings, self.checks, self.plugin_decoder
        )

    def reconfigure(self, settings: Settings, token: str | None, model: Model | None) -> None:
        """A partition that is outdated by them restores itself."""
        self.settings, self.token = settings, token
        self.metrics.configure(settings.cases)
        if model:
            self.champion.offer(model)

    def _use(self, model: Model) -> None:
        if not self.champion.known:  # the first model names the process
            self.metrics = self._metrics_for(model)
        self.decoder = self._decoder_for(model)
        self.metrics.use(model)

    def _decoder_for(self, model: Model) -> Decoder:
        return Decoder(model.columns, plugin=self.plugin_decoder, fields=self.settings.messages.fields)

    def _metrics_for(self, model: Model | None) -> Metrics:
        process = self.settings.process or (model.name if model else self.settings.kafka.topic)
        metrics = Metrics(process, model, [check.kind for check in self.checks])
        metrics.configure(self.settings.cases)
        metrics.registry.register(PartitionState(process, self.processors))
        return metrics
