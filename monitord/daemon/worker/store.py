"""All that the worker loop asks of a store."""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Callable
from contextlib import AbstractAsyncContextManager

from monitord.daemon.processing.commit import Checkpoint, Commit, InputBatch
from monitord.daemon.processing.processor import Processor
from monitord.events.batch import Batch

TICK_SECONDS = 1.0
"""How often an idle partition's watermark is moved on."""


class PartitionStore(ABC):
    """One owner's use of one partition. A failure raises `Unavailable`, and then it is not used again."""

    @abstractmethod
    async def restore(self) -> Checkpoint:
        """The last commit of any owner. It also brings the worker's control store up to date."""

    @abstractmethod
    async def fetch(self) -> InputBatch:
        """The input after the last batch. After `TICK_SECONDS` without any, an empty one."""

    @abstractmethod
    async def commit(self, commit: Commit) -> None:
        """All or nothing, and nothing once there is a later owner. After a failure it may have been either."""

    @abstractmethod
    def past(self, processor: Processor) -> AsyncGenerator[Batch, None]:
        """The committed events that it can still find, in parts, the newest part first."""

    async def maintain(self, processor: Processor) -> None:  # noqa: B027 - most stores have nothing to do
        """Runs beside the loop, until it is done or cancelled."""


OpenStore = Callable[[], AbstractAsyncContextManager[PartitionStore]]
"""Entering it fences every earlier owner of the partition."""
