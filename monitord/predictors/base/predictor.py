"""The interface of a predictor."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

from monitord.events.cases import Cases
from monitord.hmm.chain import Hmm
from monitord.hmm.filtering import Chain
from monitord.parameters import Array, Part
from monitord.predictors.base.absence import Absence
from monitord.predictors.base.declarations import Condition, Kind, Output, State, Timer
from monitord.predictors.base.rules import Rules
from monitord.predictors.base.scoring import Scored, Scores
from monitord.predictors.base.snapshots import Snapshots
from monitord.predictors.base.steps import Silence, Step
from monitord.predictors.base.waiting import Waiting
from monitord.predictors.base.wording import Note, Row

if TYPE_CHECKING:
    from monitord.model import Model
    from monitord.predictors.features.feature import Feature
    from monitord.predictors.features.values import Features


class Setup(NamedTuple):
    """What the predictors of one running model share."""

    model: Model
    chain: Chain
    rules: Rules
    features: Features
    absence: Absence
    kinds: tuple[Kind, ...]
    """Of all predictors. A row's `deviation` is an index into these."""
    timers: tuple[str, ...]
    """The names of all timers. A row's `timer` is an index into these."""
    alarms: dict[str, slice]
    """By predictor, its columns of the state `alarms`."""


@dataclass(frozen=True)
class Training:
    """What `fit` learns from, and where it leaves its findings."""

    cases: Cases
    seed: int
    false_alarms: float
    progress: Callable[[str], None]
    refit: Callable[[Cases], Hmm]
    """Learns the chain again from other cases."""
    trace: Callable[[Model, Cases], Snapshots]
    """Runs a model, and gives a snapshot for each event."""
    feature_values: Callable[[Model, Cases, list[Feature], Array | None], tuple[list[Feature], Array]]
    """See `monitord.training.trace`."""
    advance: Callable[[Model, Snapshots, Array], Silence]
    """Takes snapshots of events on by [row] seconds of silence, in place."""
    outcomes: tuple[str, ...] = ()
    """The activities that the user named as outcomes."""
    facts: dict[str, Any] = field(default_factory=dict)
    """Plain data that is kept with the model, for people."""
    held_out: dict[str, float] = field(default_factory=dict)
    """Scores on held-out cases, likewise."""
    shared: dict[str, Any] = field(default_factory=dict)
    """What a predictor leaves for later ones."""
    contamination: float | None = None
    """The share of the cases that are anomalous, if the user has said."""


class Predictor:
    """One estimate from training to output. A subclass overrides what it needs.

    Every predictor runs under every model, so it must also handle a model that lacks its parameters. A row's
    result may depend only on its own case, or batching would change it.
    """

    name: ClassVar[str]
    Parameters: ClassVar[type[Part] | None] = None
    """The type of `model.predictors[name]`, which `fit` sets with `model.with_parameters`."""
    state: ClassVar[tuple[State, ...]] = ()
    outputs: ClassVar[tuple[Output, ...]] = ()
    timers: ClassVar[tuple[Timer, ...]] = ()
    kinds: ClassVar[tuple[Kind, ...]] = ()
    conditions: ClassVar[tuple[Kind, ...]] = ()
    """Those of its `kinds` that last, as `holding` tells, the gravest last."""
    gravity: ClassVar[int] = 0
    """Of its `conditions`, beside those of other predictors."""
    warnings: ClassVar[tuple[Kind, ...]] = ()
    """Lesser conditions, that a chance is high. Each is raised once, but a view of a moment shows it while it holds."""

    def __init__(self, setup: Setup) -> None:
        self.setup, self.model = setup, setup.model

    @staticmethod
    def alarm_count(rules: Rules) -> int:
        """How many it sets for a case. See `base/alarms.py`."""
        return 0

    def alarms(self, cases: Snapshots) -> Array:
        """[row, alarm] A view of its own."""
        return cases["alarms"][:, self.setup.alarms[self.name]]

    def fields(self) -> list[Output]:
        """Further `outputs`, which the settings ask for."""
        return []

    @staticmethod
    def fit(model: Model, training: Training) -> Model:
        """Adds its parameters to `model`, which holds the chain and those of earlier predictors."""
        return model

    def step(self, step: Step) -> None:
        """Events came: fills its state in their rows."""

    def advance(self, silence: Silence) -> None:
        """Time passed: updates copies of the cases' last rows, to be shown. They are never stored."""

    def adopt(self, cases: Snapshots, old: Self, stored: Snapshots) -> bool:
        """The settings changed: fills the `recalled` state and the alarms of `cases`, which `old` left as `stored`.

        Returns whether it had to assume what only their past events can tell.
        """
        return False

    def review(self, silence: Silence, silent: Array) -> None:
        """Then sets anew what follows from that state. The cases are as of their last events, `silent` seconds ago."""

    @staticmethod
    def score(model: Model, scored: Scored) -> dict[str, Scores | None]:
        """Its sections of `evaluate`."""
        return {}

    @staticmethod
    def score_waiting(model: Model, waiting: Waiting | None) -> dict[str, Scores | None]:
        """Its sections on the time between events. `waiting` is None where the log has no such time to score."""
        return {}

    @staticmethod
    def losses(model: Model, cases: Cases, traced: Snapshots) -> dict[str, Array]:
        """[event] By name, what a challenger must not be worse at than its champion."""
        return {}

    @staticmethod
    def score_text(scores: Scores) -> list[str]:
        """The lines that show its sections among `scores`."""
        return []

    def holding(self, cases: Snapshots) -> dict[Condition, Array]:
        """[row] Whether each of its `conditions` holds. It leaves out those that are none under this model."""
        return {}

    def explain(self, kind: Kind, row: Row, before: Row | None, observed: str | None) -> Note:
        """Words a deviation of one of its `kinds`. `before` is the row of the case's event before it, if any."""
        raise NotImplementedError

    def describe(self, condition: Condition, row: Row, before: Row | None) -> Note:
        """Words one that holds, or is among the `raised`. `before` is the row of the case's event before."""
        return self.explain(condition.kind, row, before, None)

    @staticmethod
    def check(model: Model) -> None:
        """Raises ValueError if its parameters do not fit the rest of `model`."""

    @staticmethod
    def check_settings(model: Model, rules: Rules) -> None:
        """Raises InputError for one that could never take effect under `model`."""

    @staticmethod
    def features(model: Model) -> Iterable[Feature]:
        """Those that its trees read."""
        return ()

    def supply(self, snapshots: Snapshots) -> dict[str, Array]:
        """Features that it computes for all trees, before any predictor steps: [number, row] by kind."""
        return {}
