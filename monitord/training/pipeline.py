"""From cases to a finished model, whichever trainer learns the chain."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import date
from typing import Any

from pydantic import ValidationError

from monitord.errors import InputError, explain
from monitord.model import Model
from monitord.model.readout import Readout
from monitord.training.candidates import fit_blend
from monitord.training.cases import Cases
from monitord.training.censoring import with_guessed_ends, with_open_cases
from monitord.training.clocks import fit_calendar, fit_clocks
from monitord.training.intentions import fit_intention_readout
from monitord.training.limits import calibrate
from monitord.training.remaining import fit_time_readout
from monitord.training.trace import trace
from monitord.training.trainer import Task, Trainer

_GUESSING_ROUNDS = 3


def learn(
    task: Task,
    trainer: Trainer,
    settings: Mapping[str, Any],
    name: str,
    false_alarms: float,
    holidays: Iterable[date] = (),
) -> Model:
    if not 0 < false_alarms < 1:
        raise InputError(
            f"the rate of false alarms is a share between 0 and 1, such as 0.01, not {false_alarms}"
        )
    try:
        checked = trainer.Settings.model_validate(settings)
    except ValidationError as error:
        known = ", ".join(trainer.Settings.model_fields) or "none"
        raise InputError(f"{explain(error)}. The settings of {trainer.name} are: {known}") from error
    cases = with_open_cases(task.cases)
    model = Model(name=name, columns=cases.columns, hmm=trainer.fit(replace(task, cases=cases), checked))
    model = model.replace(calendar=fit_calendar(cases, holidays))
    facts = {"method": trainer.name, "seed": task.seed, "cases": len(cases), "events": cases.events.height}
    facts["open_cases"] = int((~cases.ended).sum())
    facts["every_seconds"] = task.every
    if chosen := checked.model_dump(mode="json", by_alias=True, exclude_defaults=True, round_trip=True):
        facts["settings"] = chosen  # for retraining
    held_out: dict[str, float] = {}

    task.progress("learning the read-out of intentions")
    found = fit_intention_readout(
        model, cases, lambda part: trainer.fit(Task(part, task.seed, every=task.every), checked), task.seed
    )
    readout = Readout(groups=model.hmm.intention_of, intention=found[0] if found else None)
    if found and "label" in cases.events.columns:
        held_out["intention_accuracy"] = round(found[1], 4)

    if cases.columns.time:
        task.progress("learning durations")
        model, cases = _with_clocks(model, cases, task.seed)
    task.progress("calibrating deviations")
    model, anomalies = calibrate(model, cases, false_alarms)
    if model.clocks and model.clocks.remaining:
        task.progress("learning the read-out of time remaining")
        readout = readout.replace(blend=fit_blend(cases))
        times, scores = fit_time_readout(
            model.replace(readout=readout.replace(intention=None)), cases, task.seed
        )
        readout, held_out = readout.replace(time=times), held_out | scores
    return model.replace(readout=readout, training=facts | anomalies | {"held_out": held_out} | task.notes)


def _with_clocks(model: Model, cases: Cases, seed: int) -> tuple[Model, Cases]:
    """Also returns the cases with a guessed end for each open one."""
    traced = trace(model, cases)
    clocks, guessed = fit_clocks(model.hmm, cases, traced), cases
    for round_ in range(0 if cases.ended.all() else _GUESSING_ROUNDS):
        if clocks:
            guessed = with_guessed_ends(cases, clocks, traced, seed + round_)
            clocks = fit_clocks(model.hmm, guessed, traced)
    return model.replace(clocks=clocks), guessed
