"""What whole columns of times settle that one value cannot."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from monitord.errors import InputError
from monitord.events.notation import Notation, TimeUnit
from monitord.events.values.clocks import NO_DAY, read_spelled
from monitord.events.values.column import Column
from monitord.events.values.time_formats import read_format
from monitord.events.values.time_numbers import with_points
from monitord.events.values.times import is_given

_SPREADSHEET_DAYS = (32_874, 54_789)
"""The years 1990 to 2049."""
_EPOCH_DAYS = (10_957, 29_220)
"""The years 2000 to 2049."""
_NUMBER = r"^ *[-+]?[0-9]*[.,]?[0-9]+([eE][-+]?[0-9]+)? *$"
_DECIMAL_COMMA = r"^-?(\d+,(\d\d?|\d{4,})|(0|\d{4,}),\d+)$"
"""Where it cannot be one of thousands."""
_COMPACT = {r"(19|20)\d{6}": "%Y%m%d", r"(19|20)\d{8}": "%Y%m%d%H"}
_MAYBE_COMPACT = {
    r"(19|20)\d{4}": ("%Y%m",),
    r"\d{6}": ("%y%m%d", "%d%m%y", "%m%d%y"),
    r"\d{3,4}(19|20)\d\d": ("%d%m%Y", "%m%d%Y"),
    r"[0-3]\d{11}": ("%y%m%d%H%M%S", "%d%m%Y%H%M"),
}
"""Too many orders fit these for the data to choose one."""
_UNITS: dict[TimeUnit, tuple[str, float]] = {
    "nanoseconds": ("ns|nanos|nanoseconds?", 1e17),
    "microseconds": ("[uµμ]s|usecs?|micros|microseconds?", 1e14),
    "milliseconds": ("ms|msecs?|millis|milliseconds?", 1e11),
    "seconds": ("s|secs?|seconds?", 1e8),
    "minutes": ("mins?|minutes?", 1e8),
    "hours": ("h|hrs?|hours?", 1e8),
    "days": ("d|days?", 1e8),
}
"""How the name of a column may end, and the size from which its numbers need no unit."""


def settle_notation(
    columns: Sequence[Column], given: Notation, remembered: Notation
) -> tuple[Notation, list[str]]:
    """How the named columns of text write their times, and what the user should be told about it."""
    shown, notes = Notation(), []
    for texts in columns:
        if given.time_format or _fits(texts, remembered.time_format):
            continue
        if texts.any(_NUMBER):
            texts = texts.where(lambda part: is_given(part, given.over(remembered))).map(_stripped)
            if texts.any(_DECIMAL_COMMA):
                shown = shown.replace(decimal="comma")
            found, note = _settle_numbers(texts, given, shown.over(remembered))
            shown = shown.over(found)
            notes += [note] if note else []
    settled = given.over(shown).over(remembered)
    others = [texts for texts in columns if not _fits(texts, settled.time_format)]
    dates = pl.concat([pl.Series(dtype=pl.String), *(each.map(_leading_dates).whole() for each in others)])
    dates = dates.unique().sort()
    if not given.time_format and len(others) == len(columns) and (len(dates) or settled.time_unit):
        settled = settled.replace(time_format=None)  # it was another file's
    if given.day_first is None and len(dates) and not (given.time_format and len(others) == len(columns)):
        settled = settled.replace(day_first=_settle_order(dates, remembered.day_first))
    for texts in columns:
        _check_clocks(texts)
    return settled, notes


def shown_day_first(texts: pl.Series) -> bool | None:
    """The order that a whole column gives away by a day above 12, or None if it shows neither or both."""
    day_first, month_first = map(len, _proofs(_leading_dates(texts)))
    return None if bool(day_first) == bool(month_first) else bool(day_first)


def holds_dates(times: pl.Series) -> bool:
    """Whether a column has whole times, rather than the times of day that go with a column of dates."""
    first = next(iter(times.drop_nulls().head(1).cast(pl.String)), "").strip()
    return not re.match(NO_DAY, first) and bool(re.search(r"\d{10}|\d[-/]\w+[-/]\d|\d[ T]\d\d?:\d\d", first))


def _stripped(texts: pl.Series) -> pl.Series:
    return texts.str.strip_chars()


def _fits(texts: Column, format: str | None) -> bool:
    return format is not None and texts.any(lambda part: read_format(_stripped(part), format).is_not_null())


def _leading_dates(texts: pl.Series) -> pl.Series:
    """The different dates that do not begin with a full year, such as 25/03/2021 and 25-Mar-21."""
    heads = texts.filter(~texts.str.contains(r"^[0-9]{3}"))
    if heads.str.contains("^[^0-9]").any():  # a weekday
        heads = heads.str.replace(r"^[\s\[]*(?:\p{L}+\.?,?\s+)?(\d+[-/.])", "$1")
    heads = heads.str.head(12).unique()
    dates = heads.str.extract(r"^(\d\d?[-/. ]+\w{1,4}[-/. ]+\d+)").drop_nulls()
    return dates.filter(~dates.str.starts_with("00")).unique().sort()


def _proofs(dates: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The dates that can only have the day first, and those that can only have the month first."""
    above_12 = r"(1[3-9]|2\d|3[01])"
    return (
        dates.filter(dates.str.contains(rf"^{above_12}\D+\d\d?\D")),
        dates.filter(dates.str.contains(rf"^\d\d?[-/. ]+{above_12}\D")),
    )


