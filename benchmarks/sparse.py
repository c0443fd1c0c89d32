"""Estimates from three to ten observations a case, on fresh simulated runs: exponential durations against phases."""

import argparse
from pathlib import Path

import polars as pl

import monitord
from benchmarks.data import print_table
from monitord.units import DAY

EXAMPLES = Path(__file__).parents[1] / "examples"
HEADER = ["Process", "Model", "80% interval holds", "Its width", "Remaining", "Elapsed", "Activity"]


def row(*names, log, left, elapsed, activity, low=None, high=None):
    """The estimates are expressions over `log`. Errors are mean absolute ones, in days."""
    truth = pl.col("remaining")
    cells = [
        (None if low is None else truth.is_between(low, high), ".1%"),
        (None if low is None else (high - low) / DAY, ".1f"),
        ((left - truth).abs() / DAY, ".2f"),
        ((elapsed - pl.col("elapsed")).abs() / DAY, ".2f"),
        (activity == pl.col("truth"), ".1%"),
    ]
    return [
        *names,
        *("" if cell is None else format(log.select(cell.mean()).item(), style) for cell, style in cells),
    ]


def rows(name, cases, seed):
    process = EXAMPLES / f"{name}.toml"
    log = monitord.simulate(process, cases, observations=(3, 10), seed=seed).rename({"intention": "truth"})
    yield row(
        name,
        "Guess of the mean",
        log=log,
        left=pl.col("remaining").mean(),
        elapsed=pl.col("elapsed").mean(),
        activity=pl.col("truth").mode().first(),
    )
    for title, settings in (("Exponential (1 phase)", {"phases": 1}), ("Default", {})):
        model = monitord.train(process, settings=settings)
        estimates = monitord.replay(model, log.select("case", "time", *model.columns.sensors))
        yield row(
            name,
            f"{title}, {model.hmm.size} states",
            log=log.hstack(estimates.drop("case", "time", "state")),
            left=pl.col("remaining_seconds"),
            elapsed=pl.col("elapsed_seconds"),
            activity=pl.col("intention"),
            low=pl.col("remaining_seconds_p10"),
            high=pl.col("remaining_seconds_p90"),
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("processes", nargs="*", default=["narrow", "terminal"], help="names in examples/")
    parser.add_argument("--cases", type=int, default=3000)
    parser.add_argument("--seed", type=int, default=1, help="of the fresh runs; training uses 0")
    arguments = parser.parse_args()
    print_table(
        HEADER, (each for name in arguments.processes for each in rows(name, arguments.cases, arguments.seed))
    )
