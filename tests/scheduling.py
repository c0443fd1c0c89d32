"""Marks the tests that need a broker or are slow, and starts the longest files first."""

import os
from collections import Counter

import pytest

TYPICAL_SECONDS = {"kafka": 4, "start": 1}
"""Of a test with that fixture."""
OTHER_SECONDS = 0.1
SLOW_SECONDS = 5


def pytest_itemcollected(item):
    if "kafka" in item.fixturenames:
        item.add_marker("broker")
    if expected_seconds(item) >= SLOW_SECONDS:
        item.add_marker("slow")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    seconds = Counter()
    for item in items:
        seconds[item.path] += expected_seconds(item)
    items.sort(key=lambda item: (-seconds[item.path], item.path))


def expected_seconds(item):
    if mark := item.get_closest_marker("takes"):
        return mark.args[0]
    return max(TYPICAL_SECONDS.get(name, OTHER_SECONDS) for name in item.fixturenames or [None])


def pytest_xdist_auto_num_workers():
    """One more than there are cores, since tests with a broker wait for half of their time."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return cores + 1
