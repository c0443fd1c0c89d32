"""Durations and counts as people write and read them."""

import re

from monitord.errors import InputError

MINUTE, HOUR, DAY = 60.0, 3600.0, 86_400.0
YEAR = 365.25 * DAY
_TERM = r"\s*(\d+(?:\.\d*)?|\.\d+)\s*([a-z]+)\s*"


def parse_duration(text: str, day: float = DAY, week: float = 7 * DAY) -> float:
    """Seconds, from `90s`, `1.5 hours` or `2d 4h`. In business hours, a `day` and a `week` are shorter."""
    units = (
        (1e-3, "ms millisecond milliseconds"),
        (1.0, "s sec secs second seconds"),
        (MINUTE, "m min mins minute minutes"),
        (HOUR, "h hr hrs hour hours"),
        (day, "d day days"),
        (week, "w week weeks"),
        (YEAR * (week / (7 * DAY)), "y year years"),
    )
    seconds_in = {name: seconds for seconds, names in units for name in names.split()}
    terms = re.findall(_TERM, text.lower())
    if not terms or re.sub(_TERM, "", text.lower()) or any(unit not in seconds_in for _, unit in terms):
        raise InputError(
            f"{text!r} is not a duration; write a number and a unit, such as 30s, 15m, 20h or 3d"
        )
    return sum(float(amount) * seconds_in[unit] for amount, unit in terms)


def spell_duration(seconds: float) -> str:
    units = (("day", DAY), ("hour", HOUR), ("minute", MINUTE))
    unit, size = next(((unit, size) for unit, size in units if seconds >= 2 * size), ("second", 1.0))
    amount = f"{seconds / size:,.0f}" if seconds >= 10 * size else f"{seconds / size:.2g}"
    return f"{amount} {unit}{'' if amount == '1' else 's'}"


def spell_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def spell_size(cases: int, events: int) -> str:
    return f"{spell_count(cases, 'case')} with {spell_count(events, 'event')}"
