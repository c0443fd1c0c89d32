"""When cases end, and how many are kept."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pydantic import BaseModel, ConfigDict, Field

from monitord.units import DAY, HOUR

if TYPE_CHECKING:
    from monitord.model import Model


class Rules(BaseModel):
    """The settings of an `Engine`, as in the table `[cases]`.

    >>> Rules(end_activities=("Close",), deadline_seconds=86_400).deadline_risk
    0.8
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    end_activities: tuple[str, ...] = ()
    """These close a case for good. A later event under the same id begins a new case."""
    idle_seconds: float | None = Field(default=None, gt=0)
    """Silence that closes any case. By default the model's own, and never for a sensor model."""
    retention_seconds: float | None = Field(default=None, gt=0)
    """How long after its last event a closed case can resume. By default for as long as `max_closed` allows."""
    leap_seconds: float | None = Field(default=None, gt=0)
    """The watermark believes a step forward that is longer than this only from two cases. By default the model's."""
    deadline_seconds: float | None = Field(default=None, gt=0, lt=1e11)
    """A case should end this long after its first event, unless an event states a deadline."""
    deadline_risk: float = Field(default=0.8, gt=0, le=1)
    """The chance of missing its deadline at which a case deviates."""
    unwanted_outcomes: tuple[str, ...] = ()
    """Some of the model's outcomes, which may include `other`."""
    outcome_risk: float = Field(default=0.8, gt=0, le=1)
    """The chance of an unwanted outcome at which a case deviates."""
    grace_seconds: float = Field(default=0.0, ge=0, le=30 * DAY)
    """Events wait this long in event time, so that those that arrive out of order are applied in order."""
    event_id: str | None = Field(default=None, min_length=1)
    """The field of a message by which a retry is dropped. By default the model's, if it names one."""
    max_cases: int = Field(default=5_000_000, gt=0)
    """Open cases in a partition. An event that would open one more is refused."""
    max_closed: int = Field(default=250_000, gt=0)
    """Closed cases that a partition remembers. Beyond it the oldest go, and finished ones first."""

    def ends(self, model: Model) -> tuple[str, ...]:
        return self.end_activities + model.columns.ends

    def idle(self, model: Model) -> float:
        if not model.durations:
            return float("inf")
        return self.idle_seconds or (model.durations.idle_seconds if model.hmm.activities else float("inf"))

    def retention(self, model: Model) -> float:
        return max(self.retention_seconds or float("inf"), self.idle(model))

    def leap(self, model: Model) -> float:
        return self.leap_seconds or (max(model.durations.quiet_seconds, HOUR) if model.durations else DAY)

    def for_whole_log(self) -> Rules:
        """A finished log forgets no case, and only an absurd date in it is doubted."""
        unlimited = {"max_cases": 2**62, "max_closed": 2**62, "retention_seconds": float("inf")}
        return self.model_copy(update=unlimited | {"leap_seconds": 3650 * DAY, "grace_seconds": 0})
