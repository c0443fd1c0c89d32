"""The demo of a plant's pumps."""

import itertools
from collections.abc import Iterator

import polars as pl

from monitord import api
from monitord.engine import Rules
from monitord.model import Model
from monitord.simulation.plant import FAULTS, SENSORS, plant
from monitord.training.trainer import Progress
from monitord.web.demo.running import Demo, Stretch

_TRAINING_MINUTES = 10
_HEAD_START = 300
"""Seconds of readings that are already there when the page opens."""


def _learn(progress: Progress) -> Model:
    log = pl.concat(itertools.islice(plant(1.7e9, 0, (), seed=0), _TRAINING_MINUTES))
    settings = {"max_leaves": 8}  # More only take longer to learn.
    return api.train(
        log,
        name="plant",
        sensors=list(SENSORS),
        label="mode",
        endless=True,
        settings=settings,
        progress=progress,
    )


def _events(now: float) -> Iterator[Stretch]:
    for minute, readings in enumerate(plant(now, -_HEAD_START, FAULTS, seed=1), 1):
        yield Stretch(readings.drop("mode"), now - _HEAD_START + 60 * minute)


PLANT = Demo(_learn, Rules(), _events)
