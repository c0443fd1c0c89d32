"""What retraining keeps on the control store, so that every worker can show it and a new leader can go on with it."""

from datetime import datetime
from typing import Literal

import msgspec

from monitord.daemon.control import models
from monitord.daemon.control.store import ControlStore, Entries
from monitord.training.challenge import Comparison

_DRIFTS, _STATUS, _REQUEST = "drift/", "retraining", "retraining-request"
NO_REQUEST: Entries = {_REQUEST: None}
NO_STATUS: Entries = {_STATUS: None}
Cause = Literal["drift", "schedule", "request"]


class Notice(msgspec.Struct):
    """A partition's latest drift."""

    at: datetime
    model: str
    partition: int
    signal: str
    since: datetime | None
    changes: list[str]
    normal: dict[str, tuple[float, float]] | None = None
    """The signals' levels since then, once they are known. A later watch does not report these again."""

    def entry(self) -> Entries:
        return {f"{_DRIFTS}{self.partition}": msgspec.json.encode(self)}


class Request(msgspec.Struct):
    compare: str | None = None
    """The hash of a stored model to score. None asks for a new one."""

    def entry(self) -> Entries:
        return {_REQUEST: msgspec.json.encode(self)}


class RetrainingState(msgspec.Struct):
    champion: str
    """The hash of the model that all this is about."""
    at: datetime | None = None
    """When the last attempt ended."""
    trained_at: datetime | None = None
    working: bool = False
    words: str = "No retraining is under way."
    cause: Cause | None = None
    """Why a challenger is wanted. None once the verdict is settled."""
    tries: int = 0
    since: datetime | None = None
    """The event time from which cases count."""
    until: datetime | None = None
    """The event time of the newest event that a training has seen."""
    challenger: str | None = None
    comparison: Comparison | None = None
    """The latest verdict on a challenger."""
    aside: Comparison | None = None
    """The verdict on another stored model, if the last attempt was to score one."""
    judged: bool = False
    """Whether the last attempt came to a verdict."""

    def entry(self) -> Entries:
        return {_STATUS: msgspec.json.encode(self)}


def status(control: ControlStore) -> RetrainingState:
    """A change of champion by hand calls off whatever was under way."""
    champion, stored = models.champion(control) or "", control.get(_STATUS)
    found = msgspec.json.decode(stored, type=RetrainingState) if stored else None
    return found if found and found.champion == champion else RetrainingState(champion)


def request(control: ControlStore) -> Request | None:
    stored = control.get(_REQUEST)
    return msgspec.json.decode(stored, type=Request) if stored else None


def notices(control: ControlStore) -> list[Notice]:
    """Those of the champion's present reign, oldest first."""
    found = [msgspec.json.decode(each, type=Notice) for each in control.under(_DRIFTS).values()]
    for change in models.changes(control)[-1:]:
        found = [each for each in found if each.model == change.new and each.at > change.at]
    return sorted(found, key=lambda each: each.at)
