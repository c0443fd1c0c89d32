"""The names of months and weekdays in other languages, from Unicode's locale data."""

from collections import defaultdict
from functools import cache
from itertools import product

_LANGUAGES = "bg ca cs da de de_AT el es et fi fr hr hu id it nb nl pl pt ro ru sk sl sv tr uk"


def in_english(word: str) -> str:
    """A month's English name, nothing for a weekday, and any other word as it is."""
    return _translations().get(word, word)


@cache
def _translations() -> dict[str, str]:
    """Without the names that mean different months, as listopad does in Polish and in Croatian."""
    from babel import Locale  # slow to load, and few logs need it

    english = Locale("en").months["format"]["wide"]
    months: dict[str, set[str]] = defaultdict(set)
    months["MRZ"].add("March")  # German Windows
    weekdays: dict[str, str] = {}
    locales = map(Locale.parse, _LANGUAGES.split())
    for locale, context, width in product(locales, ("format", "stand-alone"), ("wide", "abbreviated")):
        weekdays |= {name.upper().rstrip("."): "" for name in locale.days[context][width].values()}
        for number, name in locale.months[context][width].items():
            months[name.upper().rstrip(".")].add(english[number])
    return weekdays | {name: min(meant) if len(meant) == 1 else name for name, meant in months.items()}
