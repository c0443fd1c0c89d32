"""What the API takes for a log, and the reading of it. Notes go to the logger `monitord`, as warnings."""

import logging
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol, TypeVar, runtime_checkable

import polars as pl

from monitord.engine import Rules
from monitord.engine.estimator import check_settings
from monitord.errors import InputError
from monitord.events.batch import measured
from monitord.events.columns.choice import NoColumnError
from monitord.events.files.delimited import read_delimited
from monitord.events.files.joining import Files, as_one
from monitord.events.files.log import Log, Reading, Wishes, read_files
from monitord.events.files.order import ROW
from monitord.events.files.parts import Parts
from monitord.events.files.table import Request, Table
from monitord.events.notation import FileForm
from monitord.model import Columns, Model
from monitord.predictors.features.lacking import CAUSES, LackingValues, lacking_in_words
from monitord.simulation.observing import TRUTH
from monitord.simulation.reading import is_simulated, read_simulated


@runtime_checkable
class PandasFrame(Protocol):
    def to_csv(self, *, index: bool) -> str: ...

    def select_dtypes(self, include: str) -> Any: ...


Source = str | Path | list[str] | list[Path] | pl.DataFrame | PandasFrame
"""A log: the path of a file or of several, or a frame."""

Read = TypeVar("Read", Log, Reading)
_notes = logging.getLogger("monitord")


def read(source: Source, known: Columns | None = None, **columns: Any) -> Log:
    """A log as events. What was assumed or left out goes to the logger `monitord`, as warnings.

    >>> monitord.read("orders.csv", model.columns).events.columns
    ['case', 'time', 'activity']
    """
    return _read(_log_in, source, known, columns, in_parts=False)


def read_for(model: Model, source: Source, rules: Rules | None, columns: dict[str, Any]) -> Log:
    """With the columns that the model and the settings read."""
    check_settings(model, rules := rules or Rules())
    log = read(source, rules.columns(model), **columns)
    _check_attributes(model, rules, Parts([log.events]))
    return log


def read_in_parts(
    model: Model, source: Source, rules: Rules | None, columns: dict[str, Any]
) -> tuple[Parts, Columns]:
    """As `read_for`, but the events of a long log wait on disk."""
    check_settings(model, rules := rules or Rules())
    reading = _read(Reading, source, rules.columns(model), columns, in_parts=True)
    _check_attributes(model, rules, events := reading.events.without(ROW))
    return events, reading.columns


def _check_attributes(model: Model, rules: Rules, events: Parts) -> None:
    for name in rules.attributes:
        if events.column(measured(name)).first() is None:
            raise InputError(f"the settings read the attribute {name!r}, but no event of the log has it")
    counts = Counter({(name, cause): 0 for name in model.columns.attributes for cause in CAUSES})
    for each in map(LackingValues(model).count, events) if counts else ():
        counts.update(each)
    for note in lacking_in_words(+counts, events.height):
        _notes.warning("note: %s", note)


def _read(
    reader: Callable[[Files, Wishes, Columns | None], Read],
    source: Source,
    known: Columns | None,
    columns: dict[str, Any],
    in_parts: bool,
) -> Read:
    for several in ("activity", "sensors", "attributes", "ignore", "only", "end", "missing"):
        if (names := columns.get(several)) is not None:
            columns = columns | {several: (names,) if isinstance(names, str) else tuple(names)}
    wishes = Wishes(**columns)
    try:
        found = reader(_files(source, wishes, known, TRUTH, in_parts), wishes, known)
    except NoColumnError:
        if known is None or not (isinstance(source, str | Path) and Path(source).is_file()):
            raise
        found = reader(_files(source, wishes, known, None, in_parts), wishes, known)  # to list all columns
    for note in found.notes:
        _notes.warning("note: %s", note)
    return found


def _files(
    source: Source, wishes: Wishes, known: Columns | None, also: tuple[str, ...] | None, in_parts: bool
) -> Files:
    if isinstance(source, pl.DataFrame):
        return as_one({"the table": Table(source)}, wishes, known)
    if isinstance(source, PandasFrame):  # converting it directly would take pyarrow
        table = read_delimited(source.to_csv(index=False).encode(), Request(FileForm(header_row=1)))
        typed = frozenset(map(str, source.select_dtypes("number").columns))
        return as_one({"the table": replace(table, typed=typed)}, wishes, known)
    paths = [Path(each) for each in source] if isinstance(source, list) else [Path(source)]
    return read_files(paths, wishes, known, also, in_parts)


def _log_in(files: Files, wishes: Wishes, known: Columns | None) -> Log:
    if is_simulated(files.table.frame):
        return read_simulated(files, wishes, known)
    return Reading(files, wishes, known).log
