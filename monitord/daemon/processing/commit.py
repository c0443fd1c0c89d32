"""What passes between a partition's processor and its store: a checkpoint, then input and commits in turn."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from monitord.daemon.control.store import Entries
from monitord.daemon.messages.records import Origin, Records, posted
from monitord.engine.estimates import NO_ESTIMATES
from monitord.events.messages.decoder import MAX_MESSAGE_BYTES, Rejection
from monitord.events.output.estimate_batch import EstimateBatch
from monitord.model import Array
from monitord.predictors.base import Condition


@dataclass(frozen=True)
class Checkpoint:
    """The state after exactly the input before `offset`."""

    state: dict[str, bytes] = field(default_factory=dict)
    offset: int = 0
    input: str = "http"
    history: str = "http"
    """The name of its folder."""
    base: int = 0
    """The offsets of earlier inputs. The history counts on from them."""
    moved: bool = False
    """The store has just chosen this offset or this input, and it is not committed yet."""
    after_gap: bool = False
    """Some input before the offset will never be read."""
    live: bool = True
    """Whether it is known to be up to date with its input."""
    keeps_input: bool = True
    """Whether the store can read committed input again."""


@dataclass(frozen=True)
class InputBatch:
    records: Records
    """There are none if only time has passed."""
    start: int
    """The offset of the first record, or else `end`."""
    end: int
    """The offset to commit with their results."""
    origin: Origin = posted
    quiet: float | None = None
    """The seconds for which the input is known to have been silent, if it is."""
    lag: int = 0
    """Offsets that wait behind these."""
    live: bool = True
    after_gap: bool = False
    parked_bytes: int = MAX_MESSAGE_BYTES


@dataclass
class Commit:
    """A store makes all of it durable, or none."""

    offset: int = 0
    estimates: EstimateBatch = NO_ESTIMATES
    deviations: EstimateBatch = NO_ESTIMATES
    """The estimates that raise a deviation, once more."""
    parked: Records = field(default_factory=Records)
    state: Mapping[str, bytes | None] = field(default_factory=dict)
    control: Entries = field(default_factory=dict)
    readmitted: Records = field(default_factory=Records)
    """Events to append to the group's input."""
    erased: str | None = None
    """A case whose stored estimates go too, if the store can remove any."""
    waiting: Sequence[str] = ()
    """The cases of the events that the grace period took, and that have no estimate yet."""

    # The rest is for metrics and replies, to be published once the above is durable.
    rejections: Sequence[Rejection] = ()
    events: int = 0
    """Applied to their cases."""
    accepted: int = 0
    """Of this input. The same, except that a grace period applies them later."""
    duplicates: int = 0
    future: int = 0
    delays: Array = field(default_factory=lambda: np.empty(0))
    """The seconds by which each late event was late."""
    scores: Array = field(default_factory=lambda: np.empty(0))
    """[event] Its case's deviation score."""
    kinds: Counter[str] = field(default_factory=Counter)
    verdicts: Counter[Condition] = field(default_factory=Counter)
    """Deadlines met and missed, and rules broken."""
    lacking: Counter[tuple[str, str]] = field(default_factory=Counter)
    """Events by attribute, and by why the model did without its value."""
    open_cases: Mapping[str, int] | None = None
