"""Minimal HMMs by tensor factorization. Loading this module is instant: `fit` imports the rest."""

from typing import TYPE_CHECKING, ClassVar

from pydantic import BaseModel, ConfigDict, Field

from monitord.hooks import hookimpl

if TYPE_CHECKING:
    from monitord.model import Hmm
    from monitord.training.trainer import Task, Trainer


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    states: int | None = Field(default=None, ge=1, le=64)
    """None: the data decides."""
    max_states: int = Field(default=12, ge=1, le=64)
    """The largest size that is tried."""
    ensemble: int = Field(default=50, ge=20)
    """Perturbed factorizations for each size. The best tenth are clustered."""
    samples: int = Field(default=300_000, ge=100)
    """The length of the stream that is simulated from a process."""
    threads: int | None = Field(default=None, ge=1, exclude=True)
    """None: one for each core. The model does not depend on it."""


class Tensor:
    name: ClassVar[str] = "tensor"
    Settings: ClassVar[type[BaseModel]] = Settings

    def fit(self, task: "Task", settings: BaseModel) -> "Hmm":
        from monitord_tensor.training import train

        return train(task, Settings.model_validate(settings))


@hookimpl
def monitord_trainer() -> "Trainer":
    return Tensor()
