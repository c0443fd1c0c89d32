"""The benchmarks run rarely, so a change to what they import would otherwise go unseen."""

import importlib
import importlib.util
import pkgutil
import sys
from unittest import mock

import pytest

import benchmarks

PEERS = "lightgbm", "psutil"
"""Of the group `bench`, those that are imported at the top of a module. No module uses them as it is imported."""


@pytest.mark.parametrize("name", [each.name for each in pkgutil.iter_modules(benchmarks.__path__)])
def test_every_benchmark_finds_what_it_imports(name, monkeypatch):
    for peer in PEERS:
        if not importlib.util.find_spec(peer):
            monkeypatch.setitem(sys.modules, peer, mock.Mock())
    spec = importlib.util.find_spec(f"benchmarks.{name}")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    assert module.__doc__, "it is the text of --help, or says what the module is for"
