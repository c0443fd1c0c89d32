"""What a predictor declares. The stored row, the timers, the JSON and its schema all follow from these."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from monitord.events.output.estimate_batch import Words
from monitord.hmm.filtering import UNKNOWN
from monitord.parameters import Array
from monitord.predictors.base.snapshots import Snapshots

if TYPE_CHECKING:
    from monitord.model import Model
    from monitord.predictors.base.predictor import Setup

Kind = str
"""A kind of deviation, as the estimate names it."""


class Condition(NamedTuple):
    """What can hold of a case, or be raised."""

    kind: Kind
    rule: str | None = None
    """The service level or rule that it concerns."""


class Carry(NamedTuple):
    """Cases on their way from one model to another."""

    old: Setup
    new: Setup
    moved: Snapshots
    """Under the new model, filled up to the field in question."""


@dataclass(frozen=True)
class State:
    """A field that every case keeps. In the row of a new event it is zero until `step` sets it."""

    name: str
    """Stored state goes by this, so a field whose meaning changes needs a new name."""
    dtype: str
    shape: tuple[int, ...] = ()
    width: Callable[[Setup], int] | None = None
    """For a field whose size depends on the model. It is then in `Snapshots.arrays`, and not in the row."""
    absent: float = 0
    """Its value for a case that was stored without it."""
    carry: Callable[[Carry, Array], Array | float] = lambda _, values: values
    """Its values under another model. By default they stay."""
    labels: tuple[str, ...] = ()
    """For codes that a later release may number differently: what each stands for."""
    recalled: bool = False
    """It depends on the settings. When they change, it is worked out anew from the case's past events."""


def renumbered(carry: Carry, activities: Array) -> Array:
    """A `State.carry` for the number of an activity. One that the new model lacks becomes unknown."""
    new = {name: number for number, name in enumerate(activity_words(carry.new.model)[1:])}
    numbers = [new.get(name, UNKNOWN) for name in activity_words(carry.old.model)[1:]]
    return np.asarray(np.array([*numbers, UNKNOWN])[activities.clip(min=UNKNOWN)])


@dataclass(frozen=True)
class Output:
    """A field of the estimate."""

    name: str
    kind: int
    """`TEXT`, `COUNT`, `DECIMAL` or `MOMENT`."""
    doc: str
    """One sentence, for docs/reference/estimates.md and the OpenAPI schema."""
    source: str | Callable[[Array], Array] | None = None
    """The `State` that it shows, or a function from rows to its cells in an `EstimateBatch`.

    None for what the engine fills in, such as the texts of a `Note`.
    """
    element: int = 0
    """Which, if that `State` has several."""
    digits: int = 3
    """Decimal places, up to 6. More would be noise, and would lengthen every message."""
    words: Callable[[Model], Words] = lambda _: (None,)
    """What the codes of a text stand for. If the first is None, negative codes are null and the rest follow."""
    texts: Callable[[Model, Snapshots], tuple[Array, Words]] | None = None
    """In place of `source` and `words`, for a text that is put together: [row] codes, and what they stand for."""
    null_where: Callable[[Model, Array], Array | bool] | None = None
    """The rows in which it has no meaning. NaN is null anyway."""
    before: str | None = None
    """An earlier predictor's field that it precedes. By default, fields come in the order of the predictors."""
    required: bool = False
    """It is never null."""


def activity_words(model: Model) -> Words:
    """`Output.words` for the number of an activity."""
    return (None, *(model.hmm.activities.symbols if model.hmm.activities else ()))


@dataclass(frozen=True)
class Timer:
    """Gives a silent case a `silence` record. If several fall due at once, only the first declared fires."""

    name: str
    after: str
    """The float64 `State` with its seconds of silence, counted from the last event: above 0, or infinite."""
    raises: Kind | None = None
    stalls: bool = False
    """Whether the case then counts as stalled."""
    growth: float = 1.0
    """If above 1, it fires again whenever the silence has grown by this factor."""
