"""From cases to a finished model, whichever trainer learns the chain."""

from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from monitord.errors import InputError, explain
from monitord.model import Model
from monitord.model.readout import Readout
from monitord.training.candidates import fit_blend
from monitord.training.clocks import fit_clocks
from monitord.training.intentions import fit_intention_readout
from monitord.training.limits import calibrate
from monitord.training.remaining import fit_time_readout
from monitord.training.trace import trace
from monitord.training.trainer import Task, Trainer


def learn(task: Task, trainer: Trainer, settings: Mapping[str, Any], name: str, false_alarms: float) -> Model:
    if not 0 < false_alarms < 1:
        raise InputError(
            f"the rate of false alarms is a share between 0 and 1, such as 0.01, not {false_alarms}"
        )
    try:
        checked = trainer.Settings.model_validate(settings)
    except ValidationError as error:
        known = ", ".join(trainer.Settings.model_fields) or "none"
        raise InputError(f"{explain(error)}. The settings of {trainer.name} are: {known}") from error
    cases = task.cases
    model = Model(name=name, columns=cases.columns, hmm=trainer.fit(task, checked))
    task.progress("learning the read-out of intentions")
    found = fit_intention_readout(
        model, cases, lambda part: trainer.fit(Task(part, task.seed), checked), task.seed
    )
    if found:
        model = model.replace(readout=Readout(groups=model.hmm.intention_of, intention=found[0]))
        if "label" in cases.events.columns:
            task.notes["held_out"] = {"intention_accuracy": round(found[1], 4)}
    if cases.columns.time:
        task.progress("learning durations")
        model = model.replace(clocks=fit_clocks(model.hmm, cases, trace(model, cases)))
    if model.clocks and model.clocks.remaining:
        task.progress("learning the read-out of time remaining")
        readout = (model.readout or Readout(groups=model.hmm.intention_of)).replace(blend=fit_blend(cases))
        times, scores = fit_time_readout(model.replace(readout=readout), cases, task.seed)
        model = model.replace(readout=readout.replace(time=times))
        task.notes.setdefault("held_out", {}).update(scores)
    task.progress("calibrating deviations")
    facts = {"method": trainer.name, "seed": task.seed, "cases": len(cases), "events": cases.events.height}
    return model.replace(limits=calibrate(model, cases, false_alarms), training=facts | task.notes)
