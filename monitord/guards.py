"""Wrappers that keep a plugin's failure from passing for monitord's own."""

import logging
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, ValidationError

from monitord.errors import InputError, explain

if TYPE_CHECKING:
    import polars as pl

    from monitord.engine.checks import DeviationCheck
    from monitord.model import Hmm
    from monitord.training.trainer import Task, Trainer

_log = logging.getLogger("monitord")


def cause(error: BaseException) -> str:
    return explain(error) if isinstance(error, ValidationError) else f"{type(error).__name__}: {error}"


def reasons_of(check: "DeviationCheck", events: "pl.DataFrame", estimates: "pl.DataFrame") -> "pl.Series":
    reasons = check.check(events, estimates)
    if getattr(reasons, "shape", None) != (events.height,) or not (
        reasons.dtype == events["case"].dtype or reasons.is_null().all()
    ):
        raise TypeError("it must return a text or null for each event")
    return reasons


class GuardedCheck:
    """A plugin's check, which is disabled by its first failure."""

    def __init__(self, plugin: str, check: "DeviationCheck") -> None:
        self.kind = check.kind
        self._plugin, self._check, self._disabled = plugin, check, False

    def check(self, events: "pl.DataFrame", estimates: "pl.DataFrame") -> "pl.Series":
        if not self._disabled:
            try:
                return reasons_of(self._check, events, estimates)
            except Exception as error:
                self._disabled = True
                _log.error("check %s of plugin %s failed and is disabled: %r", self.kind, self._plugin, error)
        return events["case"].clear(events.height)


def hmm_of(trainer: "Trainer", task: "Task", settings: BaseModel) -> "Hmm":
    from monitord.model import Hmm, Model

    hmm: object = trainer.fit(task, settings)
    if not isinstance(hmm, Hmm):
        raise TypeError(f"it must return an Hmm, not {type(hmm).__name__}")
    # Checked anew, because its arrays can have been changed since it was made.
    return Model(name=trainer.name, columns=task.cases.columns, hmm=hmm.replace()).hmm


class GuardedTrainer:
    """A plugin's trainer, which refuses unknown settings, and whose failure names it."""

    def __init__(self, plugin: str, trainer: "Trainer") -> None:
        self.name = trainer.name
        self.Settings = type("Settings", (trainer.Settings,), {"model_config": {"extra": "forbid"}})
        self._plugin, self._trainer = plugin, trainer

    def fit(self, task: "Task", settings: Any) -> "Hmm":
        try:
            return hmm_of(self._trainer, task, settings)
        except (InputError, MemoryError):
            raise
        except Exception as error:
            raise InputError(
                f"trainer {self.name} of plugin {self._plugin} failed: {cause(error)}"
            ) from error
