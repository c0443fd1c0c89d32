"""The daemon without a broker: events come over HTTP, and SQLite commits them."""

import asyncio
import sqlite3
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress

from monitord.daemon.logs import log
from monitord.daemon.processor import TICK_SECONDS, Commit, Processor
from monitord.daemon.service import Service, Unavailable, posted, rest
from monitord.daemon.settings import Settings
from monitord.daemon.sqlite import Journal, SqliteStore
from monitord.engine import Engine
from monitord.model.model import Model

PARTITION = 0


class LocalService(Service):
    def __init__(self, settings: Settings, model: Model) -> None:
        super().__init__(settings, model)
        self._store: SqliteStore | None = None
        self._processor: Processor | None = None
        self._turn = asyncio.Lock()
        self._quiet_since = time.monotonic()

    @property
    def ready(self) -> bool:
        return self._processor is not None

    @property
    def engines(self) -> list[Engine]:
        return [self._processor.engine] if self._processor else []

    async def run(self, stop: asyncio.Event) -> None:
        self._store = store = SqliteStore(self.settings.state_dir, self.settings.local)
        try:
            while not stop.is_set():
                with suppress(Unavailable):
                    await self._tick()
                await rest(stop, TICK_SECONDS)
        finally:
            async with self._turn:
                self._store = self._processor = None
                store.close()

    async def submit(self, lines: Sequence[bytes]) -> Commit:
        async with self._working() as (store, processor):
            commit = processor.process(lines, None, posted)
            await self._commit(store, commit)
            self._quiet_since = time.monotonic()
            return commit

    async def read(self, journal: Journal, after: int, limit: int) -> tuple[list[bytes], int]:
        async with self._working() as (store, _):
            return await asyncio.to_thread(store.read, journal, after, limit)

    async def _tick(self) -> None:
        async with self._working() as (store, processor):
            if (quiet := time.monotonic() - self._quiet_since) >= TICK_SECONDS:
                self._quiet_since += quiet
                if commit := processor.idle(quiet):
                    await self._commit(store, commit)

    @asynccontextmanager
    async def _working(self) -> AsyncIterator[tuple[SqliteStore, Processor]]:
        """Sole use of the store, and of a processor that agrees with it."""
        async with self._turn:
            if self._store is None:
                raise Unavailable("the daemon is starting or stopping")
            try:
                yield self._store, self._processor or await self._restore(self._store)
            except BaseException as error:
                # Memory may be ahead of the store, so the next turn begins with a restore.
                self._processor = None
                if not isinstance(error, sqlite3.Error):
                    raise
                self.metrics.failures.inc()
                log.error(
                    "the store failed; will restore", folder=str(self.settings.state_dir), error=str(error)
                )
                raise Unavailable(f"the state folder cannot be used: {error}") from error

    async def _restore(self, store: SqliteStore) -> Processor:
        processor = await asyncio.to_thread(lambda: Processor(store.state(), self.model, self.settings.cases))
        open_cases = processor.engine.open_cases()
        self.metrics.restored(PARTITION, open_cases)
        log.info("restored", folder=str(self.settings.state_dir), open_cases=sum(open_cases.values()))
        self._processor, self._quiet_since = processor, time.monotonic()
        return processor

    async def _commit(self, store: SqliteStore, commit: Commit) -> None:
        began = time.monotonic()
        await asyncio.to_thread(store.commit, commit)
        self.metrics.committed(PARTITION, commit, time.monotonic() - began)
