"""Times in a format that was given, with the directives of strptime."""

import re
from datetime import datetime

import polars as pl

from monitord.events.values.layouts import RFC_3339

_OTHER_DATE = r"^[0-9]{4}[-/.]|^[^:]*[-/. ][0-9]{4}\b.*:|^[0-9]+[-/. ]\w+[-/. ][0-9]{4}$"


def read_format(texts: pl.Series, format: str) -> pl.Series:
    """Null where it does not fit, and for RFC 3339, whose meaning no format changes."""
    texts = texts.set(texts.str.contains(RFC_3339.shape.pattern).fill_null(False), None)
    if (width := _digits(format)) is not None:
        texts = texts.str.strip_suffix(".0")  # from a column of floats
        texts = texts.set(texts.str.len_bytes().fill_null(0) != width, None)
    if re.search("%[HI]", format) and "%M" not in format:  # polars takes no hour without minutes
        texts, format = texts + " 00", f"{format} %M"
    if "%f" in format:  # polars knows a fraction only after a point
        before = format.partition("%f")[0][-1]
        if before in ",:":
            texts = texts.str.replace(f"^(.*[0-9]:[0-9]{{2}}){before}([0-9])", "$1.$2")
        format = re.sub("[.,:]%f", "%.f", format).replace("%f", "%3f")
    times = texts.str.to_datetime(format, time_unit="us", strict=False)
    return times.set((times.dt.year() < 1000).fill_null(False), None)  # %Y would take 24 for the year 24


def needs_no_format(texts: pl.Series, format: str) -> pl.Series:
    """Which of the texts that `format` does not fit may be read without it, as another column's may have to."""
    if re.search("%Y.?%d", format):
        return texts.str.contains(RFC_3339.shape.pattern)
    is_instant = texts.str.contains(r"^[0-9]{10,}(\.[0-9]+)?$") & (
        texts.str.len_bytes() != (_digits(format) or 0)
    )
    return is_instant | texts.str.contains(_OTHER_DATE)


def has_day_first(format: str) -> bool | None:
    found = re.match(r"[^%]*%-?([dm])[^%]*%-?[dm]", format)
    return found[1] == "d" if found else None


def _digits(format: str) -> int | None:
    """How many there are in a format of nothing else."""
    return len(datetime(2000, 1, 1).strftime(format)) if re.fullmatch("(%[YymdjHMS])+", format) else None
