"""Rare spellings of times. The time of day is taken out, so that the slow library sees each date only once."""

import polars as pl

from monitord.events.batch import SECOND
from monitord.events.values.dates import Day, read_day

_LONGEST = 120
_DATE = r"[0-9]+[-/.][0-9]+[-/.][0-9]+"
NO_DAY = r"(?:1899-12-3[01]|1900-01-01|1970-01-01)[ T]"
"""The dates that workbooks and databases put before a mere time of day."""
_REWRITES = (
    (r"^\[(.*)\]$", "$1"),  # web servers
    (r"[ T]00:00(?::00(?:\.0+)?)? ([0-9]+[-:]|[0-9]{5,6}$)", " $1"),  # a typed date, joined to a time of day
    (f" {NO_DAY}", " "),
    (r"^([0-9]{1,2}:[0-9:.]+(?: ?[AP]M)?),? (.+)$", "$2 $1"),
    (r"^([0-9]{12})\.0$", "$1"),  # from a column of floats
    (r"^([0-9]{4}-[0-9]{2}-[0-9]{2})-([0-9]{2}\.)", "$1 $2"),  # Db2
    (r"( [0-9]{1,2}:[0-9]{2}:[0-9]{2}):([0-9]{3})", "$1.$2"),  # SQL Server
    (r"^([0-9]{14})([0-9]{3})$", "$1.$2"),
    (r"^([0-9]{4})([0-9]{2})([0-9]{2})[T _-]?([0-9])", "$1-$2-$3 $4"),
    (rf"^({_DATE})[ T]([0-9]{{1,2}})([0-9]{{2}})([0-9]{{2}})([^0-9]|$)", "$1 $2:$3:$4$5"),
    (rf"^({_DATE})[ T]([0-9]{{1,2}})([0-9]{{2}})([-+Z ]|$)", "$1 $2:$3$4"),
    (rf"^({_DATE})Z$", "$1"),  # Debezium's mark on a date alone, which names no instant
)
"""These put the time of day after the date, with colons."""
_AROUND_CLOCK = r"""(?x)^
    (?<date>.*?[0-9]\.?) (?:T|[\s,_:]+(?:AT\s|-\s)?)
    (?<hour>[0-9]{1,2}) [:.] (?<minute>[0-5][0-9]) (?:[:.] (?<second>[0-5][0-9]|60) (?:[.,] (?<fraction>[0-9]+))?)?
    (?:\s* (?<half>[AP])\.?M\b\.?)?
    (?<zone>[^0-9:.].*)?$"""
_DAYS = pl.Schema({"midnight": pl.Int64, "offset": pl.Int64, "problem": pl.String})


def read_spelled(texts: pl.Series, day_first: bool | None, timezone: str) -> pl.DataFrame:
    """In microseconds, the `wall` clock, or null with a `problem`; and the `offset`, if one is given."""
    texts = texts.alias("date").str.to_uppercase()
    texts = texts.set(texts.str.len_bytes().fill_null(0) > _LONGEST, None)
    for pattern, replacement in _REWRITES:
        texts = texts.str.replace(pattern, replacement)
    parts = texts.str.extract_groups(_AROUND_CLOCK).struct.unnest()
    parts = parts.with_columns(pl.col("date").fill_null(texts).fill_null(""), pl.col("zone").fill_null(""))
    distinct = parts.select("date", "zone").unique()
    days: list[Day] = [read_day(date, zone, day_first, timezone) for date, zone in distinct.iter_rows()]
    distinct = distinct.hstack(pl.DataFrame(list(map(tuple, days)), _DAYS, orient="row"))
    return parts.join(distinct, on=("date", "zone"), how="left", maintain_order="left").select(
        (pl.col("midnight") + _since_midnight()).alias("wall"), "offset", "problem"
    )


def _since_midnight() -> pl.Expr:
    """Up to 24:00, which ends a day."""
    hour, minute, second = (pl.col(part).cast(pl.Int64).fill_null(0) for part in ("hour", "minute", "second"))
    half = pl.col("half")
    hour = pl.when(half.is_null()).then(hour).when(hour <= 12).then(hour % 12 + 12 * (half == "P"))
    fraction = pl.col("fraction").str.head(6).str.pad_end(6, "0").cast(pl.Int64).fill_null(0)
    micros = (hour * 3600 + minute * 60 + second) * SECOND + fraction
    return pl.when(micros <= 86_400 * SECOND).then(micros)
