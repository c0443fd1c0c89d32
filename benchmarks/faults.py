"""Faults under load on three real brokers. Fails unless the committed output equals `replay`.

    python -m benchmarks.faults --faults 100 --seed 1
    python -m benchmarks.faults --soak 20m

The seed fixes the events and the faults, but not the moments at which they meet.
A soak has no faults, and prints the workers' resident memory as cases open and close.
After a failure the folder with the logs is kept.
"""

import argparse
import logging
import random
import shutil
import sys
import tempfile
import time
from pathlib import Path

from tests.daemon.harness import learn_orders
from tests.faults.faults import inflict
from tests.faults.rig import running_rig

SAMPLES = 10


def soak(rig, seconds):
    print("| Seconds | Events | Open cases | Resident MiB of each worker |\n|---|---|---|---|")
    began = time.monotonic()
    for _ in range(SAMPLES):
        time.sleep(seconds / SAMPLES)
        events, cases, resident = (
            [worker.metric(name) for worker in rig.workers]
            for name in ("monitord_events_total", "monitord_open_cases", "process_resident_memory_bytes")
        )
        memory = ", ".join(f"{each / 2**20:.1f}" for each in resident)
        print(f"| {time.monotonic() - began:.0f} | {sum(events):,.0f} | {sum(cases):,.0f} | {memory} |")


def duration(text):
    return float(text[:-1]) * {"s": 1, "m": 60, "h": 3600}[text[-1]] if text[-1] in "smh" else float(text)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--soak", type=duration, help="such as 90s or 20m, in place of the faults")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rate", type=int, default=200, help="events a second")
    options = parser.parse_args()
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)  # The load retries through every outage.
    folder = Path(tempfile.mkdtemp(prefix="monitord-faults-"))
    print(f"Logs are in {folder}", file=sys.stderr)
    with running_rig(folder, learn_orders(folder).model, options.seed, options.rate) as rig:
        began = time.monotonic()
        if options.soak:
            soak(rig, options.soak)
        else:
            for number, name in enumerate(inflict(rig, random.Random(options.seed), options.faults), 1):
                print(f"{time.monotonic() - began:5.0f} s  {number:3}  {name}", file=sys.stderr)
            print(f"{options.faults} faults in {(time.monotonic() - began) / 60:.0f} minutes.")
        counts = rig.verify()
    print("Equal to replay:", ", ".join(f"{count:,} {name}" for name, count in counts.items()))
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