def _settle_order(dates: pl.Series, remembered: bool | None) -> bool | None:
    days, months = _proofs(dates)
    if len(days) and len(months):
        raise InputError(
            f"{days[0]!r} has the day first, and {months[0]!r} the month; write all dates in one order"
        )
    is_dotted = dates.str.contains(r"^\d+\. ?\d+\.").all()
    day_first = False if len(months) else True if len(days) or is_dotted else remembered
    _check_year(dates, day_first, is_usual=is_dotted or remembered is not None)
    return day_first


def _check_year(dates: pl.Series, day_first: bool | None, is_usual: bool) -> None:
    """The year of 24/03/30 is taken to come last only where the dates then lie closer together."""
    short = r"^(\d\d)([-/. ]\w+[-/. ])(\d\d)$"
    if not dates.str.contains(short).all():
        return
    as_written, turned = (
        read_spelled(texts, order, "UTC")["wall"]
        for texts, order in ((dates, day_first), (dates.str.replace(short, "$3$2$1"), True))
    )
    if turned.has_nulls() or turned.equals(as_written):
        return
    if not as_written.has_nulls():
        year_last, year_first = np.ptp(as_written.to_numpy()), np.ptp(turned.to_numpy())
        if year_last < year_first or (
            year_last == year_first and (is_usual or re.search(r"[^\W\d]", dates[0]))
        ):
            return
    raise InputError(
        f"dates such as {dates[0]!r} may begin with the day, the month or the year; "
        "pass --day-first, --month-first, or a --time-format such as '%y/%m/%d %H:%M:%S'"
    )


def _check_clocks(texts: Column) -> None:
    """Where leading zeros are lost, 1500 beside 91500 is a quarter past midnight, and not three o'clock."""
    if not re.fullmatch(r"\S+ \d+", texts.first() or ""):
        return
    short = texts.where(r"^\S+ \d{3,4}$").first()
    if short and texts.any(r"^\S+ \d{5,6}$"):
        raise InputError(
            f"the time of day in {short!r} is shorter than others in {texts.name!r}; "
            "export it with its leading zeros"
        )


def _settle_numbers(texts: Column, given: Notation, known: Notation) -> tuple[Notation, str | None]:
    numbers = texts.map(lambda part: with_points(part, given.over(known)).cast(pl.Float64, strict=False))
    if given.time_unit or numbers.first() is None:
        return Notation(), None
    name, written = texts.name, texts.map(lambda part, read: part.filter(read.is_not_null()), numbers)
    named = _named_unit(name, numbers)
    if named in (None, "hours", "days") and (format := _compact_format(written, known)):
        return Notation(time_format=format), f"{name!r} is read as {format}; --time-unit changes that"
    holds = f"{name!r} holds numbers such as {written.first()}"
    if known.time_unit is None and named in (None, "days") and _lie_within(numbers, _SPREADSHEET_DAYS):
        beside_dates = texts.any(r"\d[-/:]\w")
        if beside_dates or not _are_whole(numbers) or re.search("(?i)date|datum|day", name):
            raise InputError(
                f"{holds}, which look like a spreadsheet's days; "
                "pass --time-unit spreadsheet, or --time-unit seconds"
            )
    if named and (named, known.time_unit) != ("days", "spreadsheet"):
        return Notation(time_unit=named), f"{name!r} is read as {named}; --time-unit changes that"
    if known.time_unit or not numbers.all(lambda part: part.abs() < 1e8):
        return Notation(), None
    if _lie_within(numbers, _EPOCH_DAYS) and _are_whole(numbers):
        raise InputError(
            f"{holds}, which look like days since 1970; pass --time-unit days, or --time-unit seconds"
        )
    return Notation(), f"{holds}, which are read as seconds; --time-unit names another unit"


def _lie_within(numbers: Column, bounds: tuple[int, int]) -> bool:
    return numbers.all(lambda part: part.is_between(*bounds))


def _are_whole(numbers: Column) -> bool:
    return numbers.all(lambda part: part % 1 == 0)


def _named_unit(name: str, numbers: Column) -> TimeUnit | None:
    """That of Time(ms), elapsed_min or timeMs."""
    words = re.findall(r"[^\W\d_]+", re.sub("(?<=[a-z]{2})(?=[A-Z])", " ", name).lower())
    for unit, (spellings, plain_from) in _UNITS.items():
        if words and re.fullmatch(spellings, words[-1]):
            return unit if any((part.abs() < plain_from).any() for part in numbers) else None
    return None


def _compact_format(numbers: Column, known: Notation) -> str | None:
    """That of numbers such as 20240331. Few counts of seconds happen to be dates as well."""
    numbers = numbers.map(lambda part: part.str.strip_suffix(".0"))
    first = numbers.first()

    def all_match(shape: str) -> bool:
        return bool(re.fullmatch(shape, first)) and numbers.all(f"^{shape}$")

    def dates(format: str) -> Column:
        padded = numbers.map(lambda part: part.str.zfill(8)) if format.endswith("Y") else numbers
        return padded.map(lambda part: read_format(part, format))

    for shape, format in _COMPACT.items():
        # The odd one that is no date is then refused.
        if all_match(shape) and dates(format).count() > numbers.count() / 2:
            return format
    if known.time_unit or all_match(r"(19|20)\d{10}"):
        return None
    for shape, formats in _MAYBE_COMPACT.items():
        for format in formats if all_match(shape) else ():
            if dates(format).all(pl.Series.is_not_null):
                raise InputError(
                    f"{numbers.name!r} holds numbers such as {first}, which may be dates; "
                    f"pass a --time-format such as {format}, or a --time-unit"
                )
    return None
