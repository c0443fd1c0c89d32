"""Durations as people write and read them."""

import re

from monitord.errors import InputError

MINUTE, HOUR, DAY = 60.0, 3600.0, 86_400.0
YEAR = 365.25 * DAY
_SECONDS_IN = {
    name: seconds
    for seconds, names in (
        (1e-3, "ms millisecond milliseconds"),
        (1.0, "s sec secs second seconds"),
        (MINUTE, "m min mins minute minutes"),
        (HOUR, "h hr hrs hour hours"),
        (DAY, "d day days"),
        (7 * DAY, "w week weeks"),
        (YEAR, "y year years"),
    )
    for name in names.split()
}
_TERM = r"\s*(\d+(?:\.\d*)?|\.\d+)\s*([a-z]+)\s*"


def parse_duration(text: str) -> float:
    """Seconds, from `90s`, `1.5 hours` or `2d 4h`."""
    terms = re.findall(_TERM, text.lower())
    if not terms or re.sub(_TERM, "", text.lower()) or any(unit not in _SECONDS_IN for _, unit in terms):
        raise InputError(
            f"{text!r} is not a duration; write a number and a unit, such as 30s, 15m, 20h or 3d"
        )
    return sum(float(amount) * _SECONDS_IN[unit] for amount, unit in terms)


def spell_duration(seconds: float) -> str:
    units = (("day", DAY), ("hour", HOUR), ("minute", MINUTE))
    unit, size = next(((unit, size) for unit, size in units if seconds >= 2 * size), ("second", 1.0))
    amount = f"{seconds / size:,.0f}" if seconds >= 10 * size else f"{seconds / size:.2g}"
    return f"{amount} {unit}{'' if amount == '1' else 's'}"
