"""What the fork server of command.py loads, so that its children need not: modules and compiled kernels.

A fork would lose the thread pool that polars starts at its first query. The server therefore runs nothing
itself, and asks another process which kernels, with which types, the usual commands need.
"""

import contextlib
import fcntl
import gc
import importlib
import os
import pickle
import pkgutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from numba.extending import is_jitted

import monitord
from monitord.cli import app

USUAL = [
    "simulate demo --cases 30 -o log.jsonl",
    "train log.jsonl -o model",
    "replay model log.jsonl --close -o estimates.jsonl",
]


def survey():
    """The modules that the usual commands import, and the signatures of the kernels that they call."""
    with TemporaryDirectory() as folder, contextlib.chdir(folder), contextlib.redirect_stdout(sys.stderr):
        for command in USUAL:
            app(command.split(), standalone_mode=False)
    modules = [name for name in sys.modules if name.startswith(("monitord", "scipy."))]
    return {
        module: {name: each.signatures for name, each in vars(sys.modules[module]).items() if is_jitted(each)}
        for module in modules
    }


def surveyed():
    """The first worker of a run has the survey made, and the others wait for it."""
    with (
        TemporaryDirectory() as own,
        Path(os.environ.get("TESTS_SHARED_FOLDER", own), "survey").open("a+b") as file,
    ):
        fcntl.flock(file, fcntl.LOCK_EX)
        if not os.fstat(file.fileno()).st_size:
            done = subprocess.run([sys.executable, "-P", __file__], capture_output=True)
            assert done.returncode == 0, done.stderr.decode()
            file.write(done.stdout)
        file.seek(0)
        return pickle.load(file)


def load():
    gc.disable()
    for module, kernels in surveyed().items():
        namespace = vars(importlib.import_module(module))
        for name, signatures in kernels.items():
            for signature in signatures:
                namespace[name].compile(signature)
    for found in pkgutil.walk_packages(monitord.__path__, "monitord."):
        if not found.name.endswith("__main__"):
            importlib.import_module(found.name)
    threads = [name.read_text() for name in Path("/proc/self/task").glob("*/comm")]
    assert "polars-0\n" not in threads, "a module ran a query as it was imported"
    gc.freeze()  # a child that traced these objects would copy their pages
    gc.enable()


if __name__ == "__main__":
    sys.stdout.buffer.write(pickle.dumps(survey()))
else:
    load()
