"""The Python API. The commands are thin wrappers around it."""

import logging
from collections.abc import Iterator, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

import polars as pl

from monitord.engine import Engine, Rules
from monitord.errors import InputError
from monitord.events.log import Log, Wishes, log_of, read_log
from monitord.events.times import parse_time
from monitord.hooks import Plugins
from monitord.model import Columns, Model
from monitord.simulation.sampling import sample_cases
from monitord.training.cases import Cases
from monitord.training.pipeline import learn
from monitord.training.trainer import Progress, Task

Source = str | Path | pl.DataFrame
"""A log: the path of a file, or a frame."""

_FRAME_EVENTS = 262_144
_notes = logging.getLogger("monitord")


def load(path: str | Path) -> Model:
    return Model.load(path)


def train(
    source: Source,
    *,
    method: str = "splitting",
    seed: int = 0,
    false_alarms: float = 0.01,
    name: str | None = None,
    settings: Mapping[str, Any] | None = None,
    progress: Progress = lambda _: None,
    **columns: Any,
) -> Model:
    """Learns a model. `columns` are those of `Wishes`, such as `case="Order"`; `settings` go to the trainer."""
    trainer = Plugins().trainer(method)
    progress("reading")
    log = read(source, None, **columns)
    name = name or ("model" if isinstance(source, pl.DataFrame) else Path(source).name.split(".")[0])
    return learn(
        Task(Cases.of(log.events, log.columns), seed, progress), trainer, settings or {}, name, false_alarms
    )


def replay(model: Model, source: Source, **options: Any) -> pl.DataFrame:
    """Every estimate that the daemon would give for a log. The options are those of `replay_frames`."""
    return pl.concat(replay_frames(model, source, **options), how="diagonal")


def replay_frames(
    model: Model,
    source: Source,
    *,
    close: bool = False,
    at: str | datetime | None = None,
    rules: Rules | None = None,
    **columns: Any,
) -> Iterator[pl.DataFrame]:
    """The estimates, some at a time. `close` ends every case with the log; `at` projects open cases to a time."""
    log = read(source, model.columns, **columns)
    events, engine = log.events, Engine(model, (rules or Rules()).for_whole_log())
    if at is not None:
        if not model.clocks:
            raise InputError(f"{model.id} was trained without times, so it cannot project to one")
        moment = parse_time(str(at), log.columns.timezone, columns.get("day_first"))
        events = events.filter(pl.col("time").to_physical() <= moment)
    for start in range(0, max(events.height, 1), _FRAME_EVENTS):
        yield engine.process(events.slice(start, _FRAME_EVENTS)).estimates
    if at is not None:
        yield engine.advance_to(moment)
        yield engine.latest(at=moment).drop("finished_probability").with_columns(trigger=pl.lit("silence"))
    if close:
        yield engine.close()


def simulate(model: Model, cases: int = 100, *, seed: int = 0, longest: int = 10_000) -> pl.DataFrame:
    """Draws a log from a model, with each event's true `intention` and `state`."""
    return sample_cases(model, cases, seed, longest)


def read(source: Source, known: Columns | None = None, **columns: Any) -> Log:
    """A log as events. What was assumed or left out goes to the logger `monitord`, as warnings."""
    for several in ("activity", "sensors", "attributes"):
        if (names := columns.get(several)) is not None:
            columns[several] = (names,) if isinstance(names, str) else tuple(names)
    wishes = Wishes(**columns)
    log = (
        log_of(source, wishes, known)
        if isinstance(source, pl.DataFrame)
        else read_log(Path(source), wishes, known)
    )
    for note in log.notes:
        _notes.warning("note: %s", note)
    return log
