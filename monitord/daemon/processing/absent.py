"""Noticing that no message has an attribute which the settings name, so that a service level or rule never applies."""

from collections.abc import Iterable

from monitord.daemon.logs import log
from monitord.events.batch import Batch, measured

_PATIENCE = 200
"""Events."""


class AbsentAttributes:
    def __init__(self, names: Iterable[str]) -> None:
        self._unseen, self._events = list(names), 0

    def watch(self, events: Batch) -> None:
        self._unseen = [name for name in self._unseen if events[measured(name)].null_count() == events.height]
        self._events += events.height
        if self._unseen and self._events >= _PATIENCE:
            log.warning(
                "no event has these attributes of [cases]; check their names", attributes=self._unseen
            )
            self._unseen = []
