"""Busy partitions wait for the processor before they fetch, and not after.

If all fetched at once, each one's events would age while the others are processed, and again at every step of its
commit. Taking turns changes only when a batch is cut, and nothing else depends on it.
"""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from monitord.daemon.waiting import rest

_TURN_SECONDS = 0.005
"""A turn lapses, so that a slow broker or an empty partition does not hold up the others."""
_PATIENCE_SECONDS = 0.025
"""For commits under way. Requests over HTTP may keep the event loop busy for good."""
_EMPTY_ROUND_SECONDS = 50e-6
"""A round of the event loop that is quicker than this had nothing else to run."""


class Turns:
    def __init__(self) -> None:
        self._queue, self._over = asyncio.Lock(), asyncio.Event()
        self._over.set()

    @asynccontextmanager
    async def take(self) -> AsyncIterator[None]:
        """In order of asking: once the turn before is over, and commits have got as far as they can."""
        async with self._queue:
            await rest(self._over, _TURN_SECONDS)
            await _idle()
            self._over = over = asyncio.Event()
        try:
            yield
        finally:
            over.set()


async def _idle() -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while (began := time.monotonic()) < deadline:
        await asyncio.sleep(0)
        if time.monotonic() < began + _EMPTY_ROUND_SECONDS:
            return
