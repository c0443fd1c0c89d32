"""The Python API. The commands are thin wrappers around it.

In the examples, `orders.csv` is a log with the columns `case`, `time`, `activity` and `intention`, and `model` was
trained on it.
"""

import logging
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import date, datetime
from pathlib import Path
from typing import Any

import polars as pl

from monitord import explaining, forecasting
from monitord.engine import Engine, Rules, Updates
from monitord.engine.replaying import EVENTS_AT_ONCE, Replay
from monitord.errors import InputError
from monitord.events.batch import times_of, without_retries
from monitord.events.cases import Cases
from monitord.events.files.log import Log
from monitord.events.files.parts import Parts
from monitord.events.output.estimate_batch import EstimateBatch
from monitord.events.output.writers import as_frame
from monitord.events.reuse import with_distinct_ids
from monitord.events.values.times import parse_time
from monitord.hmm.hindsight import hindsight as look_back
from monitord.hooks import Plugins, Tables
from monitord.model import Columns, Model
from monitord.monitor import Monitor as Monitor
from monitord.predictors.base.scoring import commonest
from monitord.predictors.outcome.labels import check_outcomes
from monitord.simulation.ensemble import observe, run_ensemble
from monitord.simulation.observing import PerCase
from monitord.simulation.process import Process, describes_process
from monitord.simulation.rehearsal import rehearse
from monitord.simulation.sampling import sample_cases
from monitord.sources import Source as Source
from monitord.sources import read as read
from monitord.sources import read_for as read_for
from monitord.sources import read_in_parts
from monitord.training import evaluation, groups, naming
from monitord.training.attributes.choice import cases_with_attributes
from monitord.training.attributes.report import Report
from monitord.training.pipeline import learn
from monitord.training.suggestions.resources import with_resources
from monitord.training.trainer import Progress, Task
from monitord.units import parse_duration

_NO_FAULT = ("", "false", "no", "none", "normal", "ok")
_notes = logging.getLogger("monitord")


def load(path: str | Path) -> Model:
    """Reads a model file.

    >>> model.save("orders.model")
    >>> monitord.load("orders.model").id == model.id
    True
    """
    return Model.load(path)


def train(
    source: Source | Process,
    *,
    method: str | None = None,
    every: float | str | None = None,
    seed: int = 0,
    false_alarms: float = 0.01,
    contamination: float | None = None,
    name: str | None = None,
    settings: Mapping[str, Any] | None = None,
    intentions: groups.Groups | str | Path | None = None,
    names_from: Model | str | Path | None = None,
    holidays: Iterable[date] = (),
    outcomes: str | Iterable[str] = (),
    progress: Progress = lambda _: None,
    **columns: Any,
) -> Model:
    """Learns a model. `columns` are those of `Wishes`, such as `case="Order"`; `settings` go to the trainer.

    The `method` is by default `splitting` for a log, and `reference` for a process or the path of its `.toml`.
    `every` is the time between samples, in seconds or such as `"20h"`.
    `contamination` is the share of the log's cases that are anomalous, from 0 to 0.5.
    `intentions` groups some or all activities, as in `{"Ordering": ["Create", "Pay"]}`, or is a TOML file that does.
    Intentions that match those of the model `names_from` take their names.
    `attributes="auto"` takes the further columns that help, and none that gives away the future.
    `endless=True` says that the cases are machines, and never end.
    `outcomes` are activities; the model tells which of them a case will reach first.

    >>> monitord.train("orders.csv", false_alarms=0.05).name
    'orders'
    """
    name = (
        name
        or (Path(source).name.split(".")[0].strip("-") if isinstance(source, str | Path) else "")
        or "model"
    )
    source, every = Process.load(source) if describes_process(source) else source, _seconds(every)
    process = source if isinstance(source, Process) else None
    trainer = Plugins().trainer(method or ("reference" if process else "splitting"))
    old = load(names_from) if isinstance(names_from, str | Path) else names_from
    grouped = None if intentions is None else groups.read_groups(intentions)
    if grouped and "intentions" not in trainer.Settings.model_fields:
        raise InputError(f"the {trainer.name} trainer does not take --intentions")
    outcomes = (outcomes,) if isinstance(outcomes, str) else tuple(dict.fromkeys(outcomes))
    if isinstance(source, Process):
        if given := [key for key, value in columns.items() if value is not None]:
            raise InputError(f"--{given[0].replace('_', '-')} is for logs; a process names its own sensors")
        progress("simulating")
        cases, report = Cases.of(rehearse(source, seed, every), source.columns), Report()
    else:
        progress("reading")
        cases, report = cases_with_attributes(with_resources(read(source, None, **columns)), outcomes)
    check_outcomes(cases, outcomes)
    for note in report.notes():
        _notes.warning(note)
    if grouped:
        groups.check_groups(grouped, cases)
        settings = {**(settings or {}), "intentions": grouped}
    if old and not naming.can_inherit(old, cases.columns):
        _notes.warning("note: no names are taken from %s, which reads other activities or sensors", old.id)
        old = None
    task = Task(cases, seed, progress, report.facts(), process, every)
    model = learn(task, trainer, settings or {}, name, false_alarms, holidays, outcomes, contamination)
    if old:
        progress("matching names")
        return naming.inherit_names(model, old, cases)
    return model


