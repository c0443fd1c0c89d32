"""The answers to what can be in doubt about an input. A flag gives one, or the data does, and a model remembers it."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field

from monitord.parameters import Part, require

DecimalMark = Literal["point", "comma"]
TimeUnit = Literal[
    "seconds", "milliseconds", "microseconds", "nanoseconds", "minutes", "hours", "days", "spreadsheet"
]


def _usable(time_format: str) -> str:
    directives = re.findall("%-?(.?)", time_format)
    require(
        set(directives) <= {*"YymdjbBaAHIpMSfz%"}
        and bool({*"Yy"} & {*directives})
        and time_format[:2] != "%f",
        "a time format needs a year, and may use %Y %y %m %b %B %d %j %a %A %H %I %p %M %S %f and %z",
    )
    for directive, partners in {"d": "mbB", "I": "p", "p": "I", "M": "HI", "S": "M", "f": "S"}.items():
        require(
            directive not in directives or bool({*partners} & {*directives}),
            f"a time format with %{directive} needs %{partners[0]}",
        )
    return time_format


class Answers(Part):
    """None leaves a question open."""

    def __bool__(self) -> bool:
        return any(value is not None for _, value in self)

    def over(self, others: Self) -> Self:
        """These, and `others` where these are open."""
        return others.replace(**{name: value for name, value in self if value is not None})


class Notation(Answers):
    """How values are written. It holds for files and messages alike."""

    day_first: bool | None = None
    """Whether 03/04/2021 is in April."""
    time_unit: TimeUnit | None = None
    """What times that are plain numbers count."""
    time_format: Annotated[str, AfterValidator(_usable)] | None = None
    """With the directives of strptime."""
    decimal: DecimalMark | None = None
    missing: tuple[str, ...] | None = None
    """Further words and numbers that stand for no value."""


class FileForm(Answers):
    """Where a file has its table."""

    encoding: str | None = None
    sheet: str | None = None
    header_row: int | None = Field(default=None, ge=0)
    """Counted from 1. 0 is for a file without a header."""
    object_type: str | None = None
    """In an object-centric log, the objects that are the cases."""
    order: str | None = None
    """What orders events that have the same time: a column, `file` or `reversed`."""
