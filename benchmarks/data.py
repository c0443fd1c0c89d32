"""The public data sets, split as their benchmarks prescribe. Each loader returns (train, test) frames."""

import argparse
import gzip
import json
from pathlib import Path

import polars as pl

import monitord
from monitord.events.files.tables import read_table

TOOLS = ["Grasper", "Bipolar", "Hook", "Scissors", "Clipper", "Irrigator", "SpecimenBag"]
ENGINE_SENSORS = [f"s{number}" for number in range(1, 22)]
LOGS = {
    "Helpdesk": ("helpdesk/helpdesk.xes.gz", {}),
    "BPI 2012": ("bpi2012/BPI_Challenge_2012.xes.gz", {}),
    "Sepsis": ("sepsis/sepsis.xes.gz", {}),
    "BPI 2020 domestic": ("bpi2020/DomesticDeclarations.xes.gz", {}),
    "BPI 2013 problems": (
        "bpi2013/closed_problems.csv",
        {
            "case": "Problem Number",
            "activity": ("Problem Status", "Problem Sub Status"),
            "time": "Problem Change Date+Time",
        },
    ),
    "Production": (
        "production/Production.csv",
        {"case": "caseid", "activity": "task", "time": "end_timestamp"},
    ),
    "Road fines": ("road_fines/road_fines.xes.gz", {}),
}


def parser(description):
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, required=True, help="the folder of public data")
    return parser


def print_table(header, rows):
    for cells in (header, ["---"] * len(header)):
        print("|", " | ".join(cells), "|")
    for cells in rows:
        print("|", " | ".join(cells), "|", flush=True)
    print()


def split(events, share):
    """By case, in order of first appearance."""
    cases = events["case"].unique(maintain_order=True)
    early = pl.col("case").is_in(cases.head(round(len(cases) * share)).implode())
    return events.filter(early), events.filter(~early)


def whole_log(folder, name):
    """Columns `case`, `time` and `activity`, in time order."""
    path, columns = LOGS[name]
    return monitord.read(folder / path, **columns).events


def event_log(folder, name):
    """The first 80% of cases train."""
    return split(whole_log(folder, name), 0.8)


def bpi2015(folder):
    """The main process's phases 0 to 5, with each event's `phase` and with codes that do not give it away."""
    events = monitord.read(folder / "bpi2015/BPIC15_1.xes.gz").events
    events = events.with_columns(phase=pl.col("activity").str.extract(r"^01_HOOFD_([0-5])")).drop_nulls(
        "phase"
    )
    codes = events["activity"].unique().sort().shuffle(seed=0)
    hidden = pl.col("activity").replace_strict(codes, [f"a{number}" for number in range(len(codes))])
    return split(events.with_columns(hidden), 0.8)


def cholec80(folder):
    """Columns `case`, `time`, `TOOLS` and `phase`; videos 1 to 40 train."""
    table = pl.read_csv(folder / "cholec80/cholec80_1fps.csv.gz").rename({"video": "case", "second": "time"})
    return split(table, 0.5)


def ordonez(folder):
    """Columns `case`, `time`, `activity` and `label`; the first two thirds of the days train."""
    table = pl.read_csv(folder / "ordonez/home_b.csv").with_columns(
        pl.col("time").str.to_datetime(time_zone="UTC")
    )
    return split(table, 2 / 3)


def cmapss(folder):
    """Columns `case`, `time` (the cycle), `ENGINE_SENSORS` and `remaining`, the true cycles left."""
    names = ["case", "time", "setting1", "setting2", "setting3", *ENGINE_SENSORS]
    train, test = (
        read_table(folder / f"cmapss/{part}_FD001.txt.gz").frame.cast(pl.Float64)
        for part in ("train", "test")
    )
    train.columns = test.columns = names
    beyond = dict(enumerate(map(float, (folder / "cmapss/RUL_FD001.txt").read_text().split()), 1))
    case, left = pl.col("case").cast(pl.Int64), pl.col("time").max().over("case") - pl.col("time")
    return train.with_columns(case, remaining=left), test.with_columns(
        case, remaining=left + case.replace_strict(beyond)
    )


def hdfs(folder):
    """Columns `case` and `activity`; the test set also has `abnormal`."""

    def events(name):
        lines = [line.split() for line in (folder / "hdfs" / name).read_text().splitlines()]
        return _events({f"{name}-{number}": line for number, line in enumerate(lines)})

    normal, abnormal = events("hdfs_test_normal_2percent"), events("hdfs_test_abnormal")
    return events("hdfs_train"), pl.concat(
        [normal.with_columns(abnormal=False), abnormal.with_columns(abnormal=True)]
    )


def injected(folder, name):
    """The log itself trains, without labels. Cases whose anomaly is in an attribute are left out."""
    cases = json.loads(gzip.decompress((folder / "injected" / f"{name}.json.gz").read_bytes()))["cases"]
    labels = {str(number): case["attributes"]["label"] for number, case in enumerate(cases)}
    kinds = {case: label if label == "normal" else label["anomaly"] for case, label in labels.items()}
    traces = {str(number): [event["name"] for event in case["events"]] for number, case in enumerate(cases)}
    log = _events({case: trace for case, trace in traces.items() if kinds[case] != "Attribute"})
    return log, log.with_columns(abnormal=pl.col("case").replace_strict(kinds) != "normal")


def _events(traces):
    rows = [(case, activity) for case, trace in traces.items() for activity in trace]
    return pl.DataFrame(rows, schema=["case", "activity"], orient="row")
