"""The usual names, checked against what their columns hold."""

import re

import polars as pl

from monitord.errors import InputError
from monitord.events.columns.names import find_usual
from monitord.events.notation import Notation
from monitord.events.values.cells import as_text, is_readable
from monitord.events.values.time_columns import holds_dates
from monitord.events.values.times import parse_times

_SAMPLED, _FEWEST_ROWS = 1000, 20
_TRANSITIONS = {"schedule", "assign", "start", "suspend", "resume", "complete", "withdraw", "ate_abort"}
"""Of XES's standard lifecycle."""


def usual_in(table: pl.DataFrame, role: str) -> tuple[str, ...]:
    """The best usual name, unless its values belie it and those of a later one do not."""
    names, sample = table.columns, table.head(_SAMPLED)
    best = found = find_usual(names, role)
    if not best and role == "lifecycle":
        return tuple(column.name for column in sample if _holds_transitions(column))[:1]
    while len(found) == 1 and _belies(sample, found[0], role):
        names.remove(found[0])
        found = find_usual(names, role)
    if len(found) > 1 and holds_dates(table[found[1]]):  # a whole time needs no date beside it
        return found[1:]
    return found or best


def check_usual(table: pl.DataFrame, name: str, role: str, others: list[str]) -> None:
    """Refuses a column that has only its name to speak for it, where one of the `others` may be meant."""
    sample = table.head(_SAMPLED)
    if not (others and _belies(sample, name, role)):
        return
    if role == "activity" and len(sample) >= _FEWEST_ROWS:
        raise InputError(
            f"{name!r} seems to number the events, and not to name activities; say which does with --activity"
        )
    rival = next((other for other in others if looks_like_times(sample[other])), None)
    if role == "time" and rival and (_steps(sample, name) < 0).any():
        raise InputError(
            f"{name!r} seems to hold durations, and {rival!r} times; say which is the events' time with --time"
        )


def _belies(sample: pl.DataFrame, name: str, role: str) -> bool:
    if not is_readable(sample[name]):
        return True
    values = as_text(sample[name]).drop_nulls()
    if role == "time":
        is_amount = values.str.contains(r"^\s*-?[0-9]{1,7}([.,][0-9]+)?\s*[a-z]*\s*$|^[0-9:.]+:[0-9.]+$")
        return is_amount.all()
    if role != "activity" or len(values) < 2 or not values.str.contains("[0-9]").all():
        return False
    steps = _steps(sample, name)
    return values.is_unique().all() or (len(steps) > 0 and (steps == 1).all())


def _steps(sample: pl.DataFrame, name: str) -> pl.Series:
    """From each number to the next in its case."""
    case = find_usual(sample.columns, "case")
    rows = pl.DataFrame({"number": as_text(sample[name]).cast(pl.Float64, strict=False)})
    rows = rows.with_columns(case=sample[case[0]] if case else 0)
    return rows.select(pl.col("number").diff().over("case")).to_series().drop_nulls()


def _holds_transitions(column: pl.Series) -> bool:
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return False
    values = {value.strip().casefold() for value in column.alias("").drop_nulls().unique()}
    return {"start", "complete"} <= values <= _TRANSITIONS


def looks_like_times(column: pl.Series) -> bool:
    if column.dtype != pl.String:
        return column.dtype in (pl.Datetime, pl.Date)
    sample = as_text(column).drop_nulls().head(1)
    if sample.is_empty() or not re.search(r"\d[-/.:]\d+[-/.: ]|[a-zA-Z]{3}.*\d{4}|^1\d{9}", sample[0]):
        return False
    return any(
        not parse_times(sample, notation=Notation(day_first=order)).problems for order in (True, False)
    )


def check_ids(name: str, ids: pl.Series, way_on: str) -> None:
    """Refuses ids that were saved as a spreadsheet shows long numbers, since different ones have become the same."""
    parts = ids.filter(ids.str.contains("+", literal=True)).unique(maintain_order=True)
    for text in parts.filter(parts.str.contains(r"^[0-9]([.,][0-9]+)?[eE]\+[0-9]{2}$")):
        digits, _, exponent = text.upper().partition("E+")
        if len(digits) - 2 < int(exponent):
            raise InputError(
                f"{name!r} holds ids such as {text}, which a spreadsheet has rounded, so that different ones "
                f"merge. Export the column as text or name another; {way_on} takes them as they are"
            )
