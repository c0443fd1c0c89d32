"""Sensor faults on SKAB, beside a T² chart. A row counts as flagged while a condition holds."""

import numpy as np
import polars as pl

import monitord
from benchmarks import data

TRAINING_ROWS = 400


def scored(path, rows=None):
    """Our scores and those of T²."""
    table = pl.read_csv(path, separator=";", infer_schema_length=None)
    table = table if "anomaly" in table.columns else table.with_columns(anomaly=0)
    rows = rows or table.height // 2
    model = monitord.train(table[:rows], sensors=table.columns[1:9], time="datetime")
    ours = monitord.evaluate(model, table[rows:], faults="anomaly")["faults"]
    return ours, ours | next(iter(ours["baselines"].values()))


def cells(runs):
    """F1 and the share of normal rows flagged, over the rows of all `runs`."""
    faulty = np.array([each["faulty_rows"] for each in runs])
    normal = np.array([each["rows"] for each in runs]) - faulty
    found, false = (
        faulty @ [each["recall"] for each in runs],
        normal @ [each["normal_flagged"] for each in runs],
    )
    return f"{2 * found / (found + false + faulty.sum()):.3f}", f"{false / normal.sum():.1%}"


if __name__ == "__main__":
    folder = data.parser(__doc__).parse_args().data / "skab"
    runs = [scored(path, TRAINING_ROWS) for path in sorted(folder.glob("*/*.csv.gz"))]
    data.print_table(
        ["Runs with a fault", "F1", "Normal rows flagged", "T²: F1", "Normal rows flagged"],
        (
            (name, *(cell for each in zip(*part, strict=True) for cell in cells(each)))
            for name, part in (("All 34", runs), ("The other 17", runs[1::2]))
        ),
    )
    data.print_table(
        ["The run without a fault", "Conditions", "Rows flagged"],
        (
            (name, str(each["false_alarms"]), f"{each['normal_flagged']:.1%}")
            for name, each in zip(("monitord", "T²"), scored(folder / "anomaly-free.csv.gz"), strict=True)
        ),
    )
