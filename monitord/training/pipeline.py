"""From cases to a finished model, whichever trainer learns the chain."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import date
from typing import Any

import polars as pl
from pydantic import ValidationError
from threadpoolctl import threadpool_limits

from monitord.errors import InputError, explain
from monitord.events.cases import Cases
from monitord.model import Hmm, Model
from monitord.model.readout import Readout
from monitord.predictors import PREDICTORS
from monitord.predictors.base import Training
from monitord.predictors.features.calendar import fit_calendar
from monitord.simulation.ensemble import jump_rate
from monitord.training.attributes.encoding import encode
from monitord.training.censoring import with_open_cases
from monitord.training.expectation import range_facts
from monitord.training.suggestions.facts import as_facts
from monitord.training.suggestions.mining import suggest_rules
from monitord.training.trace import advance, feature_values, trace
from monitord.training.trainer import Task, Trainer


def learn(
    task: Task,
    trainer: Trainer,
    settings: Mapping[str, Any],
    name: str,
    false_alarms: float,
    holidays: Iterable[date] = (),
    outcomes: tuple[str, ...] = (),
    contamination: float | None = None,
) -> Model:
    if not 0 < false_alarms < 1:
        raise InputError(
            f"the rate of false alarms is a share between 0 and 1, such as 0.01, not {false_alarms}"
        )
    if contamination is not None and not 0 <= contamination <= 0.5:
        raise InputError(
            f"contamination is the share of anomalous cases, from 0 to 0.5, such as 0.1, not {contamination}"
        )
    if contamination and not task.cases.columns.activity:
        raise InputError("--contamination is for logs of activities; train sensors on normal running")
    try:
        checked = trainer.Settings.model_validate(settings)
    except ValidationError as error:
        known = ", ".join(trainer.Settings.model_fields) or "none"
        raise InputError(f"{explain(error)}. The settings of {trainer.name} are: {known}") from error
    cases = with_open_cases(task.cases)
    hmm = trainer.fit(replace(task, cases=cases), checked)
    calendar, readout = fit_calendar(cases, holidays), Readout(groups=hmm.intention_of)
    attributes, cases = encode(cases, outcomes)
    model = Model(
        name=name, columns=cases.columns, hmm=hmm, calendar=calendar, readout=readout, attributes=attributes
    )
    facts = {"method": trainer.name, "seed": task.seed, "cases": len(cases), "events": cases.events.height}
    facts["open_cases"] = 0 if cases.columns.endless else int((~cases.ended).sum())
    if cases.is_dated:
        facts["period"] = [
            each.isoformat() for each in cases.events.select(first=pl.min("time"), last=pl.max("time")).row(0)
        ]
    facts["every_seconds"] = task.every
    if chosen := checked.model_dump(mode="json", by_alias=True, exclude_defaults=True, round_trip=True):
        facts["settings"] = chosen  # for retraining
    if contamination is not None:
        facts["contamination"] = float(contamination)  # likewise

    def refit(part: Cases) -> Hmm:
        return trainer.fit(Task(part, task.seed, every=task.every), checked)

    training = Training(
        cases, task.seed, false_alarms, task.progress, refit, trace, feature_values, advance, outcomes, facts
    )
    training = replace(training, contamination=contamination)
    with threadpool_limits(
        1, "blas"
    ):  # or the last digits, and so the hash, would depend on the number of cores
        for predictor in PREDICTORS:
            model = predictor.fit(model, training)
        training.facts.update(range_facts(model, cases))
    if not task.process:
        training.facts.update(as_facts(suggest_rules(cases)))
    # Simulated runs keep to their description, and real ones may not.
    if task.process and hmm.clock == "time":
        model = model.replace(hmm=model.hmm.replace(jump_rate=jump_rate(task.process, task.seed)))
    return model.replace(training=training.facts | {"held_out": training.held_out} | task.notes)
