"""One date and its zone, in any spelling. dateutil reads it, and what it had to guess is refused."""

import re
from datetime import datetime, time, timedelta
from functools import cache, lru_cache, partial
from typing import NamedTuple
from zoneinfo import ZoneInfo

from dateutil import parser

from monitord.events.batch import SECOND
from monitord.events.values.languages import in_english

UNREADABLE = "is not a time; write it like 2024-03-31T14:05:00Z, or pass its --time-format"
OUT_OF_RANGE = "lies outside the years 1 to 9999"
_OPEN_ORDER = (
    "may have the day or the month first; write it like 2024-03-31, or pass --day-first or --month-first"
)
_OPEN_YEAR = (
    "is not a time until its year is known; pass --day-first or --month-first, "
    "or a --time-format such as '%y-%m-%d %H:%M'"
)
_ZONES = {
    "UT": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "MEZ": 1, "MESZ": 2, "EET": 2, "EEST": 3, "MSK": 3,
    "SAST": 2, "HKT": 8, "SGT": 8, "JST": 9, "KST": 9, "AWST": 8, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13,
    "EST": -5, "EDT": -4, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7,
}  # fmt: skip
"""In hours. CST, IST, BST and the like have several meanings, so they count only in their own time zone."""
_OFFSET = re.compile(
    r"(?:UTC|GMT|Z)?\s*([-+](?:[01]?\d|2[0-3])(?::?[0-5]\d)?)(?!\d)(?:\s*[A-Z]{3,5}$|\s*[(\[].*)?"
)
"""With the names around it. dateutil would take GMT+0100 for an hour west, as POSIX does."""
_CLOCK = time(13)
"""Stands in for the time of day, after which dateutil expects a zone."""
_EPOCH = datetime(1970, 1, 1)


class Day(NamedTuple):
    midnight: int | None = None
    """Microseconds since 1970 on the wall clock."""
    offset: int | None = None
    """In microseconds, if a zone is named."""
    problem: str = UNREADABLE
    """Why there is no `midnight`."""


class _Words(parser.parserinfo):
    JUMP = [*parser.parserinfo.JUMP, "de"]  # noqa: RUF012 - the library's interface

    def weekday(self, name: str) -> int | None:
        return super().weekday(name[:3] if name.upper() in ("TUES", "THUR", "THURS") else name)

    def convertyear(self, year: int, century_specified: bool = False) -> int:
        """As strptime does. The library's own century moves with today's date."""
        return year if century_specified or year > 99 else year + (2000 if year < 69 else 1900)


_WORDS = _Words()


class _UnknownZone(ValueError):
    pass


@lru_cache(maxsize=1 << 14)
def read_day(date: str, zone: str, day_first: bool | None, timezone: str) -> Day:
    """`date` stood before the time of day, and `zone` after it, as may the year. Both are in upper case."""
    numbers = re.findall(r"\d+", f"{date} {_OFFSET.sub('', zone)}", re.ASCII)
    if len(numbers) not in (2, 3):
        return Day()
    if numbers[0] == "0000":
        return Day(problem=OUT_OF_RANGE)
    date = re.sub(r"[^\W\d]{2,}", _translated, date)
    if len(numbers) == 2 and not any(map(_WORDS.month, re.findall(r"[^\W\d]+", date))):
        return Day()
    try:
        order = _order(date, numbers, day_first)
    except ValueError as doubt:
        return Day(problem=str(doubt))
    try:
        found = parser.parser(_WORDS).parse(
            f"{date} {_CLOCK} " + _OFFSET.sub(r" \1", zone),
            default=_EPOCH,
            dayfirst=order[0] == "d",
            tzinfos=partial(_offset, timezone),
        )
    except _UnknownZone as error:
        return Day(problem=f"names the unclear zone {error}; write its offset, or pass its --timezone")
    except (ValueError, ArithmeticError):
        return Day()
    # Where the order does not fit, the library tries another, and it fills in what is missing.
    written = dict(zip(order, numbers, strict=True))
    year = found.year if len(written["y"]) == 4 else found.year % 100
    read = {"y": year, "m": found.month, "d": found.day}
    if any(int(written[part]) != read[part] for part in order):
        return Day(problem=_misfit(order, day_first))
    if len(written["y"]) not in (2, 4) or found.time() != _CLOCK:
        return Day()
    offset = found.utcoffset()
    midnight = (found.date() - _EPOCH.date()).days * 86_400 * SECOND
    return Day(midnight, None if offset is None else offset // timedelta(microseconds=1))


def _order(date: str, numbers: list[str], day_first: bool | None) -> str:
    """What the numbers stand for, such as "dmy". Raises if that is in doubt."""
    if len(numbers[0]) == 4:
        return "ymd" if len(numbers) == 3 else "yd"
    if len(numbers) == 2:
        return "dy"
    if day_first is None:
        first, second = map(int, numbers[:2])
        if len(numbers[2]) == 2 and "-" in date:
            raise ValueError(_OPEN_YEAR)
        day_first = first > 12 or bool(re.search(r"\d\.", date))  # nobody writes the month first with dots
        if not day_first and second <= 12 and first != second:
            raise ValueError(_OPEN_ORDER)
    return "dmy" if day_first else "mdy"


def _misfit(order: str, day_first: bool | None) -> str:
    if day_first is None or order not in ("dmy", "mdy"):
        return UNREADABLE
    return f"is not a time with the {'day' if day_first else 'month'} first"


def _translated(found: re.Match[str]) -> str:
    word = found[0]
    is_known = _WORDS.month(word) or _WORDS.jump(word) or _WORDS.weekday(word) is not None
    return word if is_known else in_english(word)


def _offset(timezone: str, name: str | None, seconds: int | None) -> int | None:
    if name is None or seconds is not None:
        return seconds
    if name not in (zones := _abbreviations(timezone)):
        raise _UnknownZone(name)
    return zones[name]


@cache
def _abbreviations(timezone: str) -> dict[str | None, int]:
    """Offsets in seconds, with the names that `timezone` has for its winter and its summer."""
    seasons = (datetime(2025, month, 15, tzinfo=ZoneInfo(timezone)) for month in (1, 7))
    own = {each.tzname(): int((each.utcoffset() or timedelta()).total_seconds()) for each in seasons}
    return {**{name: hours * 3600 for name, hours in _ZONES.items()}, **own}
