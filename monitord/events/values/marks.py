"""The decimal mark. It decides only such values as 1.234 and 1,234, since all others show their own."""

import re

import polars as pl

from monitord.errors import InputError
from monitord.events.notation import DecimalMark
from monitord.events.values.column import Column

_BEFORE, _AFTER = r"^(\s*[-+(\u2212]?[1-9][0-9]{0,2})", r"([0-9]{3}[-)]?\s*)$"
_POINT_IN_DOUBT, _COMMA_IN_DOUBT = rf"{_BEFORE}\.{_AFTER}", rf"{_BEFORE},{_AFTER}"
_GROUPS_BY_POINT = r"^[^\w.,]*[0-9]{1,3}\.[0-9]{3}(,[0-9]+|(\.[0-9]{3})+(,[0-9]+)?)\W*$"
_HAS_COMMA = r"^[^\w.,]*[0-9][0-9\s']*,[0-9]+([eE][-+]?[0-9]+)?[^\w.,]*$"
_HAS_POINT = r"^[^\w.,]*([0-9,\s']*\.[0-9]+([eE][-+]?[0-9]+)?|[0-9]{1,3}(,[0-9]{3}){2,})[^\w.,]*$"
_GLANCE = 200


def with_mark(texts: pl.Series, mark: DecimalMark | None) -> pl.Series:
    """Rewrites the values in doubt as Python would write them."""
    if mark is None or texts.dtype != pl.String:
        return texts
    if mark == "point":
        if not texts.str.contains(",", literal=True).any():
            return texts
        return texts.str.replace(_COMMA_IN_DOUBT, "${1}${2}")
    return texts.str.replace(_POINT_IN_DOUBT, "${1}${2}").str.replace(_COMMA_IN_DOUBT, "${1}.${2}")


def beyond_doubt(numbers: pl.Series) -> pl.Series:
    """Numbers in Python's spelling, so written that no mark changes them: 1.234 becomes 1.2340."""
    return numbers.str.replace(r"^-?[1-9][0-9]{0,2}\.[0-9]{3}$", "${0}0")


def spelt_beyond_doubt(value: object) -> object:
    """The same for one value of a message. All but such numbers stay as they are."""
    return f"{value}0" if type(value) is float and re.match(_POINT_IN_DOUBT, repr(value)) else value


def shown_mark(texts: Column) -> DecimalMark | None:
    """What a column's own values show. A stray 2,5 does not show that points group thousands."""
    if not texts.any(",") and _show_points(texts.head(_GLANCE)).any():
        return "point"
    groups, point = texts.any(_GROUPS_BY_POINT), texts.any(_show_points)
    comma = groups or texts.any(_show_commas)
    if comma == point or (comma and not groups and has_doubtful_points(texts)):
        return None
    return "comma" if comma else "point"


def has_doubtful_points(texts: Column) -> bool:
    return texts.any(_POINT_IN_DOUBT)


def _show_points(texts: pl.Series) -> pl.Series:
    return texts.str.contains(_HAS_POINT) & ~texts.str.contains(_POINT_IN_DOUBT)


def _show_commas(texts: pl.Series) -> pl.Series:
    return texts.str.contains(_HAS_COMMA) & ~texts.str.contains(_COMMA_IN_DOUBT)


def check_mark(name: str, texts: Column, beside_commas: bool) -> None:
    """For a column whose mark nothing settles. A point is a decimal point unless something speaks against it."""
    doubtful = texts.where(_COMMA_IN_DOUBT)
    if doubtful.count() <= texts.count() // 100:  # so few are unreadable values, and are counted as such
        in_doubt = texts.any(_GROUPS_BY_POINT) or (
            not texts.any(_show_points)
            and (beside_commas or texts.any(_show_commas) or _runs_past_999(texts))
        )
        if not in_doubt:
            return
        doubtful = texts.where(_POINT_IN_DOUBT)
    if first := doubtful.first():
        raise InputError(
            f"{name!r} holds {first!r}, whose mark may set off decimals or thousands; "
            "pass --decimal comma or --decimal point"
        )


def _runs_past_999(texts: Column) -> bool:
    return texts.any(r"^-?[1-9][0-9]{2}$") and texts.any(r"^-?1\.[0-9]{3}$")
