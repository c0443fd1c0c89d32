"""The one time parser. Each value is read on its own, so batching cannot change a result."""

import re
from datetime import UTC, datetime, timedelta
from typing import Literal, NamedTuple

import numpy as np
import polars as pl
from pydantic import ValidationError

from monitord.errors import InputError, explain
from monitord.events.batch import SECOND, TIME
from monitord.events.column_spec import Columns
from monitord.events.notation import Notation
from monitord.events.texts import FEW
from monitord.events.values.clocks import read_spelled
from monitord.events.values.dates import OUT_OF_RANGE
from monitord.events.values.layouts import LOCAL_ISO, RFC_3339, FixedWidth, Layout
from monitord.events.values.time_formats import has_day_first, needs_no_format, read_format
from monitord.events.values.time_numbers import (
    YEAR_1,
    YEAR_10000,
    counts_days,
    read_days,
    read_instants,
    with_points,
)
from monitord.parameters import Array

_NUMBER = re.compile(r"-?\d+(\.\d+)?")
_NO_TIME = r"(?i)^\s*(|null|none|nan|nat|#?n/?a|\\N|-+|(00+[-/.]00[-/.]00+|0{8})([ T0:.]*|[ T0:.]+Z))\s*$"
"""What databases and spreadsheets write where there is no time."""
_EPOCH, _MICROSECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)
_UNREAD = YEAR_1 - 2 * 86_400 * SECOND
"""Below any year, whatever offset is added."""
_OPEN = Notation()
Twice = Literal["null", "earliest", "latest"]
"""How to read a local time that happens twice."""


class Times(NamedTuple):
    values: pl.Series
    """Datetime(us, UTC). Null where the value is empty or has a problem."""
    problems: dict[int, str]
    """By row: the rest of a sentence that begins with the value."""
    zoneless: bool
    """Some time named no zone."""


def check_zone(timezone: str) -> str:
    try:
        return Columns(timezone=timezone).timezone
    except ValidationError as error:
        raise InputError(explain(error)) from error


def parse_time(text: str, timezone: str = "UTC", notation: Notation = _OPEN) -> int:
    """Microseconds since 1970."""
    times = parse_times(pl.Series([text]), check_zone(timezone), notation)
    if times.values.has_nulls():
        raise InputError(f"{text!r} {times.problems.get(0, 'is not a time')}")
    return int(times.values.to_physical()[0])


def parse_times(
    values: pl.Series, timezone: str = "UTC", notation: Notation = _OPEN, twice: Twice = "null"
) -> Times:
    """Reads text, numbers, dates and datetimes. `timezone` is the zone of those that name none."""
    if notation.missing:
        values = values.set(~is_given(values, notation), None)
    micros, zoneless = _read_common(values, timezone, notation)
    rows = ((micros < YEAR_1) | (micros >= YEAR_10000)).nonzero()[0]
    if not len(rows):
        return Times(pl.Series(values=micros, dtype=TIME), {}, zoneless)

    times = pl.Series(micros).scatter(rows, None)
    texts = _as_text(values.gather(rows)).str.strip_chars()
    given = is_given(texts, notation)
    if not given.any():
        return Times(times.cast(TIME), {}, zoneless)
    rows, texts = rows[given.to_numpy()], texts.filter(given)
    rest, rest_zoneless = _in_zone(_read_any(texts, timezone, notation), timezone, twice)
    failed = rest["time"].is_null()
    problems = dict(zip(rows[failed.to_numpy()].tolist(), rest["problem"].filter(failed), strict=True))
    return Times(times.scatter(rows, rest["time"]).cast(TIME), problems, zoneless or rest_zoneless)


def is_given(values: pl.Series, notation: Notation) -> pl.Series:
    """False where a value is empty or stands for no time, as NULL and 0000-00-00 do."""
    if values.dtype != pl.String:
        return values.is_not_null()
    absent = values.str.contains(_NO_TIME)
    if notation.missing:
        absent |= values.str.strip_chars().is_in(notation.missing)
    return ~absent.fill_null(True)


def _read_common(values: pl.Series, timezone: str, notation: Notation) -> tuple[Array, bool]:
    """A shortcut for the spelling of the first value. What it cannot read comes out below any year."""
    if isinstance(values.dtype, (pl.Date, pl.Datetime)):
        times = values.cast(pl.Datetime("us")) if values.dtype == pl.Date else values.dt.cast_time_unit("us")
    else:
        texts = _as_text(values)
        first = (texts[0] if len(texts) else None) or next(iter(texts.drop_nulls().head(1)), "")
        if RFC_3339.shape.fullmatch(first):
            if len(texts) <= FEW:
                return _read_few(texts, RFC_3339.shape, _EPOCH), False
            if fixed := FixedWidth.of(first):
                return _read_fixed_width(texts, fixed), False
            times = _read_layout(texts, RFC_3339)
        elif notation.time_format:
            times = read_format(texts.str.strip_chars(), notation.time_format)
        elif _NUMBER.fullmatch(first) and not counts_days(notation.time_unit):
            return _filled(read_instants(texts, notation.time_unit)), False
        elif len(texts) <= FEW and timezone == "UTC" and LOCAL_ISO.fullmatch(first):
            micros = _read_few(texts, LOCAL_ISO, _EPOCH.replace(tzinfo=None))
            return micros, bool(np.count_nonzero(micros != _UNREAD))
        elif layout := Layout.of(first, notation.day_first):
            times = _read_layout(texts, layout.narrowed(first) if len(texts) > FEW else layout)
            if times.null_count() > texts.null_count():
                times = times.fill_null(_read_layout(texts, layout))
        else:
            times = _read_layout(texts, RFC_3339)
    zoneless = getattr(times.dtype, "time_zone", None) is None and times.null_count() < len(times)
    return _filled(_localize(times, timezone) if zoneless else times), zoneless


