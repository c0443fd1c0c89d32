"""Business hours, as the settings give them."""

import re
from datetime import date
from functools import cached_property
from typing import Annotated, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, model_validator

from monitord.errors import unknown
from monitord.events.column_spec import known_zone
from monitord.parameters import require
from monitord.units import DAY, HOUR, MINUTE, parse_duration

WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
WEEK = 7 * DAY
_SPAN = re.compile(r"(\d\d?):([0-5]\d)\s*-\s*(\d\d?):([0-5]\d)")


def _several(given: object) -> object:
    return (given,) if isinstance(given, str) else given


Names = Annotated[tuple[str, ...], BeforeValidator(_several)]
"""One may be given without a list."""


class Setting(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, populate_by_name=True)


class Hours(Setting):
    open: dict[str, Names]
    """Such as `{"Mon-Fri": ["09:00-12:30", "13:00-17:00"]}`. A span that ends before it begins runs overnight."""
    timezone: Annotated[str, AfterValidator(known_zone)]
    holidays: tuple[date, ...] = ()
    """No span begins on these."""

    @cached_property
    def spans(self) -> list[tuple[float, float]]:
        """In order, as seconds since Monday began."""
        return sorted(
            (day * DAY + start, day * DAY + end)
            for days, spans in self.open.items()
            for day in _weekdays(days)
            for start, end in map(_span, spans)
        )

    @model_validator(mode="after")
    def _apart(self) -> Self:
        require(bool(self.spans), "name some hours, such as open = { Mon-Fri = '09:00-17:00' }")
        starts = [start for start, _ in self.spans[1:]] + [self.spans[0][0] + WEEK]
        require(
            all(end <= start for (_, end), start in zip(self.spans, starts, strict=True)), "hours overlap"
        )
        return self

    def seconds(self, duration: str) -> float:
        """A day is a working day, and a week a working week."""
        days = [sum(end - start for start, end in self.spans if start // DAY == day) for day in range(7)]
        lengths = sorted(set(days) - {0})
        shortest, longest = (parse_duration(duration, day, sum(days)) for day in (lengths[0], lengths[-1]))
        require(shortest == longest, f"the working days differ in length, so give {duration!r} in hours")
        return shortest


def _weekdays(days: str) -> list[int]:
    names = [name.strip().capitalize() for name in days.split("-", 1)]
    for name in names:
        require(name in WEEKDAYS, unknown("day", name, WEEKDAYS))
    first, last = WEEKDAYS.index(names[0]), WEEKDAYS.index(names[-1])
    return [(first + later) % 7 for later in range((last - first) % 7 + 1)]


def _span(span: str) -> tuple[float, float]:
    found = _SPAN.fullmatch(span.strip())
    start, end = (int(found[at]) * HOUR + int(found[at + 1]) * MINUTE if found else DAY for at in (1, 3))
    require(start < DAY and end <= DAY, f"{span!r} is not a span of hours, such as 09:00-17:00")
    return start, end if end > start else end + DAY
