"""Work on several parts of a log at once. polars and the kernels give up the interpreter's lock."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Part = TypeVar("Part")
Done = TypeVar("Done")
_THREADS = 2


def in_threads(work: Callable[[Part], Done], parts: Iterable[Part]) -> Iterator[Done]:
    """As `map`, in order. It runs only a few parts ahead, so that they do not pile up."""
    with ThreadPoolExecutor(_THREADS) as pool:
        begun: deque[Future[Done]] = deque()
        for part in parts:
            begun.append(pool.submit(work, part))
            if len(begun) > _THREADS:
                yield begun.popleft().result()
        while begun:
            yield begun.popleft().result()
