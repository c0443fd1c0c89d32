"""SQLite as a partition's store. Requests wait in memory, and each is one batch and one commit."""

import asyncio
import sqlite3
import time
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import NamedTuple, Self, TypeVar

from monitord.daemon.control.store import ControlStore, Entries
from monitord.daemon.messages.records import Origin, Records
from monitord.daemon.processing.commit import Checkpoint, Commit, InputBatch
from monitord.daemon.processing.processor import Processor
from monitord.daemon.stores.sqlite.database import Database
from monitord.daemon.waiting import Unavailable, rest
from monitord.daemon.worker.recalling import MOST_EVENTS
from monitord.daemon.worker.store import TICK_SECONDS, PartitionStore
from monitord.events.batch import Batch

_OFFSET = "offset"
"""The number of records posted so far, which stands in for an input offset."""
_NOT_RUNNING = "the daemon is starting or stopping"

Result = TypeVar("Result")


class _Request(NamedTuple):
    records: Records
    origin: Origin
    marks: Entries
    reply: asyncio.Future[Commit]


class _TableControl(ControlStore):
    """Its one reader is its one writer."""

    def __init__(self, store: "SqliteStore") -> None:
        super().__init__()
        self._store = store

    async def load(self) -> None:
        self._entries = await self._store.call(Database.control)

    async def write(self, entries: Entries) -> None:
        await self._store.call(lambda database: database.commit(Commit(control=entries)))
        self.apply(entries)

    async def sync(self) -> None:
        await self._store.call(lambda _: None)


class SqliteStore(PartitionStore):
    def __init__(self) -> None:
        self.control = _TableControl(self)
        self._database: Database | None = None
        self._turn, self._wanted = asyncio.Lock(), asyncio.Event()
        self._requests: deque[_Request] = deque()
        self._offset, self._quiet_since = 0, time.monotonic()

    @asynccontextmanager
    async def attached(self, database: Database) -> AsyncIterator[None]:
        try:
            self._database = database
            await self.control.load()
            yield
        finally:
            async with self._turn:
                self._database = None
                database.close()
            self._refuse_all(Unavailable(_NOT_RUNNING))

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[Self]:
        """The database's lock on its folder has fenced every other owner already."""
        try:
            yield self
        except Exception as error:
            self._refuse_all(error)
            raise

    async def call(self, work: Callable[[Database], Result]) -> Result:
        """Off the loop, and one at a time."""
        async with self._turn:
            if self._database is None:
                raise Unavailable(_NOT_RUNNING)
            running = asyncio.ensure_future(asyncio.to_thread(work, self._database))
            try:
                return await asyncio.shield(running)
            except sqlite3.Error as error:
                raise Unavailable(f"the state folder cannot be used: {error}") from error
            finally:
                await asyncio.wait([running])  # a thread cannot be cancelled, so the turn lasts until it ends

    async def append(self, records: Records, origin: Origin, marks: Entries) -> Commit:
        """Returns the commit that holds these records' results and `marks`."""
        if self._database is None:
            raise Unavailable(_NOT_RUNNING)
        if not records.values:
            return Commit()
        self._requests.append(request := _Request(records, origin, marks, asyncio.Future()))
        self._wanted.set()
        return await request.reply

    async def restore(self) -> Checkpoint:
        await self.control.load()
        state = await self.call(Database.state)
        self._offset, self._quiet_since = int(state.pop(_OFFSET, 0)), time.monotonic()
        return Checkpoint(state, self._offset, keeps_input=False)

    async def fetch(self) -> InputBatch:
        if not self._requests:
            self._wanted.clear()
            await rest(self._wanted, TICK_SECONDS)
        quiet, self._quiet_since = time.monotonic() - self._quiet_since, time.monotonic()
        if not self._requests:
            return InputBatch(Records(), self._offset, self._offset, quiet=quiet)
        records, origin, *_ = self._requests[0]
        return InputBatch(records, self._offset, self._offset + len(records.values), origin)

    async def commit(self, commit: Commit) -> None:
        request = self._requests[0] if commit.offset > self._offset else None
        entries = {**commit.control, **(request.marks if request else {})}
        whole = replace(commit, state={**commit.state, _OFFSET: b"%d" % commit.offset}, control=entries)
        await self.call(lambda database: database.commit(whole))
        self.control.apply(entries)
        if request:
            self._offset, self._quiet_since = commit.offset, time.monotonic()
            if not self._requests.popleft().reply.done():  # its sender may have hung up
                request.reply.set_result(commit)

    async def past(self, processor: Processor) -> AsyncGenerator[Batch, None]:
        """It has only the fields that were read when they came."""
        yield await asyncio.to_thread(processor.history.recent, MOST_EVENTS)

    def _refuse_all(self, error: Exception) -> None:
        while self._requests:
            if not (reply := self._requests.popleft().reply).done():
                reply.set_exception(error)
