"""The read-out: small learned corrections on top of the belief, from a fixed-size memory of the case."""

from typing import Literal, NamedTuple, Self

from pydantic import Field, model_validator

from monitord.model.part import Floats, Integers, Part, require, require_shape

Remembered = Literal["last", "count", "steps", "ago", "first", "fast", "slow", "early", "rise", "trend"]
"""What is kept of a signal: its last value, its sum, events and seconds since it was last on, seconds since it
was first on, a fast and a slow average, its early mean, and the fast average less the early and the slow one."""
Present = Literal["index", "elapsed", "hour", "weekday", "week", "off", "belief", "clock"]


class Feature(NamedTuple):
    """Features go by name, so that new kinds can come without touching stored models."""

    kind: Remembered | Present
    source: str = ""
    """A column of the batch, `gap` or `blend`. For a belief or a clock, the number of a group or of a forecast.

    For days `off`: 0 for today, or how many days ahead to count them in.
    """
    symbol: str | None = None
    """If given, the signal is whether the column equals it."""


class Forest(Part):
    """Boosted oblivious trees: each level of a tree asks one question, and the answers spell a leaf's number."""

    features: tuple[Feature, ...]
    asks: Integers
    """[tree, level] Index into `features`."""
    above: Floats
    """[tree, level] The answer is whether the feature exceeds this. A missing value does not."""
    leaves: Floats
    """[tree, leaf, output] Summed over the trees."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        require(self.asks.ndim == 2 and self.asks.shape[1] <= 16, "a forest's questions have the wrong shape")
        trees, depth = self.asks.shape
        require_shape("a forest's thresholds", self.above, trees, depth)
        require_shape("a forest's leaves", self.leaves, trees, 2**depth, *self.leaves.shape[-1:])
        require(
            bool(((self.asks >= 0) & (self.asks < len(self.features))).all()), "a tree asks for no feature"
        )
        return self

    @property
    def outputs(self) -> int:
        return int(self.leaves.shape[2])


class IntentionReadout(Part):
    trust: float = Field(ge=0)
    """The weight of the log of the belief among each group's log odds."""
    forest: Forest | None = None
    """Adds to those log odds."""
    claimed: Floats
    """[knot] Confidence before calibration, increasing."""
    earned: Floats
    """[knot] How often it was right on held-out cases."""


class TimeReadout(Part):
    """Corrections to the square roots of the seconds that the clocks give."""

    anchor: tuple[float, float, float] | None = None
    """Constants to correct in place of the clocks' quantiles, where those only misled."""
    median: Forest | None = None
    interval: Forest | None = None
    """For the 10th and the 90th percentile."""
    stretch: float = Field(default=1.0, gt=0)
    """Widens the interval, so that it held 80% of held-out truths."""
    unseen: Forest | None = None
    """For the time before the first sample of a case seen midway."""


class Term(NamedTuple):
    sensor: str
    weight: float
    mean: float
    """Stands in for a missing reading."""


class Readout(Part):
    groups: Integers
    """[state] Its intention's number at training. Renaming and merging intentions leave the groups as they are."""
    blend: tuple[Term, ...] = ()
    """Numeric sensors in one signal that falls as the end nears, with less noise than any of them."""
    intention: IntentionReadout | None = None
    time: TimeReadout = TimeReadout()

    @property
    def forests(self) -> list[Forest]:
        of_intention = self.intention.forest if self.intention else None
        return [
            each for each in (of_intention, self.time.median, self.time.interval, self.time.unseen) if each
        ]

    @property
    def features(self) -> tuple[Feature, ...]:
        return tuple(dict.fromkeys(feature for forest in self.forests for feature in forest.features))

    def check(self, states: int, sources: set[str]) -> None:
        require_shape("the read-out's groups", self.groups, states)
        groups = len(set(self.groups.tolist()))
        require(
            bool(((self.groups >= 0) & (self.groups < groups)).all()), "the read-out's groups have a hole"
        )
        require(all(f"@{term.sensor}" in sources for term in self.blend), "the blend reads an unknown sensor")
        for feature in self.features:
            numbered = {"belief": groups, "clock": 4, "off": 15}.get(feature.kind)
            known = set(map(str, range(numbered))) if numbered else sources
            require(feature.source in known, f"the read-out reads {feature.source!r}, which the model lacks")
        for forest, outputs in ((self.time.median, 1), (self.time.interval, 2), (self.time.unseen, 1)):
            require(not forest or forest.outputs == outputs, "a forest has the wrong outputs")
        if intention := self.intention:
            require_shape("the calibration", intention.earned, max(intention.claimed.size, 1))
            require_shape("the calibration", intention.claimed, intention.earned.size)
            require(
                not intention.forest or intention.forest.outputs == groups, "a forest has the wrong outputs"
            )