def rename(model: Model, *wishes: str) -> Model:
    """Each wish is `OLD=NEW`, where OLD is an intention, its number from 1, or a path to a lower level.

    >>> "Intake" in monitord.rename(model, "1=Intake").hmm.intentions
    True
    """
    return naming.rename(model, dict(naming.parse_renaming(model.hmm, wish) for wish in wishes))


def label(model: Model, source: Source, **columns: Any) -> Model:
    """Names each intention after its commonest label in a log.

    >>> monitord.label(model, "orders.csv", label="intention").columns.label
    'intention'
    """
    log = read(source, model.columns, **columns)
    names = commonest(evaluation.with_truth(model, *_replayed(model, log)), "label", "intention")
    if not names:
        raise InputError("the log has no labels; name a column that holds some with --label")
    named = naming.rename(model, {(intention,): name for intention, name in names.items()})
    return named.replace(columns=model.columns.replace(label=log.columns.label))


def replay(model: Model, source: Source, **options: Any) -> pl.DataFrame:
    """Every estimate that the daemon would give for a log. The options are those of `replay_parts`.

    >>> monitord.replay(model, "orders.csv").select("trigger", "index").row(0)
    ('event', 1)
    """
    return pl.concat(map(as_frame, replay_parts(model, source, **options)))


def replay_parts(
    model: Model,
    source: Source,
    *,
    close: bool = False,
    updates: Updates | None = None,
    at: str | datetime | None = None,
    rules: Rules | None = None,
    midway: bool = False,
    plugins: Tables | None = None,
    **columns: Any,
) -> Iterator[EstimateBatch | pl.DataFrame]:
    """The estimates, some at a time. `close` ends every case with the log; `at` projects open cases to a time."""
    events, found = read_in_parts(model, source, rules, columns)
    engine = Replay(model, rules, events, Plugins(plugins).checks())
    engine.update(updates or Updates())
    moment = None if at is None else _moment(model, found, at)
    yield from engine.run(moment, midway)
    if moment is not None:
        yield engine.advance_to(moment).batch
        yield engine.latest(at=moment).with_columns(trigger=pl.lit("silence"))
    if close:
        yield engine.close().batch


def forecast(
    model: Model,
    source: Source,
    at: str | datetime | None = None,
    within: float | str = "7d",
    *,
    rules: Rules | None = None,
    **columns: Any,
) -> dict[str, Any]:
    """How many of the cases that are open `at` a time will finish `within` so long, in seconds or such as `"7d"`.

    It reads the log up to that time, which is by default that of its last event.

    >>> found = monitord.forecast(model, "orders.csv", within="10s")
    >>> found["finishing_p10"] <= found["finishing"] <= found["finishing_p90"]
    True
    """
    seconds = forecasting.horizon(model, within)
    engine, moment = _engine_at(model, read_for(model, source, rules, columns), at, rules)
    return forecasting.report(model, forecasting.totals(engine, [seconds]), moment, seconds)


def explain(
    model: Model,
    source: Source,
    case_id: str,
    at: str | datetime | None = None,
    *,
    rules: Rules | None = None,
    **columns: Any,
) -> dict[str, Any]:
    """One case's likeliest next steps and way to the end, and what moves its estimates away from the usual.

    It reads the log up to the time `at`, which is by default that of its last event.

    >>> case, time = monitord.read("orders.csv").events.select("case", "time").row(0)
    >>> found = monitord.explain(model, "orders.csv", case, at=time)
    >>> found["next_steps"][0]["activity"] == found["estimate"]["next"]
    True
    """
    engine, moment = _engine_at(model, read_for(model, source, rules, columns), at, rules)
    return explaining.explain(engine, str(case_id), moment)


def _moment(model: Model, found: Columns, at: str | datetime) -> int:
    """The time to project to, read as the log's times are."""
    if not model.durations:
        raise InputError(f"{model.id} was trained without times, so it cannot project to one")
    return parse_time(str(at), found.timezone, found.notation)


