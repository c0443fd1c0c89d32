"""Spellings that polars reads directly, many times faster than `clocks` does, and with the same result."""

import re
from functools import cache
from typing import NamedTuple, Self

_TO_THE_SECOND = "[1-9][0-9]{3}-[0-9]{2}-[0-9]{2}[T ][0-9]{2}:[0-5][0-9]:[0-5][0-9]"
_FRACTION = r"(?:\.[0-9]{1,9})?"
_FIXED_WIDTH = re.compile(r".{10}([T ]).{8}(?:\.([0-9]{3}|[0-9]{6}|[0-9]{9}))?(Z|[-+].*)")
_IN_DIGITS = re.compile(r"(?:(\d{4})|\d\d?)([-/.])\d+\2\d+(?:([T ])\d+:\d+(:[\d.]+)?( [AP]M)?)?")


class Layout(NamedTuple):
    format: str
    shape: re.Pattern[str]
    """The texts that the format is trusted on. polars would accept more."""

    @classmethod
    def of(cls, text: str, day_first: bool | None) -> Self | None:
        """That of a date in digits, such as 25.03.2021 14:05, unless its order is open."""
        found = _IN_DIGITS.fullmatch(text)
        return (
            cls._of_parts(day_first, *map(bool, found.group(1, 4, 5)), *found.group(2, 3)) if found else None
        )

    @classmethod
    @cache
    def _of_parts(
        cls,
        day_first: bool | None,
        year_first: bool,
        seconds: bool,
        half: bool,
        mark: str,
        between: str | None,
    ) -> Self | None:
        year, small = "[1-9][0-9]{3}", "[0-9]{1,2}"
        if year_first:
            fields, shapes = ("%Y", "%m", "%d"), (year, small, small)
        elif day_first is None and mark != ".":
            return None
        else:
            fields = ("%m", "%d", "%Y") if day_first is False else ("%d", "%m", "%Y")
            shapes = small, small, year
        format, shape = mark.join(fields), re.escape(mark).join(shapes)
        if between:
            format += f"{between}{'%I' if half else '%H'}:%M"
            shape += f"{between}{small}:[0-5][0-9]"
        if seconds:
            format, shape = f"{format}:%S%.f", f"{shape}:[0-5][0-9]{_FRACTION}"
        if half:
            format, shape = f"{format} %p", f"{shape} [AP]M"
        return cls(format, re.compile(f"^{shape}$"))

    def narrowed(self, text: str) -> "Layout":
        """To as many decimals as `text` has, which polars reads several times faster."""
        digits = len(found[1]) if (found := re.search(r":\d\d\.(\d+)", text)) else 0
        if digits not in (0, 3, 6, 9):
            return self
        format, shape = (f".%{digits}f", rf"\.[0-9]{{{digits}}}") if digits else ("", "")
        return Layout(
            self.format.replace("%.f", format), re.compile(self.shape.pattern.replace(_FRACTION, shape))
        )


RFC_3339 = Layout(
    "%+", re.compile(f"^{_TO_THE_SECOND}{_FRACTION}(?:Z|[-+](?:[01][0-9]|2[0-3]):?[0-5][0-9])$")
)
"""A time with its offset, such as 2024-03-31T14:05:00.5+02:00."""
LOCAL_ISO = re.compile(f"{_TO_THE_SECOND}{_FRACTION}")
"""The same without an offset."""


class FixedWidth(NamedTuple):
    """One spelling of `RFC_3339`, down to its offset and its number of digits. polars reads it four times faster."""

    local: Layout
    """The offset is mere text in it."""
    offset_minutes: int

    @classmethod
    def of(cls, text: str) -> Self | None:
        if not (found := _FIXED_WIDTH.fullmatch(text)):
            return None
        between, fraction, zone = found.groups("")
        format = f"%Y-%m-%d{between}%H:%M:%S{fraction and f'.%{len(fraction)}f'}{zone}"
        shape = _TO_THE_SECOND + (fraction and rf"\.[0-9]{{{len(fraction)}}}") + zone.replace("+", r"\+")
        minutes = 0 if zone == "Z" else (int(zone[1:3]) * 60 + int(zone[-2:])) * int(f"{zone[0]}1")
        return cls(Layout(format, re.compile(f"^{shape}$")), minutes)
