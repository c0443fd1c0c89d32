"""The daemon without a broker, over HTTP, at 32 states: start-up, a trickle, and then a million open cases.

Times are medians at the client. Every event is committed to SQLite before its reply.
"""

import argparse
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks import data, shapes
from benchmarks.kafka import workload
from benchmarks.offline import seconds
from tests.daemon.harness import Daemon

REQUEST = 10_000
READS = {
    "A case": "/api/v1/cases/case-7",
    "Its timeline": "/api/v1/cases/case-7/timeline",
    "A scrape": "/metrics",
    "The page's overview": "/api/v1/overview",
    "The riskiest cases": "/api/v1/cases?sort=risk",
    "A search by id": "/api/v1/cases?search=e-4711",
}


def measure(folder, cases):
    model = shapes.model_of(shapes.chain(32, 36))
    model.save(folder / "model")
    lines = workload(model, cases, 0).values

    def start():
        return Daemon(folder / "log", ["--model", folder / "model", "--state-dir", folder]).ready()

    start().stop()
    began, daemon = time.perf_counter(), start()
    try:
        yield "Ready to serve", f"{time.perf_counter() - began:.1f} s"
        singles, process = iter(lines[:200]), psutil.Process(daemon.process.pid)
        yield "Posting one event", f"{seconds(lambda: daemon.post([next(singles)]), 100) * 1000:.1f} ms"
        process.cpu_percent()
        for line in singles:
            daemon.post([line])
            time.sleep(0.1)
        yield "Ten events a second", f"{process.cpu_percent():.0f}% of a core"
        began = time.perf_counter()
        for first in range(200, cases, REQUEST):
            daemon.post(lines[first : first + REQUEST])
        yield (
            f"Posting {REQUEST:,} at a time",
            f"{cases / (time.perf_counter() - began):,.0f} events a second",
        )
        yield "Open cases for the rows below", f"{daemon.metric('monitord_open_cases'):,.0f}"
        for name, path in READS.items():
            yield name, f"{seconds(lambda path=path: daemon.get(path), 7) * 1000:.0f} ms"
    finally:
        daemon.stop()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=1_000_000)
    with tempfile.TemporaryDirectory() as name:
        data.print_table(["Over HTTP", "Measured"], measure(Path(name), parser.parse_args().cases))
