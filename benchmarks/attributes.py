"""Time remaining and the next activity with `--attributes auto`, beside LightGBM given the same columns.

The first 80% of cases train.
"""

import numpy as np
import polars as pl

import monitord
from benchmarks import data, peers
from benchmarks.peers import DAY
from benchmarks.remaining import MOST_CHOICES, SCORED
from monitord.events.files.tables import read_table

LOGS = data.LOGS | {"Helpdesk": ("helpdesk/helpdesk.csv.gz", {})}
"""The CSV of Helpdesk has columns that its XES lacks."""


def split(folder, name):
    """The file's own rows, with all their columns."""
    path, columns = LOGS[name]
    table = read_table(folder / path).frame
    log = monitord.read(table, **columns)
    cases = pl.col(log.columns.case)
    return [
        table.filter(cases.is_in(part["case"].unique().implode())) for part in data.split(log.events, 0.8)
    ]


def features(log, train, model):
    """Those of `peers` and each attribute's last value, with the places of the categories."""
    columns, categorical = [], []
    for place, (name, attribute) in enumerate(model.attributes.items()):
        value = pl.col(f"@{name}")
        if attribute.kind == "category":
            known = pl.Enum(train[f"@{name}"].cast(pl.String).drop_nulls().unique().sort())
            value = value.cast(pl.String).cast(known, strict=False).to_physical()
            categorical.append(place)
        elif attribute.kind == "date":
            value = value.str.to_datetime(time_zone="UTC", strict=False).dt.epoch("s") / DAY
        columns.append(value.forward_fill() - (pl.col("day") if attribute.kind == "date" else 0))
    plain = peers.features(log, train)
    table = np.hstack([plain, peers.table(log, columns)]) if columns else plain
    return table, [*peers.CATEGORICAL, *(plain.shape[1] + place for place in categorical)]


def trees(train, test, model):
    """The days left and the next activity at each event of `test`."""
    (known, categorical), (asked, _) = (features(log, train, model) for log in (train, test))
    scored = train.select(SCORED).to_series().to_numpy()
    left = peers.median_trees(known[scored], np.log1p(train["truth"].to_numpy()[scored]), categorical)
    rows = np.random.default_rng(0).permutation(np.flatnonzero(train["came"].is_not_null()))[:MOST_CHOICES]
    coming = peers.choosing_trees(known[rows], train["came"].to_numpy()[rows], categorical)
    return np.expm1(left.predict(asked)), coming.predict(asked)


def ours(model, table, test):
    estimates = monitord.replay(model, table).filter(trigger="event")
    estimates = test.join(estimates, on=["case", "index"], maintain_order="left")
    return estimates["remaining_seconds"].to_numpy() / DAY, estimates["next"].to_numpy()


def scores(test, left, coming):
    scored, going_on = test.select(SCORED).to_series().to_numpy(), test["came"].is_not_null().to_numpy()
    error = np.abs(left - test["truth"].to_numpy())[scored].mean()
    return f"{error:.2f}", f"{(coming == test['came'].to_numpy())[going_on].mean():.1%}"


def event_log(folder, name):
    """A row for each of the two tables."""
    tables, columns = split(folder, name), LOGS[name][1]
    plain, auto = (monitord.train(tables[0], attributes=wish, **columns) for wish in (None, "auto"))
    train, test = (peers.prefixes(monitord.read(table, auto.columns).events) for table in tables)
    guesses = ours(plain, tables[1], test), ours(auto, tables[1], test), trees(train, test, auto)
    times, nexts = zip(*(scores(test, *each) for each in guesses), strict=True)
    taken = ", ".join(f"`{each}`" for each in auto.columns.attributes) or "None"
    return (name, *times, taken), (name, *nexts)


if __name__ == "__main__":
    folder = data.parser(__doc__).parse_args().data
    times, nexts = zip(*(event_log(folder, name) for name in LOGS), strict=True)
    header = ["Plain", "`auto`", "LightGBM"]
    data.print_table(["Mean absolute error, days", *header, "Columns taken"], times)
    data.print_table(["Next activity, accuracy", *header], nexts)
