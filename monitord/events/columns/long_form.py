"""Recognising readings in long form, where one column names the sensor and another holds its value."""

from collections.abc import Collection

import polars as pl

from monitord.errors import InputError
from monitord.events.batch import Batch, measured
from monitord.events.column_spec import Columns
from monitord.events.columns.names import Names, find_parts
from monitord.events.values.spelling import normal_names

MOST_SENSORS = 500
"""Each is a column of every event, and more are likelier to be ids than names."""
_MISSPELT = 10
"""A spelling is a slip if another is this many times as common. `T` and `t` may well be two sensors."""
_FEWEST_ROWS = 20
"""Of each name, on average, to judge by."""


def sensors_among(column: pl.Series, wishes: Collection[str]) -> tuple[str, ...]:
    """The sensors that `column` names: those wished for, or else all."""
    given = normal_names(column.str.strip_chars()).replace("", None).drop_nulls()
    names = given.unique().sort().to_list()
    if not names:
        raise InputError(f"{column.name!r} is empty, so it names no sensor")
    if not wishes and len(names) > MOST_SENSORS:
        raise InputError(
            f"{column.name!r} names {len(names):,} sensors, and the most is {MOST_SENSORS}. "
            "Choose among them with --sensors, or name another column with --sensor-name"
        )
    chosen: list[str] = []
    for wish in wishes:
        if not (parts := find_parts(Names(names), wish)):
            raise InputError(f"--sensors names {wish!r}, but those in {column.name!r} are {listed(names)}")
        chosen += parts
    return tuple(dict.fromkeys(chosen or _without_misspellings(given)))


def _without_misspellings(given: pl.Series) -> list[str]:
    """The distinct names, but for those that differ from a far commoner one only in letter case or punctuation."""
    plain = pl.col("name").str.normalize("NFKC").str.to_lowercase().str.strip_chars(".,;: ")
    counts = given.alias("name").value_counts()
    return (
        counts.filter(_MISSPELT * pl.col("count") > pl.col("count").max().over(plain))["name"]
        .sort()
        .to_list()
    )


def listed(names: list[str], most: int = 60) -> str:
    return ", ".join(repr(name[:60]) for name in names[:most]) + ", ..." * (len(names) > most)


def check_wide(events: Batch, columns: Columns) -> None:
    """Refuses sensors of which one seems to say what the only numbers among them measure."""
    numbers = {
        name: events[measured(name)].cast(pl.Float64, strict=False).fill_nan(None) for name in columns.sensors
    }
    values = [name for name, each in numbers.items() if each.count() > len(events) / 4]
    if len(values) != 1:
        return
    for name in columns.sensors:
        if name != values[0] and _takes_turns(events["case"], events[measured(name)], numbers[values[0]]):
            raise InputError(
                f"{name!r} seems to name the sensor whose reading is in {values[0]!r}. If so, pass "
                f"--sensor-name {name!r} --sensor-value {values[0]!r} in place of --sensors; "
                "if both are sensors, add --sensor-name none"
            )


def _takes_turns(case: pl.Series, names: pl.Series, numbers: pl.Series) -> bool:
    """Whether some name hardly ever comes twice in a row, unlike a machine's state, and each has its own numbers."""
    if not 1 < names.drop_nulls().n_unique() <= len(names) / _FEWEST_ROWS:
        return False
    name, rank = pl.col("name"), pl.col("number").rank()
    rows = pl.DataFrame({"case": case, "name": names, "number": numbers}).with_columns(
        repeats=name == name.shift().over("case"), rank=rank
    )
    common = rows.filter(pl.len().over("name") >= _FEWEST_ROWS)
    repeats = common.select(pl.col("repeats").mean().over("name").min()).item()
    explained = rows.select(pl.col("rank").mean().over("name").var() / pl.col("rank").var()).item()
    return bool(repeats is not None and repeats < 0.05 and explained is not None and explained > 0.5)
