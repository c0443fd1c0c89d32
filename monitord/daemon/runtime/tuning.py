"""The interpreter and the allocator, set for a process that works on one large batch after another."""

import ctypes
import gc
import platform
import sys

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def favour_loop() -> None:
    """Each kernel gives up the interpreter's lock, and a busy thread would keep it for 5 ms every time."""
    sys.setswitchinterval(0.0002)


def quieten_collector() -> None:
    """A batch makes objects by the hundred thousand, none in a cycle. Tracing them is wasted."""
    gc.freeze()
    gc.set_threshold(200_000, 20, 20)


def reuse_buffers() -> None:
    """glibc would hand each batch's buffers back to the system, which clears their pages for the next batch."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, 16 * 2**20)
        ctypes.CDLL(None).mallopt(_M_TRIM_THRESHOLD, 64 * 2**20)
