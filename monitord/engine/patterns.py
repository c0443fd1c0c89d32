"""Recurring deviations: a fault that keeps happening, or a new way of working."""

from collections.abc import Iterable
from datetime import datetime

import msgspec
import polars as pl

MOST_PATTERNS = 100
_EXAMPLES = 4


class Pattern(msgspec.Struct):
    pattern: str
    count: int
    first_seen: datetime | None
    last_seen: datetime | None
    examples: list[str]
    """The latest cases."""
    reason: str | None


def patterns_in(estimates: pl.DataFrame) -> list[Pattern]:
    if estimates["pattern"].null_count() == estimates.height:
        return []
    groups = estimates.filter(pl.col("pattern").is_not_null()).group_by("pattern", maintain_order=True)
    found = groups.agg(
        count=pl.len(),
        first_seen=pl.col("time").min(),
        last_seen=pl.col("time").max(),
        examples=pl.col("case").unique(maintain_order=True).tail(_EXAMPLES),
        reason=pl.col("reason").last().str.head(400),
    )
    return [Pattern(*row) for row in found.rows()]


def without(pattern: Pattern, case: str) -> Pattern:
    return msgspec.structs.replace(pattern, examples=[each for each in pattern.examples if each != case])


def merged(patterns: Iterable[Pattern]) -> list[Pattern]:
    """One for each pattern, commonest first. Beyond `MOST_PATTERNS`, the rare make room for the new."""
    by_name: dict[str, Pattern] = {}
    for new in patterns:
        if old := by_name.pop(new.pattern, None):
            times = [time for each in (old, new) for time in (each.first_seen, each.last_seen) if time]
            examples = list(dict.fromkeys(old.examples + new.examples))[-_EXAMPLES:]
            span = min(times, default=None), max(times, default=None)
            new = Pattern(new.pattern, old.count + new.count, *span, examples, new.reason or old.reason)
        by_name[new.pattern] = new
    return sorted(by_name.values(), key=lambda each: each.count)[::-1][:MOST_PATTERNS]
