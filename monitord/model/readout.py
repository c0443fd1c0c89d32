"""The read-out: small learned corrections on top of the belief, from a fixed-size memory of the case."""

from typing import Literal, NamedTuple, Self

from pydantic import Field, model_validator

from monitord.model.part import Floats, Integers, Part, require, require_shape

Remembered = Literal["last", "count", "steps", "ago", "first", "fast", "slow", "early", "rise", "trend"]
"""What is kept of a signal: its last value, its sum, events and seconds since it was last on, seconds since it
was first on, a fast and a slow average, its early mean, and the fast average less the early and the slow one."""
Present = Literal["index", "elapsed", "hour", "weekday", "week", "belief"]


class Feature(NamedTuple):
    """Features go by name, so that new kinds can come without touching stored models."""

    kind: Remembered | Present
    source: str = ""
    """A column of the batch, or `gap`. For a belief, the number of a group."""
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


class Readout(Part):
    groups: Integers
    """[state] Its intention's number at training. Renaming and merging intentions leave the groups as they are."""
    intention: IntentionReadout | None = None

    @property
    def forests(self) -> list[Forest]:
        return [forest for forest in (self.intention and self.intention.forest,) if forest]

    @property
    def features(self) -> tuple[Feature, ...]:
        return tuple(dict.fromkeys(feature for forest in self.forests for feature in forest.features))

    def check(self, states: int, sources: set[str]) -> None:
        require_shape("the read-out's groups", self.groups, states)
        groups = len(set(self.groups.tolist()))
        require(
            bool(((self.groups >= 0) & (self.groups < groups)).all()), "the read-out's groups have a hole"
        )
        for feature in self.features:
            known = set(map(str, range(groups))) if feature.kind == "belief" else sources
            require(feature.source in known, f"the read-out reads {feature.source!r}, which the model lacks")
        if intention := self.intention:
            require_shape("the calibration", intention.earned, max(intention.claimed.size, 1))
            require_shape("the calibration", intention.claimed, intention.earned.size)
            require(
                not intention.forest or intention.forest.outputs == groups, "a forest has the wrong outputs"
            )
