"""Hierarchical HMMs by state splitting. Loading this module is instant: `fit` imports the rest."""

from typing import TYPE_CHECKING, ClassVar

from pydantic import BaseModel, ConfigDict, Field

from monitord.hooks import hookimpl

if TYPE_CHECKING:
    from monitord.model import Hmm
    from monitord.training.trainer import Task, Trainer


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    omega1: float = Field(default=1.0, gt=0)
    """The weight of the prior against the likelihood. More gives a smaller, shallower model."""
    omega2: float = Field(default=1.0, gt=0)
    """The weight of emissions against transitions within the prior."""
    coherence: float = Field(default=0.3, ge=0)
    """The reward, in nats, for each step that stays in a top-level intention beyond chance."""
    max_intentions: int = Field(default=12, ge=1, le=12)
    """On any one level."""
    max_leaves: int = Field(default=48, ge=1)
    max_depth: int = Field(default=4, ge=1)
    smoothing: float = Field(default=0.003, gt=0, lt=1)
    """The largest share of a state's emissions that is spread over all activities."""
    intentions: dict[str, list[str]] = Field(default_factory=dict)
    """The activities of given intentions, from `--intentions`."""
    threads: int | None = Field(default=None, ge=1, exclude=True)
    """None: one for each core. The model does not depend on it."""


class Splitting:
    name: ClassVar[str] = "splitting"
    Settings: ClassVar[type[BaseModel]] = Settings

    def fit(self, task: "Task", settings: BaseModel) -> "Hmm":
        from monitord_splitting.training import train

        return train(task, Settings.model_validate(settings))


@hookimpl
def monitord_trainer() -> "Trainer":
    return Splitting()
