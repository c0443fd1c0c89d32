"""Features in words. Those about the same thing, such as one activity or one column, are a topic."""

from __future__ import annotations

import calendar
import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from monitord.events.batch import SECOND, measured
from monitord.predictors.base import Row, Setup, Wording
from monitord.predictors.features.feature import Feature
from monitord.predictors.features.values import BLEND, GAP
from monitord.units import DAY, spell_duration

if TYPE_CHECKING:
    from monitord.parameters import Array

_NEVER = 1e29
_OF_KIND = {
    "belief": "stage",
    "clock": "stage",
    "hour": "time",
    "weekday": "time",
    "week": "time",
    "off": "time",
}
_TITLES = {
    "stage": "The intention",
    "time": "The day and the hour",
    "index": "The number of events",
    "elapsed": "The age of the case",
    "wait": "The wait since the last event",
    GAP: "The time between the last two events",
    BLEND: "The sensors' drift as a whole",
}


class Topic(NamedTuple):
    kind: str
    """A key of `_TITLES`, `activity` or `column`."""
    name: str = ""

    @classmethod
    def of(cls, feature: Feature) -> Topic:
        if feature.source == "activity":
            return cls("activity", str(feature.symbol))
        if feature.source.startswith(measured("")):
            return cls("column", feature.source.removeprefix(measured("")))
        return cls(_OF_KIND.get(feature.kind) or feature.source or feature.kind)

    @property
    def title(self) -> str:
        return _TITLES.get(self.kind) or (
            f"Whether and when {self.name} happened" if self.kind == "activity" else self.name
        )


WAIT, STAGE, _AGE = Topic("wait"), Topic("stage"), Feature("elapsed")


def topics_of(features: list[Feature], usual: Array) -> tuple[list[Topic], Array]:
    """The distinct ones, and [feature] the number of each feature's. `usual` is [feature, moment]."""
    each = list(map(Topic.of, features))
    if _AGE in features:  # the time since an activity that opens every case is just its age
        age = usual[features.index(_AGE)]
        for number in np.flatnonzero(
            np.isclose(usual, age, rtol=0.02, atol=0.001 * age.mean()).mean(axis=1) > 0.95
        ):
            if features[number].kind in ("first", "ago"):
                each[number] = Topic.of(_AGE)
    distinct = list(dict.fromkeys(each))
    return distinct, np.array(list(map(distinct.index, each)))


def state(topic: Topic, setup: Setup, row: Row, values: Array) -> str:
    """What holds of one case, from its `row` and its `values` [feature] as of one moment."""
    own = {
        each: float(value)
        for each, value in zip(setup.features.names, values, strict=True)
        if Topic.of(each) == topic
    }
    by_kind: dict[str, float] = {each.kind: value for each, value in own.items()}
    words = Wording(setup.model)
    match topic.kind:
        case "stage":
            return f"It is in {words.intention(row)}"
        case "index":
            return f"It has had {row.index:,} event{'s' * (row.index != 1)}"
        case "elapsed":
            return f"It began {_ago(by_kind['elapsed'])}"
        case "wait":
            return f"Its last event came {_ago(row.waited)}"
        case "time":
            day, seconds = divmod(
                int(setup.features.calendar.local_seconds(np.array([row.latest]))[0]), int(DAY)
            )
            name = calendar.day_name[(day + calendar.THURSDAY) % 7]  # on which 1970 began
            return f"It is {name}, {seconds // 3600:02}:{seconds // 60 % 60:02}"
        case "activity":
            return _activity(topic.name, by_kind, is_last=words.activity(row) == topic.name)
        case "column" if topic.name in setup.model.attributes:
            return _attribute(topic.name, setup, by_kind["last"], row)
        case "column":
            return _sensor(topic.name, own)
    if topic.kind == GAP:
        after = (
            f"came {spell_duration(by_kind['last'])} after the one before"
            if row.index > 1
            else "was its first"
        )
        return f"Its last event {after}"
    return topic.title


def _ago(seconds: float) -> str:
    return f"{spell_duration(seconds)} ago" if seconds >= 1 else "just now"


def _activity(name: str, kept: dict[str, float], is_last: bool) -> str:
    count = kept.get("count", math.nan)
    if count == 0 or max(kept.values()) > _NEVER:
        return f"It has had no {name}"
    times = f" {count:,.0f} times" if count > 1 else ""
    if is_last:
        return f"Its last activity is {name}" + (times and f", which it has had{times}")
    if "ago" in kept:
        return f"It had {name}{times and f'{times}, the last'} {_ago(kept['ago'])}"
    if "first" in kept and not times:
        return f"It first had {name} {_ago(kept['first'])}"
    return f"It has had {name}{times}"


def _attribute(name: str, setup: Setup, kept: float, row: Row) -> str:
    attribute = setup.model.attributes[name]
    if math.isnan(kept):
        return f"{name} is not given"
    if attribute.kind == "category":
        return f"{name} is {attribute.values[int(kept)] if kept >= 0 else 'a value that the model does not know'}"
    if attribute.kind == "number":
        return f"{name} is {kept:,.7g}"
    ahead = kept - (row.latest - row.began) / SECOND
    return f"{name} is in {spell_duration(ahead)}" if ahead >= 1 else f"{name} was {_ago(-ahead)}"


def _sensor(name: str, own: dict[Feature, float]) -> str:
    known = {each: value for each, value in own.items() if not math.isnan(value)}
    for kind, verb in ("last", "reads"), ("fast", "has lately averaged"), ("slow", "has long averaged"):
        for feature, value in known.items():
            if feature.kind == kind and feature.symbol is None:
                return f"{name} {verb} {value:.4g}"
            if feature.kind == kind == "last" and value:
                return f"{name} is {feature.symbol}"
    return f"The readings of {name} so far" if known else f"{name} has given no reading"
