"""The names of features, as a model file holds them."""

from typing import Literal, NamedTuple

Remembered = Literal[
    "last", "count", "steps", "ago", "first", "fast", "slow", "long", "early", "rise", "trend"
]
"""What is kept of a signal: its last value, its sum, events and seconds since it was last on, seconds since it
was first on, a fast, a slow and a long average, its early mean, and the fast average less the early and the
slow one."""
Present = Literal["index", "elapsed", "wait", "hour", "weekday", "week", "off", "belief", "clock"]
OfAttribute = Literal["known", "value", "until", "is", "statistic"]
"""Read from an attribute's last value: whether it has one, the number or the seconds from the case's start to the date,
the seconds from now to the date, whether it is a certain category, and one of that category's statistics."""


DURATION_FORECASTS = 4
"""The features of the kind `clock`: three quantiles of the time left by the duration model, and the time unseen."""
MOST_DAYS_AHEAD = 14


class Feature(NamedTuple):
    """Features go by name, so that new kinds can come without touching stored models."""

    kind: Remembered | Present | OfAttribute
    source: str = ""
    """A column of the batch, `gap` or `blend`. For `belief` or `clock`, the number of a group or of a forecast.

    For days `off`: 0 for today, or how many days ahead to count them in.
    """
    symbol: str | None = None
    """If given, the signal is whether the column equals it. For a `statistic`, its name."""


class Term(NamedTuple):
    sensor: str
    weight: float
    mean: float
    """Stands in for a missing reading."""
