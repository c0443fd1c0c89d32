"""Spellings of times that polars reads directly, some forty times faster than the grammar in `dates`."""

import re
from functools import cache
from typing import NamedTuple, Self

RFC_3339 = "%+"
"""A time with its offset, such as 2024-03-31T14:05:00.5+02:00."""
_TO_THE_SECOND = "[1-9][0-9]{3}-[0-9]{2}-[0-9]{2}[T ][0-9]{2}:[0-5][0-9]:[0-5][0-9]"
_SHAPES = {
    "%Y": "[1-9][0-9]{3}",
    **dict.fromkeys(("%m", "%d", "%H", "%I"), "[0-9]{1,2}"),
    **dict.fromkeys(("%M", "%S"), "[0-5][0-9]"),
    "%.f": r"(?:\.[0-9]{1,9})?",
    "%p": "[AP]M",
    "%b": "[A-Z][a-z]{2}",
    ".": r"\.",
    RFC_3339: _TO_THE_SECOND + r"(?:\.[0-9]{1,9})?(?:Z|[-+](?:[01][0-9]|2[0-3]):?[0-5][0-9])",
}
_DATES = ("%Y-%m-%d", "%Y/%m/%d", "%d-%b-%Y")
_DATES_BY_DAY_FIRST = {None: ("%d.%m.%Y",), True: ("%d.%m.%Y", "%d/%m/%Y", "%d-%m-%Y"), False: ("%m/%d/%Y",)}
_CLOCKS = (" %H:%M:%S%.f", "T%H:%M:%S%.f", " %H:%M", "T%H:%M", "", " %I:%M:%S %p", " %I:%M %p")

_FIXED_WIDTH = re.compile(r".{10}([T ]).{8}(?:\.([0-9]{3}|[0-9]{6}|[0-9]{9}))?(Z|[-+].*)")


class FixedWidth(NamedTuple):
    """One spelling of `RFC_3339`, down to its offset and its number of digits. polars reads it four times faster."""

    layout: str
    """Of the local time. The offset is mere text in it."""
    shape: re.Pattern[str]
    offset_minutes: int

    @classmethod
    def of(cls, text: str) -> Self | None:
        if not (shapes(None)[RFC_3339].fullmatch(text) and (found := _FIXED_WIDTH.fullmatch(text))):
            return None
        between, fraction, zone = found.groups("")
        layout = f"%Y-%m-%d{between}%H:%M:%S{fraction and f'.%{len(fraction)}f'}{zone}"
        shape = _TO_THE_SECOND + (fraction and rf"\.[0-9]{{{len(fraction)}}}") + zone.replace("+", r"\+")
        minutes = 0 if zone == "Z" else (int(zone[1:3]) * 60 + int(zone[-2:])) * int(f"{zone[0]}1")
        return cls(layout, re.compile(f"^{shape}$"), minutes)


@cache
def shapes(day_first: bool | None) -> dict[str, re.Pattern[str]]:
    """Each layout, with the exact shape that it is trusted on."""
    layouts = (date + clock for date in _DATES + _DATES_BY_DAY_FIRST[day_first] for clock in _CLOCKS)
    return {layout: _shape(layout) for layout in (RFC_3339, *layouts)}


def _shape(layout: str) -> re.Pattern[str]:
    return re.compile("^" + re.sub(r"%\.?.|\.", lambda part: _SHAPES[part[0]], layout) + "$")
