"""The reference HMM of an expert's process. Loading this module is instant: `fit` imports the rest."""

from typing import TYPE_CHECKING, ClassVar

from pydantic import BaseModel, ConfigDict, Field

from monitord.errors import InputError
from monitord.hooks import hookimpl

if TYPE_CHECKING:
    from monitord.model import Hmm
    from monitord.training.trainer import Task, Trainer


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    phases: int = Field(default=24, ge=1)
    """The most duration phases of one super-activity. 1 makes every duration exponential."""
    max_states: int = Field(default=96, ge=1, le=512)
    """In all. The filter's work grows with its square."""
    runs: int = Field(default=6000, ge=10, le=1_000_000)
    """The size of the ensemble."""


class Reference:
    name: ClassVar[str] = "reference"
    Settings: ClassVar[type[BaseModel]] = Settings

    def fit(self, task: "Task", settings: BaseModel) -> "Hmm":
        if task.process is None:
            raise InputError("the reference method needs a process.toml; for a log use splitting or tensor")
        from monitord.simulation.ensemble import run_ensemble
        from monitord_reference.chain import reference_hmm

        chosen = Settings.model_validate(settings)
        task.progress("simulating the ensemble")
        ensemble = run_ensemble(task.process, chosen.runs, task.seed)
        hmm = reference_hmm(task.process, ensemble, chosen.phases, chosen.max_states)
        task.notes["reference"] = {"runs": chosen.runs, "left_out": len(ensemble.names) - len(hmm.intentions)}
        return hmm


@hookimpl
def monitord_trainer() -> "Trainer":
    return Reference()
