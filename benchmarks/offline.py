"""The commands and the Python API, on small and large inputs. Wall time, with compiled kernels at hand.

Commands are timed whole, start-up included. The peer of `replay` is only the arithmetic of a numpy filter that
takes an event at a time, timed on a sample. The demo alone starts cold: from a fresh clone to its live page.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
import psutil

import monitord
from benchmarks import data, shapes

ROOT = Path(__file__).parent.parent
MONITORD = Path(sys.executable).with_name("monitord")
LARGE, SAMPLE = 3_000_000, 200_000


def seconds(job, runs=3):
    def once():
        began = time.perf_counter()
        job()
        return time.perf_counter() - began

    return float(np.median([once() for _ in range(runs)]))


def command(*arguments, runs=3):
    line = [MONITORD, *arguments]
    return seconds(
        lambda: subprocess.run(line, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE), runs
    )


def seconds_and_memory(*arguments):
    """Of one run. The system's own figure for the peak would include this process's."""
    began, peak, process = time.perf_counter(), 0, psutil.Popen([MONITORD, *arguments])
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.02)
    assert process.returncode == 0
    return time.perf_counter() - began, peak


def demo(folder):
    subprocess.run(["git", "clone", "--quiet", ROOT, clone := folder / "clone"], check=True)
    line, began = [clone / "scripts/demo", "--listen", "127.0.0.1:0", "--for", "1s"], time.perf_counter()
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        assert process.stdout.readline().startswith("Live")
        yield row("`scripts/demo` in a fresh clone", 0, time.perf_counter() - began)


def numpy_filter(hmm, log):
    """Seconds an event."""
    transition, likelihoods = hmm.transition, np.ascontiguousarray(hmm.activities.probabilities.T)
    symbols = log["activity"].head(SAMPLE).cast(pl.Enum(hmm.activities.symbols)).to_physical().to_list()

    def run():
        belief = hmm.occupancy
        for symbol in symbols:
            joint = (belief @ transition) * likelihoods[symbol] + 1e-300
            belief = joint / joint.sum()

    return seconds(run) / len(symbols)


def row(work, events, taken, peer=None):
    each = f"{taken / events * 1e6:,.1f}" if events else ""
    return work, f"{events:,}" if events else "", f"{taken:.2f}", each, f"{peer / taken:.1f}x" if peer else ""


def made_up(folder):
    log, model, out = folder / "log.csv", folder / "model", folder / "out.parquet"
    for states, activities, events in (
        (32, 36, 100),
        (32, 36, LARGE // 10),
        (32, 36, LARGE),
        (256, 500, LARGE // 3),
    ):
        hmm = shapes.chain(states, activities)
        shapes.model_of(hmm).save(model)
        (table := shapes.log_of(hmm, events)).write_csv(log)
        peer = numpy_filter(hmm, table) * events if events >= SAMPLE else None
        shape = f"{states} states, {activities} activities"
        yield row(f"`replay` to Parquet, {shape}", events, command("replay", model, log, "-o", out), peer)
        if events == LARGE:
            yield from others(folder, monitord.load(model), table)
    table.head(SAMPLE).write_csv(log)
    yield row(
        f"`train`, {activities} activities", SAMPLE, command("train", log, "-o", folder / "wide", runs=1)
    )


def others(folder, model, table):
    log, path, third = folder / "third.csv", folder / "model", table.head(LARGE // 3)
    third.write_csv(log)
    yield row("`replay` to JSON Lines", third.height, command("replay", path, log))
    yield row("`evaluate`", third.height, command("evaluate", path, log))
    yield row("`hindsight`", third.height, command("hindsight", path, log, "-o", folder / "out.parquet"))
    third.with_columns(case=pl.lit("one")).write_csv(log)
    yield row("`replay`, one case", third.height, command("replay", path, log, "-o", folder / "out.parquet"))
    yield row("`monitord.replay` of a frame", third.height, seconds(lambda: monitord.replay(model, third)))
    events = table.head(2000).to_dicts()
    yield row(
        "`Monitor.update`", len(events), seconds(lambda: list(map(monitord.Monitor(model).update, events)))
    )


def real(folder, public):
    log, model, out = folder / "log.csv", folder / "model", folder / "out.parquet"
    fines, engines = pl.concat(data.event_log(public, "Road fines")), data.cmapss(public)[0]
    for name, table, flags in (
        ("road fines", fines, []),
        ("21 numeric sensors", engines, ["--sensors", ",".join(data.ENGINE_SENSORS)]),
    ):
        table.write_csv(log)
        yield row(f"`train`, {name}", table.height, command("train", log, "-o", model, *flags, runs=1))
        yield row(f"`replay`, {name}", table.height, command("replay", model, log, "-o", out))
    process = ROOT / "examples/terminal.toml"
    yield row("`train` a process", 0, command("train", process, "-o", model, runs=1))
    taken = command("simulate", process, "--cases", "10000", "-o", out)
    yield row("`simulate` 10,000 runs of it", pl.read_parquet(out).height, taken)


def long_logs(folder):
    log, model, hmm = folder / "long.csv", folder / "model", shapes.chain(32, 36)
    shapes.model_of(hmm).save(model)
    for events in LARGE, 10 * LARGE:
        shapes.log_of(hmm, events).write_csv(log)
        taken, peak = seconds_and_memory("replay", model, log, "-o", folder / "out.parquet")
        yield f"{events:,}", f"{taken:.1f}", f"{peak / 2**20:,.0f}"


if __name__ == "__main__":
    public = data.parser(__doc__).parse_args().data
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        rows = (
            [row("`--help`", 0, command("--help", runs=7))],
            made_up(folder),
            real(folder, public),
            demo(folder),
        )
        header = ["Work", "Events", "Seconds", "µs an event", "Faster than numpy's arithmetic"]
        data.print_table(header, (each for part in rows for each in part))
        data.print_table(["Events replayed from CSV", "Seconds", "Peak memory, MiB"], long_logs(folder))
