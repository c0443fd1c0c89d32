"""The features that a read-out may choose from."""

import polars as pl

from monitord.engine.features import GAP
from monitord.events.batch import measured
from monitord.model.readout import Feature, Present, Remembered
from monitord.training.cases import Cases

_MOST_SYMBOLS = 40
_MOST_SIGNALS = 64
_CALENDAR_FROM = 1e8
"""Earlier times are counts such as cycles, whose hour and weekday mean nothing."""


def candidates(cases: Cases, groups: int) -> list[Feature]:
    columns = cases.columns
    present: list[Present] = ["index"]
    flags: list[Remembered] = ["count", "steps"]
    if columns.time:
        present += (
            ["elapsed", "hour", "weekday", "week"] if cases.seconds.max() > _CALENDAR_FROM else ["elapsed"]
        )
        flags += ["ago", "first"]
    found = [Feature(kind) for kind in present] + [Feature("belief", str(group)) for group in range(groups)]
    if columns.time:
        found.append(Feature("last", GAP))
    if columns.activity:
        found += [
            Feature(kind, "activity", symbol)
            for symbol in _common(cases.events["activity"])
            for kind in flags
        ]
    for name in columns.sensors[:_MOST_SIGNALS] + columns.attributes:
        column = cases.events[measured(name)]
        kinds: list[Remembered] = ["last"]
        if name in columns.sensors:
            is_flag = name not in columns.numeric or column.is_in([0.0, 1.0]).all()
            kinds += [*flags, "fast", "slow"] if is_flag else ["fast", "slow", "rise", "trend"]
        if column.n_unique() > 1:
            symbols = [None] if name in columns.numeric else _common(column)[:16]
            found += [Feature(kind, column.name, symbol) for symbol in symbols for kind in kinds]
    return found


def _common(column: pl.Series) -> list[str]:
    counts = column.drop_nulls().rename("symbol").value_counts()
    return counts.sort("count", "symbol", descending=True)["symbol"].head(_MOST_SYMBOLS).to_list()
