"""The column that says who did each step."""

from dataclasses import replace

import polars as pl

from monitord.events.batch import measured
from monitord.events.cases import Cases
from monitord.events.columns.names import find
from monitord.events.files.log import Log
from monitord.events.values.cells import as_text

_PREFIX = "by "
_USUAL = (
    "org:resource", "resource", "resource id", "user", "user id", "user name", "performer", "performed by",
    "actor", "employee", "operator", "agent", "worker", "originator", "changed by",
)  # fmt: skip


def with_resources(log: Log) -> Log:
    """Its events get a column for `resources_of`, if the log has one of a usual name."""
    spare = log.spare.table.columns if log.spare else []
    if (name := find([*log.columns.attributes, *spare], *_USUAL)) is None:
        return log
    if log.spare and name in spare:
        values = as_text(log.spare.table[name].alias("")).gather(log.spare.rows)
    else:
        values = log.events[measured(name)].cast(pl.String)
    values = values.str.strip_chars().str.to_lowercase().replace("", None)  # as the rule compares them
    return replace(log, events=log.events.with_columns(values.alias(_PREFIX + name)))


def resources_of(cases: Cases) -> pl.Series | None:
    """[event] Under the name of the log's column."""
    found = (
        each.alias(each.name.removeprefix(_PREFIX)) for each in cases.events if each.name.startswith(_PREFIX)
    )
    return next(found, None)
