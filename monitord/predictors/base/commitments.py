"""Service levels and rules, as the settings give them. See service-levels.md and rules.md in docs/guides."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, StrictBool, field_validator, model_validator

from monitord.parameters import require
from monitord.predictors.base.hours import Names, Setting
from monitord.units import parse_duration

Severity = Literal["critical", "warning", "info", "none"]
Value = StrictBool | float | str
MOST_COMMITMENTS = 31
"""Of each sort. A case keeps a bit for each."""


class Choice(Setting):
    """The values of one attribute that count."""

    among: tuple[Value, ...] = ()
    other_than: tuple[Value, ...] = ()
    at_least: float | None = None
    above: float | None = None
    at_most: float | None = None
    below: float | None = None

    @field_validator("among", "other_than", mode="before")
    @classmethod
    def _listed(cls, given: object) -> object:
        return given if isinstance(given, list | tuple) else (given,)

    @model_validator(mode="after")
    def _chooses(self) -> Self:
        require(
            bool(self.among or self.other_than or self.bounds), "give a value, a list of them, or a bound"
        )
        for value in self.among:
            compares = isinstance(value, str) and value[:1] in ("<", ">") and value.lstrip("<>= ").isdecimal()
            require(not compares, f"{value!r} would be taken as text; write {{ at_least = … }} or the like")
        return self

    @property
    def bounds(self) -> dict[str, float]:
        return self.model_dump(include={"at_least", "above", "at_most", "below"}, exclude_none=True)


def _as_choice(given: object) -> object:
    return given if isinstance(given, dict | Choice) else {"among": given}


When = dict[str, Annotated[Choice, BeforeValidator(_as_choice)]]


class Commitment(Setting):
    name: str = Field(min_length=1, max_length=100)
    when: When = Field(default={}, max_length=16)
    """By attribute. It applies to the cases whose latest values fit all."""
    severity: Severity | None = None
    within: str | None = None
    hours: str | None = None
    """The name of the business hours in which `within` is counted."""
    pause_during: Names = ()

    @field_validator("within", mode="before")
    @classmethod
    def _duration(cls, within: object) -> object:
        require(within is None or 0 < parse_duration(str(within)) < 3e9, "it must lie between 0 and 95 years")
        return within

    @property
    def activities(self) -> tuple[str, ...]:
        """All that it names."""
        return self.pause_during

    @property
    def attributes(self) -> tuple[str, ...]:
        return tuple(self.when)


class ServiceLevel(Commitment):
    within: str
    start: Names = Field(default=(), alias="from")
    """By default the case's first event."""
    to: Names = ()
    """By default its last."""
    risk: float | None = Field(default=None, gt=0, le=1)
    """The chance of a miss at which it warns. By default `deadline_risk`."""
    risk_severity: Severity | None = None

    @property
    def activities(self) -> tuple[str, ...]:
        return *self.start, *self.to, *self.pause_during


_FORMS = (
    ("never", "without"),
    ("after", "expect", "within"),
    ("at_most", "of"),
    ("never_both",),
    ("separate", "by"),
)


class Rule(Commitment):
    """It has the keys of one of `_FORMS`."""

    never: Names = ()
    without: Names = ()
    after: Names = ()
    expect: Names = ()
    at_most: int | None = Field(default=None, ge=0)
    of: Names = ()
    never_both: tuple[Names, Names] | None = None
    separate: tuple[Names, Names] | None = None
    by: str | None = None

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        given = tuple(key for form in _FORMS for key in form if getattr(self, key) not in (None, ()))
        forms = "; ".join(" + ".join(form) for form in _FORMS)
        require(given in _FORMS, f"a rule has the keys of one form: {forms}")
        require(all(self.never_both or self.separate or ()), "a list of activities is empty")
        require(bool(self.within or not (self.hours or self.pause_during)), "hours and pauses go with within")
        return self

    @property
    def activities(self) -> tuple[str, ...]:
        paired = sum(self.never_both or self.separate or (), ())
        return *self.never, *self.without, *self.after, *self.expect, *self.of, *paired, *self.pause_during

    @property
    def attributes(self) -> tuple[str, ...]:
        return (*self.when, self.by) if self.by else tuple(self.when)
