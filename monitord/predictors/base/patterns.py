"""Recurring deviations: a fault that keeps happening, or a new way of working."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

import msgspec

MOST_PATTERNS = 100
PATTERN_FIELDS = ("pattern", "time", "case", "reason")
"""What `patterns_in` reads of an estimate."""
_EXAMPLES = 4
_LONGEST_REASON = 400


class Pattern(msgspec.Struct):
    pattern: str
    count: int
    first_seen: datetime | None
    last_seen: datetime | None
    examples: list[str]
    """The latest cases."""
    reason: str | None


class Sighting(msgspec.Struct):
    """One record of a pattern."""

    pattern: str | None
    time: datetime | None
    case: str
    reason: str | None


def patterns_in(estimates: Iterable[Mapping[str, Any]]) -> list[Pattern]:
    """One for each of `estimates`, which all have a pattern, to be `merged`."""
    return [
        Pattern(each["pattern"], 1, each["time"], each["time"], [each["case"]], _shortened(each["reason"]))
        for each in estimates
    ]


def _shortened(reason: str | None) -> str | None:
    return reason and reason[:_LONGEST_REASON]


def without(patterns: Iterable[Pattern], case: str, sightings: Iterable[Sighting]) -> list[Pattern]:
    """As if the case had never been. `sightings` are the newest records, as many as are known, oldest first."""
    by_name = defaultdict(list)
    for each in sightings:
        by_name[each.pattern].append(each)
    left = (_without(each, case, by_name[each.pattern][-each.count :]) for each in patterns)
    return sorted(filter(None, left), key=lambda each: -each.count)


def _without(pattern: Pattern, case: str, sightings: Sequence[Sighting]) -> Pattern | None:
    """A time or a reason that may be the case's own, and that `sightings` cannot replace, becomes None."""
    own_times = [each.time for each in sightings if each.case == case]
    if not own_times and case not in pattern.examples:
        return pattern
    others = merged(patterns_in(msgspec.structs.asdict(each) for each in sightings if each.case != case))
    rest = others[0] if others else Pattern(pattern.pattern, 0, None, None, [], None)
    count = pattern.count - max(len(own_times), 1)
    examples = _latest([each for each in pattern.examples if each != case] + rest.examples)
    if count <= rest.count or not examples:
        return rest if rest.count else None
    first = pattern.first_seen if own_times and pattern.first_seen not in own_times else None
    last = pattern.last_seen if own_times and pattern.last_seen not in own_times else rest.last_seen
    return Pattern(pattern.pattern, count, first, last, examples, rest.reason)


def _latest(cases: list[str]) -> list[str]:
    """The distinct ones that came last, in that order."""
    return list(dict.fromkeys(reversed(cases)))[:_EXAMPLES][::-1]


def merged(patterns: Iterable[Pattern]) -> list[Pattern]:
    """One for each pattern, commonest first. Beyond `MOST_PATTERNS`, the rare make room for the new."""
    by_name: dict[str, Pattern] = {}
    for new in patterns:
        if old := by_name.pop(new.pattern, None):
            times = list(filter(None, (old.first_seen, old.last_seen, new.first_seen, new.last_seen)))
            examples = _latest(old.examples + new.examples)
            first, last = (min(times), max(times)) if times else (None, None)
            new = Pattern(new.pattern, old.count + new.count, first, last, examples, new.reason or old.reason)
        by_name[new.pattern] = new
    return sorted(by_name.values(), key=lambda each: each.count)[::-1][:MOST_PATTERNS]
