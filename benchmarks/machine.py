"""What the timings were taken on."""

import os
import platform
from importlib.metadata import version

import llvmlite.binding
import psutil

if __name__ == "__main__":
    libraries = ", ".join(
        f"{name} {version(name)}" for name in ("numba", "polars", "aiokafka", "quixstreams")
    )
    memory, processor = psutil.virtual_memory().total / 2**30, llvmlite.binding.get_host_cpu_name()
    print(f"{platform.system()}, {os.cpu_count()} cores ({processor}), {memory:.0f} GiB.")
    print(f"Python {platform.python_version()}, {libraries}.")