def _engine_at(model: Model, log: Log, at: str | datetime | None, rules: Rules | None) -> tuple[Engine, int]:
    """After the events up to a time, and that time."""
    moment = int(times_of(log.events)[-1]) if at is None else _moment(model, log.columns, at)
    engine = Engine(model, (rules or Rules()).for_whole_log())
    for events in log.events.filter(times_of(log.events) <= moment).iter_slices(EVENTS_AT_ONCE):
        engine.process(events)
    engine.advance_to(moment)
    return engine, moment


def evaluate(
    model: Model,
    source: Source,
    *,
    deadline_after: float | str | None = None,
    within: float | str | None = None,
    faults: str | None = None,
    rules: Rules | None = None,
    plugins: Tables | None = None,
    **columns: Any,
) -> dict[str, Any]:
    """Scores the estimates of `replay` beside simple baselines. A section with nothing to score is None.

    Risk is scored against a deadline `deadline_after` a case's start, and forecasts look `within` so long ahead.
    Both are in seconds or such as `"3d"`, and by default follow from how long the log's cases take.
    `faults` names a column that marks the rows with a true fault, against which conditions are scored.
    Under `rules`, it also counts the deadlines that were missed and the rules that were broken.

    >>> monitord.evaluate(model, "orders.csv")["next_activity"]["accuracy"] > 0.5
    True
    """
    limit, ahead = _seconds(deadline_after, "--deadline-after"), _seconds(within, "--within")
    log = read_for(model, source, rules, columns)
    if faults:
        marks = read(source, model.columns, **columns | {"label": faults}).events["label"]
        is_fault = ~marks.str.strip_chars().str.to_lowercase().is_in(_NO_FAULT) & (
            marks.cast(pl.Float64, strict=False) != 0
        ).fill_null(True)
        log = replace(log, events=log.events.with_columns(fault=is_fault.fill_null(False)))
    return evaluation.score(model, *_replayed(model, log, plugins, rules), limit, ahead)


def _replayed(
    model: Model, log: Log, plugins: Tables | None = None, rules: Rules | None = None
) -> tuple[Cases, pl.DataFrame]:
    events = with_distinct_ids(without_retries(log.events), log.columns.ends)
    engine = Replay(model, rules, Parts([events]), Plugins(plugins).checks())
    estimates = pl.concat([*map(as_frame, engine.run()), engine.close().estimates])
    return Cases.of(events, log.columns), estimates


def hindsight(
    model: Model, source: Source, *, segments: bool = False, ids: Iterable[str] | None = None, **columns: Any
) -> pl.DataFrame:
    """The likeliest intentions given each whole case: a row for each event, or with `segments` for each visit.

    >>> monitord.hindsight(model, "orders.csv", segments=True).columns
    ['case', 'intention', 'start', 'end', 'events', 'unobserved']
    """
    events = without_retries(read(source, model.columns, **columns).events)
    if ids is not None:
        wanted = [ids] if isinstance(ids, str) else list(map(str, ids))
        events = events.filter(pl.col("case").is_in(wanted))
        if missing := sorted(set(wanted) - set(events["case"])):
            raise InputError(f"the log has no case {missing[0]!r}")
    found = look_back(model.hmm, with_distinct_ids(events, model.columns.ends))
    return found.segments if segments else found.events


def simulate(
    source: Model | Process | str | Path,
    cases: int = 100,
    *,
    every: float | str | None = None,
    observations: PerCase | None = None,
    joined: bool = False,
    seed: int = 0,
    longest: int = 10_000,
) -> pl.DataFrame:
    """Draws a log from a process or a model, with each event's true `intention` and `state`.

    Where time moves them, cases are seen `every` so often, or at a number or range of random `observations`.
    `joined` lays a process's runs end to end as one stream. A model's cases are cut off at `longest` events.

    >>> monitord.simulate(model, cases=5)["case"].n_unique()
    5
    """
    if isinstance(source, str | Path):
        source = Process.load(source) if describes_process(source) else load(source)
    if cases < 1:
        raise InputError(f"cannot simulate {cases} cases")
    if isinstance(source, Process):
        return observe(source, run_ensemble(source, cases, seed), seed, _seconds(every), observations, joined)
    if joined:
        raise InputError("--joined is for a process.toml, not a model")
    return sample_cases(source, cases, seed, longest, _seconds(every), observations, held=True)


def _seconds(given: float | str | None, flag: str = "--every") -> float | None:
    seconds = parse_duration(given) if isinstance(given, str) else given
    if seconds is not None and not seconds > 0:
        raise InputError(f"{flag} must be longer than 0s")
    return seconds
