"""Raw records in, and out comes everything that must be committed together. Both stores use this."""

import base64
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec
import polars as pl

from monitord.engine import Engine, Rules
from monitord.events.batch import SECOND
from monitord.events.messages import Decoder, Rejection
from monitord.events.writers import json_lines
from monitord.model.model import Model

TICK_SECONDS = 1.0
"""How often an idle partition's clock is moved on."""
PARKED_BYTES = 65_536
"""A parked record keeps this much of the original, so that parking it cannot fail in turn."""
TOO_MANY_CASES = "too_many_cases"

Raw = Sequence[bytes | None]
Origin = Callable[[int], dict[str, Any]]
"""Says where the record at a position came from."""


class Records(NamedTuple):
    keys: Raw = ()
    values: Raw = ()


@dataclass
class Commit:
    estimates: Records = field(default_factory=Records)
    deviations: Records = field(default_factory=Records)
    """The estimates that raise a deviation, once more."""
    parked: Records = field(default_factory=Records)
    state: Mapping[str, bytes | None] = field(default_factory=dict)

    # The rest is for metrics and replies, to be published once the above is durable.
    rejections: Sequence[Rejection] = ()
    events: int = 0
    duplicates: int = 0
    late: int = 0
    kinds: Counter[str] = field(default_factory=Counter)
    open_cases: Mapping[str, int] | None = None


class Processor:
    """One partition's engine. After each call it is ahead of the store, until the result is committed."""

    def __init__(self, state: Mapping[str, bytes], model: Model, rules: Rules) -> None:
        self.engine = Engine.restore(state, model, rules)
        self._decoder = Decoder(model.columns)

    def process(self, values: Raw, keys: Raw | None, origin: Origin) -> Commit:
        decoded = self._decoder.decode(values, keys)
        outcome = self.engine.process(decoded.batch)
        refused = [
            Rejection(int(decoded.accepted[row]), TOO_MANY_CASES, "cases.max_cases cases are open already")
            for row in outcome.refused
        ]
        commit = self._commit(outcome.estimates)
        commit.rejections = sorted([*decoded.rejected, *refused], key=lambda each: each.position)
        commit.parked = park(commit.rejections, values, keys, origin)
        commit.events = decoded.batch.height - len(refused) - outcome.duplicates
        commit.duplicates, commit.late = outcome.duplicates, outcome.late
        return commit

    def idle(self, seconds: float) -> Commit | None:
        """Lets time pass. None if nothing fell due: the clock alone is not worth a commit."""
        estimates = self.engine.advance(round(seconds * SECOND))
        return self._commit(estimates) if estimates.height else None

    def _commit(self, estimates: pl.DataFrame) -> Commit:
        deviations = estimates.filter(estimates["deviation"].is_not_null())
        return Commit(
            estimates=_encode(estimates),
            deviations=_encode(deviations),
            state=self.engine.changes(),
            kinds=Counter(deviations["deviation"].to_list()),
            open_cases=self.engine.open_cases(),
        )


def park(rejections: Sequence[Rejection], values: Raw, keys: Raw | None, origin: Origin) -> Records:
    parked = [
        msgspec.json.encode(
            {
                "reason": each.reason,
                "detail": each.detail[:1000],
                "origin": origin(each.position),
                **_quote("key", keys[each.position] if keys else None),
                **_quote("value", values[each.position]),
            }
        )
        for each in rejections
    ]
    return Records([None] * len(parked), parked)


def _quote(name: str, raw: bytes | None) -> dict[str, Any]:
    if raw is None:
        return {name: None}
    kept = raw[:PARKED_BYTES]
    cut = {f"{name}_cut_from": len(raw)} if len(kept) < len(raw) else {}
    try:
        return {name: kept.decode()} | cut
    except UnicodeDecodeError:
        return {f"{name}_base64": base64.b64encode(kept).decode()} | cut


def _encode(estimates: pl.DataFrame) -> Records:
    if estimates.is_empty():
        return Records()
    keys = estimates["case"].cast(pl.String).cast(pl.Binary).to_list()
    return Records(keys, json_lines(estimates).split(b"\n")[:-1])
