"""When cases end, what is promised of them, and how many are kept."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from monitord.errors import unknown
from monitord.events.column_spec import Columns
from monitord.parameters import require
from monitord.predictors.base.commitments import MOST_COMMITMENTS, Commitment, Rule, ServiceLevel, Severity
from monitord.predictors.base.hours import Hours
from monitord.units import DAY, HOUR, parse_duration

if TYPE_CHECKING:
    from monitord.model import Model

_OWN_LABELS = ("alertname", "severity", "process", "case", "kind", "rule", "partition")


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

    service_levels: tuple[ServiceLevel, ...] = Field(default=(), max_length=MOST_COMMITMENTS)
    rules: tuple[Rule, ...] = Field(default=(), max_length=MOST_COMMITMENTS)
    hours: dict[str, Hours] = {}
    """Business hours by name, for service levels and rules."""
    new_activities: tuple[str, ...] = ()
    """Those that they may name although the model has never seen them."""
    labels: dict[str, str] = Field(default={}, max_length=8)
    """By label, an attribute that a case's estimates and alerts carry. A list of attributes names each by itself."""

    @field_validator("labels", mode="before")
    @classmethod
    def _named(cls, given: object) -> object:
        if not isinstance(given, list | tuple):
            return given
        named = {re.sub("[^A-Za-z0-9]+", "_", str(each)).strip("_"): each for each in given}
        require(len(named) == len(given), "two would get the same name; name them in a table")
        return named

    @field_validator("labels")
    @classmethod
    def _fit_for_alerts(cls, labels: dict[str, str]) -> dict[str, str]:
        for name, column in labels.items():
            remedy = f"name it in a table, such as labels = {{ team = {column!r} }}"
            require(bool(re.fullmatch("[A-Za-z][A-Za-z0-9_]*", name)), f"{name!r} is no label; {remedy}")
            require(name not in _OWN_LABELS, f"alerts have a label {name!r} already; {remedy}")
        return labels

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        names = [each.name for each in self.commitments]
        for each in self.commitments:
            require(names.count(each.name) == 1, f"two service levels or rules are named {each.name!r}")
            if each.hours is not None:
                require(each.hours in self.hours, f"{each.name}: {unknown('hours', each.hours, self.hours)}")
                self.allowed_seconds(each)
        return self

    @property
    def commitments(self) -> tuple[Commitment, ...]:
        return *self.service_levels, *self.rules

    def allowed_seconds(self, commitment: Commitment) -> float:
        """Its `within`."""
        read = self.hours[commitment.hours].seconds if commitment.hours else parse_duration
        return read(str(commitment.within))

    def severity_of(self, kind: str, rule: str | None) -> Severity | None:
        """What the service level or rule of that name says."""
        named = next((each for each in self.commitments if each.name == rule), None)
        if isinstance(named, ServiceLevel) and kind == "deadline_at_risk":
            return named.risk_severity
        return named.severity if named else None

    @property
    def attributes(self) -> tuple[str, ...]:
        """The columns that these settings read."""
        named = (name for each in self.commitments for name in each.attributes)
        return tuple(dict.fromkeys([*named, *self.labels.values()]))

    def columns(self, model: Model) -> Columns:
        """The model's, and those `attributes`."""
        own = model.columns
        added = tuple(name for name in self.attributes if name not in own.sensors + own.attributes)
        bounded = {name for each in self.commitments for name, choice in each.when.items() if choice.bounds}
        numeric = tuple(name for name in added if name in bounded)
        return own.replace(attributes=own.attributes + added, numeric=own.numeric + numeric)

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
