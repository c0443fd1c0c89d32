"""Exactly-once processing of one partition, over any store.

The invariant: the store holds the state after exactly the input before its stored offset, and the results of exactly
that input. One commit moves them all.

1. Fence. Open the store, which ends the previous owner's commit and refuses its later ones. It comes before any read.
2. Restore the last checkpoint, and bring its cases under any new settings.
3. If the store has chosen a new offset, commit that: "latest" would mean a later one after a restart.
4. Fetch a batch and process it, under the champion and the revision that hold now.
5. Commit the results, the changed state and the next offset together. Only then count, alert or reply.
6. After any failure, memory may be ahead of the store: discard it all and return to step 1.

Safety rests on these steps alone. The group only keeps workers from fencing one another in turn.
"""

import asyncio
import ctypes
import platform
import time
from collections.abc import Callable

from monitord.daemon.control import revisions
from monitord.daemon.logs import log
from monitord.daemon.processing.commit import Commit
from monitord.daemon.processing.processor import Processor
from monitord.daemon.waiting import Unavailable, running, uncancelled
from monitord.daemon.worker.recalling import recall
from monitord.daemon.worker.store import OpenStore, PartitionStore
from monitord.daemon.worker.worker import Worker
from monitord.errors import InputError

RETRY_SECONDS = 1.0

Command = Callable[[Processor], Commit | None]
"""A change that does not come from the input."""


class PartitionLoop:
    def __init__(self, number: int, worker: Worker, open_store: OpenStore, settled: asyncio.Event) -> None:
        """`settled` is clear while the group is deciding who gets this partition."""
        self.committing = asyncio.Lock()
        self._number, self._worker, self._open_store, self._settled = number, worker, open_store, settled
        self._session: tuple[PartitionStore, Processor] | None = None
        """None unless memory is known to agree with the store."""
        self._log = log.bind(process=worker.metrics.process, partition=number)

    async def run(self) -> None:
        """Works until cancelled. Holding `committing` while cancelling cuts no commit short."""
        while uncancelled():
            await self._settled.wait()
            try:
                await self._own()
                continue
            except InputError:
                raise
            except Unavailable as error:
                self._log.warning("the store failed or fenced this worker; will restore", error=str(error))
            except Exception:
                self._log.exception("a batch failed; will restore")
            self._worker.metrics.failures.inc()
            await asyncio.sleep(RETRY_SECONDS)

    async def execute(self, command: Command) -> None:
        """Between two batches. If it fails, the partition is restored."""
        async with self.committing:
            (store, processor), self._session = self._require_session(), None
            if commit := command(processor):
                await self._commit(store, processor, commit)
            self._session = store, processor

    async def _own(self) -> None:
        """Returns when new settings call for a restore."""
        worker = self._worker
        async with self._open_store() as store:  # 1. Fence.
            checkpoint = await store.restore()  # 2. Restore.
            processor = await worker.restore(checkpoint)
            if processor.engine.lacks_past:
                await recall(store, processor)
            if checkpoint.moved or processor.engine.lacks_past:
                await self._commit(store, processor, processor.checkpoint())  # 3. Commit a new offset.
            checkpoint.state.clear()  # it holds a second copy of every case
            await asyncio.to_thread(_release_freed_memory)
            open_cases = processor.engine.open_cases()
            worker.metrics.restored(self._number, open_cases)
            self._log.info("restored", offset=processor.committed, open_cases=sum(open_cases.values()))
            self._session, worker.processors[self._number] = (store, processor), processor
            try:
                async with running(store.maintain(processor)):
                    while uncancelled() and await self._step(store, processor):
                        pass
            finally:  # 6. Discard.
                del worker.processors[self._number]
                worker.metrics.released(self._number)
                async with self.committing:  # a command may still be using the store
                    self._session = None
                processor.history.flush()

    async def _step(self, store: PartitionStore, processor: Processor) -> bool:
        worker, batch = self._worker, await store.fetch()
        await self._settled.wait()
        async with self.committing:
            self._require_session()
            if processor.outdated(worker.settings):
                return False
            session, self._session = self._session, None
            if commit := processor.process(
                batch, worker.champion.model, revisions.current(worker.control)
            ):  # 4.
                await self._commit(store, processor, commit)  # 5.
            self._session = session
        return True

    async def _commit(self, store: PartitionStore, processor: Processor, commit: Commit) -> None:
        began = time.monotonic()
        await store.commit(commit)
        processor.confirm(commit)
        self._worker.metrics.committed(self._number, commit, time.monotonic() - began)

    def _require_session(self) -> tuple[PartitionStore, Processor]:
        if self._session is None:
            raise Unavailable(f"partition {self._number} has to be restored")
        return self._session


def _release_freed_memory() -> None:
    """glibc keeps what lies between blocks still in use, which after a restore is as much as the cases take."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
