"""A partition's alerts as they are stored. Times are the wall clock's, in seconds."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from hashlib import blake2b
from typing import Any, NamedTuple, Self

import msgspec

Key = tuple[str, str, str | None]
"""A case, a kind and a rule."""
Group = tuple[str | None, str | None, tuple[tuple[str, str], ...]]
"""A kind, a rule and labels."""
LONGEST_REASON, _LONGEST_LABEL = 1000, 200
_KEYS = ("alerts", "alerts-summaries", "alerts-tide")


class CaseAlert(msgspec.Struct, frozen=True, omit_defaults=True):
    case: str
    kind: str
    intention: str | None
    reason: str
    began: float
    until: float | None
    """None for a condition, which lasts for as long as it holds. A critical alert outlasts this."""
    rule: str | None = None
    labels: dict[str, str] = {}
    pattern: str | None = None
    renewed: float = 0.0
    """When the same thing last happened again."""
    dated: datetime | None = None
    """The event time of its record."""
    despite: tuple[str, ...] = ()
    """The activities that were known to be late as it was raised. Their absence does not explain it."""
    closed: bool = False
    """Later records under this id may be another case's."""
    acknowledged: bool = False

    @property
    def key(self) -> Key:
        return self.case, self.kind, self.rule

    @property
    def group(self) -> Group:
        return self.kind, self.rule, tuple(sorted(self.labels.items()))

    @property
    def is_condition(self) -> bool:
        return self.until is None

    @property
    def id(self) -> str:
        return digest(self.key, self.began, self.renewed)


class Summary(msgspec.Struct, frozen=True, omit_defaults=True):
    """Stands for the alerts of one group that were too many to name."""

    kind: str | None
    rule: str | None
    labels: dict[str, str]
    began: float
    renewed: float = 0.0
    """When it last took in another."""
    conditions: int = 0
    """That still hold."""
    one_offs: int = 0
    until: float = 0.0
    """When the one-offs expire, unless they are critical."""
    examples: tuple[str, ...] = ()
    salt: str = ""
    """A digest of one of its cases, so that no other partition's summary has its id."""
    acknowledged: bool = False

    @property
    def group(self) -> Group:
        return self.kind, self.rule, tuple(sorted(self.labels.items()))

    @property
    def id(self) -> str:
        return digest(self.group, self.began, self.renewed, self.salt)


class Phase(msgspec.Struct, frozen=True):
    """Where the partition stands between a backfill and the present."""

    backfill: bool = True
    """Whether its latest events were old when they came."""
    live_since: float | None = None
    """When its input was first seen to reach the present."""


class _Storm(msgspec.Struct):
    """The one summary of version 0.1.0, which kept it beside the phase."""

    storm_until: float = 0
    suppressed: int = 0


class Stored(NamedTuple):
    """Each field is one record."""

    alerts: tuple[CaseAlert, ...]
    summaries: tuple[Summary, ...]
    phase: Phase

    @classmethod
    def read(cls, state: Mapping[str, bytes], hold_seconds: float) -> Self:
        alerts, summaries, phase = map(state.get, _KEYS)
        storm = msgspec.json.decode(phase or b"{}", type=_Storm)
        found = msgspec.json.decode(summaries or b"[]", type=tuple[Summary, ...])
        if summaries is None and storm.suppressed:
            began = storm.storm_until - hold_seconds
            found = (Summary(None, None, {}, began, one_offs=storm.suppressed, until=storm.storm_until),)
        return cls(
            msgspec.json.decode(alerts or b"[]", type=tuple[CaseAlert, ...]),
            found,
            msgspec.json.decode(phase or b"{}", type=Phase),
        )

    def changes_since(self, old: "Stored") -> dict[str, bytes]:
        changed = {key for key, new, was in zip(_KEYS, self, old, strict=True) if new != was}
        if self.phase != old.phase:  # Writing it drops a `_Storm`, which must then be among the summaries.
            changed.add("alerts-summaries")
        return {key: msgspec.json.encode(new) for key, new in zip(_KEYS, self, strict=True) if key in changed}


def labels_among(values: Mapping[str, Any], names: Iterable[str]) -> dict[str, str]:
    return {name: values[name][:_LONGEST_LABEL] for name in names if values.get(name)}


def digest(*identity: object) -> str:
    return blake2b(msgspec.json.encode(identity), digest_size=6).hexdigest()
