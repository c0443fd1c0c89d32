"""Memory for each open case, and the time from a restart after kill -9 to the next committed event.

A worker opens one case, and is measured as empty. It then opens the rest, and takes --rounds more events for each.
Memory is its resident growth, and again that of the restored worker; the table has the larger.
The restart includes the command's start-up and, on Kafka, the wait for the dead worker's session to end: 10 s
for monitord, and set to the same for Quix Streams. On Kafka the new worker has a fresh state folder.
"""

import argparse
import asyncio
import signal
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import psutil

from benchmarks import shapes
from benchmarks.kafka import Trial, workload
from monitord.model.model import Model
from tests.daemon.harness import Daemon
from tests.kafka import running_broker

WORKERS = "sqlite", "monitord", "quix"
SENT = 25_000
"""Events at a time."""


def resident(process):
    return psutil.Process(process.pid).memory_info().rss


async def on_kafka(worker, options, records):
    """Resident bytes when empty, full and restored, and the seconds to restore."""
    last = len(records.keys) - 1
    trial = Trial(worker, argparse.Namespace(**vars(options) | {"cases": 1, "partitions": 1}), records)
    async with trial.running(commit_seconds=1) as (admin, writer):
        empty = resident(trial.process)
        for first in range(1, last, SENT):
            await trial.write(writer, first, min(first + SENT, last))
        await trial.committed(admin, last)
        full = resident(trial.process)
        trial.process.kill()
        trial.process.wait()
        await trial.write(writer, last, last + 1)
        began = time.monotonic()
        *command, folder = trial.process.args
        trial.process = psutil.Popen([*command, Path(folder, "fresh")], stderr=trial.log)
        await trial.committed(admin, last + 1)
        return empty, full, resident(trial.process), time.monotonic() - began


def on_sqlite(options, records):
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))

        def start():
            daemon = Daemon(folder / "log", ["--model", options.model, "--state-dir", folder])
            stack.callback(daemon.process.wait)
            stack.callback(daemon.process.kill)
            return daemon.ready()

        daemon, (first, *lines, last) = start(), records.values
        daemon.post([first])
        empty = resident(daemon.process)
        for position in range(0, len(lines), SENT):
            daemon.post(lines[position : position + SENT])
        full, before = resident(daemon.process), daemon.metric("monitord_open_cases")
        daemon.stop(signal.SIGKILL)
        began, daemon = time.monotonic(), start()
        after = daemon.metric("monitord_open_cases")
        daemon.post([last])
        seconds = time.monotonic() - began
        print(f"sqlite: {before:,.0f} open cases before the kill, {after:,.0f} after", file=sys.stderr)
        if after < 0.99 * options.cases:
            sys.exit("too many cases have closed for the figures to mean anything")
        return empty, full, resident(daemon.process), seconds


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--model", help="an activity model with times; by default one of 32 states")
    parser.add_argument("--kafka", help="HOST:PORT; by default a broker is started for the run")
    parser.add_argument("--workers", nargs="+", choices=WORKERS, default=WORKERS)
    parser.add_argument("--cases", type=int, default=1_000_000)
    parser.add_argument("--quix-cases", type=int, help="a smaller count for Quix Streams")
    parser.add_argument("--rounds", type=int, default=1)
    options = parser.parse_args()
    with ExitStack() as stack:
        if not options.model:
            options.model = Path(stack.enter_context(tempfile.TemporaryDirectory()), "model")
            shapes.model_of(shapes.chain(32, 36)).save(options.model)
        model = Model.load(options.model)
        print(f"{model.hmm.size} states, {options.rounds + 1} events a case\n")
        print("| Worker | Cases | Bytes a case | Seconds to restore |\n|---|---|---|---|")
        for worker in options.workers:
            cases = (worker == "quix" and options.quix_cases) or options.cases
            records = workload(model, cases, cases * options.rounds + 1)
            if worker == "sqlite":
                empty, full, restored, seconds = on_sqlite(options, records)
            else:
                options.kafka = options.kafka or stack.enter_context(
                    running_broker(stack.enter_context(tempfile.TemporaryDirectory()))
                )
                empty, full, restored, seconds = asyncio.run(on_kafka(worker, options, records))
            print(f"{worker}: {empty:,} bytes empty, {full:,} full, {restored:,} restored", file=sys.stderr)
            each = (max(full, restored) - empty) / cases
            print(f"| {worker} | {cases:,} | {each:,.0f} | {seconds:.1f} |", flush=True)


if __name__ == "__main__":
    main()
