"""The demo of a web shop's orders."""

import itertools
from collections.abc import Iterator

from monitord import api
from monitord.engine import Rules
from monitord.model import Model
from monitord.simulation.orders import orders
from monitord.training.trainer import Progress
from monitord.web.demo.running import Demo, Stretch

_PER_SECOND = 3
_FAULTY = 0.12
_RULES = Rules.model_validate(
    {
        "deadline_seconds": 36,
        "idle_seconds": 90,  # a stalled order stays open for long enough to be looked at
        "end_activities": ["Close order", "Cancel order"],
        "service_levels": [{"name": "Shipped in 18 s", "to": "Hand to carrier", "within": "18s"}],
        "rules": [{"name": "Paid before shipping", "never": "Hand to carrier", "without": "Receive payment"}],
    }
)
_HEAD_START = 120
"""Seconds of orders that are already there when the page opens."""


def _learn(progress: Progress) -> Model:
    log = orders(800, 1.7e9, _PER_SECOND, faulty=0, seed=0)
    return api.train(
        log, name="orders", label="intention", outcomes=["Deliver", "Cancel order"], progress=progress
    )


def _events(now: float) -> Iterator[Stretch]:
    for minute in itertools.count():
        start = now - _HEAD_START + 60 * minute
        yield Stretch(orders(60 * _PER_SECOND, start, _PER_SECOND, _FAULTY, seed=minute + 1), start + 60)


ORDERS = Demo(_learn, _RULES, _events)
