"""The one time parser. Each value is read on its own, so batching cannot change a result."""

import re
from typing import NamedTuple

import numpy as np
import polars as pl
from pydantic import ValidationError

from monitord.errors import InputError, explain
from monitord.events.batch import SECOND, TIME
from monitord.events.column_spec import Columns
from monitord.events.texts import FEW
from monitord.events.values.dates import read_spelled
from monitord.events.values.layouts import RFC_3339, FixedWidth, shapes
from monitord.parameters import Array

_YEAR_1, _YEAR_10000 = (int(np.datetime64(year, "us").astype(np.int64)) for year in ("0001", "10000"))
_OUT_OF_RANGE = "lies outside the years 1 to 9999"
_NUMBER = re.compile(r"-?\d+(\.\d+)?")
_COMPACT_TIMES = (19e12, 21e12)
"""Numbers such as 20240331140500. As milliseconds they would lie in the 27th century."""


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


def parse_time(text: str, timezone: str = "UTC", day_first: bool | None = None) -> int:
    """Microseconds since 1970."""
    times = parse_times(pl.Series([text]), check_zone(timezone), day_first)
    if times.values.has_nulls():
        raise InputError(f"{text!r} {times.problems.get(0, 'is not a time')}")
    return int(times.values.to_physical()[0])


def parse_times(values: pl.Series, timezone: str = "UTC", day_first: bool | None = None) -> Times:
    """Reads text, numbers, dates and datetimes. `timezone` is the zone of those that name none."""
    micros, zoneless = _read_common(values, timezone, day_first)
    settled = (micros >= _YEAR_1) & (micros < _YEAR_10000)
    if settled.all():
        return Times(pl.Series(values=micros, dtype=TIME), {}, zoneless)

    rows = np.flatnonzero(~settled)
    texts = _as_text(values.gather(rows)).str.strip_chars()
    given = (texts.str.len_bytes() > 0).fill_null(False)
    rows, texts = rows[given.to_numpy()], texts.filter(given)
    rest, rest_zoneless = _read_any(texts, timezone, day_first)
    times = pl.Series(micros).scatter(np.flatnonzero(~settled), None).scatter(rows, rest["time"])
    failed = rest["time"].is_null()
    problems = dict(zip(rows[failed.to_numpy()].tolist(), rest["problem"].filter(failed), strict=True))
    return Times(times.cast(TIME), problems, zoneless or rest_zoneless)


def _read_common(values: pl.Series, timezone: str, day_first: bool | None) -> tuple[Array, bool]:
    """A shortcut for the spelling of the first value. What it cannot read comes out below any year."""
    if values.dtype == pl.Date or values.dtype == pl.Datetime:
        times = values.cast(pl.Datetime("us")) if values.dtype == pl.Date else values.dt.cast_time_unit("us")
    else:
        texts = _as_text(values)
        first = (texts[0] if len(texts) else None) or ""
        if _NUMBER.fullmatch(first):
            return _filled(_read_numbers(texts)), False
        trusted = shapes(day_first)
        layout = next((key for key, shape in trusted.items() if shape.fullmatch(first)), RFC_3339)
        if len(texts) > FEW and (fixed := FixedWidth.of(first)):
            return _read_fixed_width(texts, fixed), False
        times = _read_layout(texts, layout, trusted[layout])
    zoneless = getattr(times.dtype, "time_zone", None) is None
    return _filled(_localize(times, timezone) if zoneless else times), zoneless


def _read_fixed_width(texts: pl.Series, fixed: FixedWidth) -> Array:
    local = _read_layout(texts, fixed.layout, fixed.shape)
    micros = _filled(local) - fixed.offset_minutes * 60 * SECOND
    if local.has_nulls():
        others = local.is_null().arg_true().to_numpy()
        micros[others] = _filled(_read_layout(texts.gather(others), RFC_3339, shapes(None)[RFC_3339]))
    return np.asarray(micros)


def _read_layout(texts: pl.Series, layout: str, shape: re.Pattern[str]) -> pl.Series:
    """polars is more lenient than the full grammar, and a value must not pass thanks to its neighbours."""
    all_fit = len(texts) <= FEW and all(shape.fullmatch(text or "") for text in texts.to_list())
    if not (all_fit or (fits := texts.str.contains(shape.pattern)).all()):
        texts = _only(texts, fits)
    return texts.str.to_datetime(layout, time_unit="us", strict=False, cache=False)


def _as_text(values: pl.Series) -> pl.Series:
    return values if values.dtype == pl.String else values.cast(pl.String)


def _only(texts: pl.Series, kept: pl.Series) -> pl.Series:
    return texts.zip_with(kept, pl.Series([None], dtype=pl.String))


def _filled(times: pl.Series) -> Array:
    micros = times.cast(pl.Int64)
    return (micros.fill_null(_YEAR_1 - 1) if micros.has_nulls() else micros).to_numpy()


def _localize(wall: pl.Series, timezone: str, twice: str = "null") -> pl.Series:
    if timezone == "UTC":
        return wall
    return wall.dt.replace_time_zone(timezone, ambiguous=pl.Series([twice]), non_existent="null")


def _read_numbers(texts: pl.Series) -> pl.Series:
    """Seconds, or the finer unit that puts a large number between 1973 and 5138."""
    number = texts.cast(pl.Float64, strict=False).to_numpy()
    size = np.abs(number)
    with np.errstate(all="ignore"):
        micros = np.rint(number * np.where(size < 1e11, SECOND, np.where(size < 1e14, 1e3, 1)))
    nanos = (size >= 1e17) & np.isfinite(size)
    micros[nanos] = number[nanos] // 1000
    micros[(number >= _COMPACT_TIMES[0]) & (number < _COMPACT_TIMES[1])] = np.nan
    # A whole second below, as a float would round one microsecond back into range.
    times = pl.Series(np.clip(micros, _YEAR_1 - SECOND, _YEAR_10000)).cast(pl.Int64, strict=False)
    if nanos.any():  # a float has too few digits for these
        exact = texts.cast(pl.Int64, strict=False) // 1000
        times = exact.zip_with(pl.Series(nanos) & exact.is_not_null(), times)
    return times


def _read_any(texts: pl.Series, timezone: str, day_first: bool | None) -> tuple[pl.DataFrame, bool]:
    """`time` in microseconds and, where that is null, its `problem`; and whether any time named no zone."""
    numbers = _read_numbers(texts)
    spelled = read_spelled(_only(texts, numbers.is_null()), day_first)
    local = spelled.select(pl.when(pl.col("offset").is_null()).then("wall").cast(pl.Datetime("us")))["wall"]
    found = spelled.with_columns(
        number=numbers,
        local=_localize(local, timezone).to_physical(),
        earlier=_localize(local, timezone, twice="earliest").to_physical(),
    )
    time = pl.coalesce("number", pl.col("wall") - pl.col("offset") * 60 * SECOND, "local")
    remedy = "add its offset, such as +01:00, or pass another --timezone"
    problem = (
        pl.when(time.is_not_null()).then(pl.lit(_OUT_OF_RANGE))
        .when(pl.col("earlier").is_not_null())
        .then(pl.lit(f"happens twice in {timezone}, as the clocks go back; {remedy}"))
        .when(pl.col("wall").is_not_null())
        .then(pl.lit(f"never happens in {timezone}, as the clocks go forward; {remedy}"))
        .otherwise("problem")
    )  # fmt: skip
    in_range = time.is_between(_YEAR_1, _YEAR_10000, closed="left")
    return found.select(time=pl.when(in_range).then(time), problem=problem), local.count() > 0