def _read_few(texts: pl.Series, shape: re.Pattern[str], epoch: datetime) -> Array:
    """ISO 8601 without polars, whose every call costs as much as reading a hundred here."""

    def read(text: str | None) -> int:
        if not (text and shape.fullmatch(text)):
            return _UNREAD
        try:
            return (datetime.fromisoformat(text) - epoch) // _MICROSECOND
        except ValueError:
            return _UNREAD

    return np.array(list(map(read, texts.to_list())))


def _read_fixed_width(texts: pl.Series, fixed: FixedWidth) -> Array:
    local = _read_layout(texts, fixed.local)
    micros = _filled(local) - fixed.offset_minutes * 60 * SECOND
    if local.has_nulls():
        others = local.is_null().arg_true().to_numpy()
        micros[others] = _filled(_read_layout(texts.gather(others), RFC_3339))
    return np.asarray(micros)


def _read_layout(texts: pl.Series, layout: Layout) -> pl.Series:
    """polars is lenient, and a value must not pass thanks to its neighbours."""
    all_fit = len(texts) <= FEW and all(layout.shape.fullmatch(text or "") for text in texts.to_list())
    if not (all_fit or (fits := texts.str.contains(layout.shape.pattern)).all()):
        texts = _only(texts, fits)
    return texts.str.to_datetime(layout.format, time_unit="us", strict=False, cache=False)


def _as_text(values: pl.Series) -> pl.Series:
    return values if values.dtype == pl.String else values.cast(pl.String)


def _only(texts: pl.Series, kept: pl.Series) -> pl.Series:
    return texts.zip_with(kept, pl.Series([None], dtype=pl.String))


def _filled(times: pl.Series) -> Array:
    micros = times.cast(pl.Int64)
    return (micros.fill_null(_UNREAD) if micros.has_nulls() else micros).to_numpy()


def _localize(wall: pl.Series, timezone: str, twice: Twice = "null") -> pl.Series:
    if timezone == "UTC":
        return wall
    return wall.dt.replace_time_zone(timezone, ambiguous=pl.Series([twice]), non_existent="null")


def _read_any(texts: pl.Series, timezone: str, notation: Notation) -> pl.DataFrame:
    """In microseconds, the `wall` clock, or null with a `problem`; and the `offset`, unless the time is local."""
    if format := notation.time_format:
        day_first = has_day_first(format)
        usual = notation.replace(
            time_format=None, day_first=notation.day_first if day_first is None else day_first
        )
        times, is_other = read_format(texts, format), needs_no_format(texts, format)
        found = _read_any(_only(texts, is_other & times.is_null()), timezone, usual)
        found = found.with_columns(problem=pl.lit(f"is not a time of the format {format}"))
        return _preferring(found, times.to_physical(), local=times.dtype == pl.Datetime("us"))
    numbers = with_points(texts, notation)
    instants = read_instants(numbers, notation.time_unit)
    found = read_spelled(_only(texts, instants.is_null()), notation.day_first, timezone)
    found = _preferring(found, instants, local=False)
    if counts_days(notation.time_unit):
        return _preferring(found, read_days(numbers, notation.time_unit), local=True)
    return found


def _preferring(found: pl.DataFrame, walls: pl.Series, local: bool) -> pl.DataFrame:
    offset = pl.when(walls.is_null()).then("offset").otherwise(None if local else 0)
    return found.with_columns(wall=pl.coalesce(walls, "wall"), offset=offset)


def _in_zone(found: pl.DataFrame, timezone: str, twice: Twice) -> tuple[pl.DataFrame, bool]:
    """`time` in microseconds and, where that is null, its `problem`; and whether any time named no zone."""
    local = found.select(pl.when(pl.col("offset").is_null()).then("wall").cast(pl.Datetime("us")))["wall"]
    found = found.with_columns(
        local=_localize(local, timezone, twice).to_physical(),
        earlier=_localize(local, timezone, "earliest").to_physical(),
    )
    time = pl.coalesce(pl.col("wall") - pl.col("offset"), "local")
    remedy = "add its offset, such as +01:00, or pass another --timezone"
    problem = (
        pl.when(time.is_not_null()).then(pl.lit(OUT_OF_RANGE))
        .when(pl.col("earlier").is_not_null())
        .then(pl.lit(f"happens twice in {timezone}, as the clocks go back; {remedy}"))
        .when(pl.col("wall").is_not_null())
        .then(pl.lit(f"never happens in {timezone}, as the clocks go forward; {remedy}"))
        .otherwise("problem")
    )  # fmt: skip
    in_range = time.is_between(YEAR_1, YEAR_10000, closed="left")
    return found.select(time=pl.when(in_range).then(time), problem=problem), local.count() > 0
