"""What the sensors read during each super-activity."""

from collections.abc import Sequence

import numpy as np

from monitord.model import Binary, Categorical, Emission, Gaussian
from monitord.simulation.parts import Sensor, Visible
from monitord.simulation.process import OBSERVATION, Process
from monitord.simulation.run import SuperActivity

NOTHING = "nothing"
"""The observation while no resource is in use."""


def emissions(process: Process, states: Sequence[SuperActivity]) -> tuple[Emission, ...]:
    """One for each of `process.observed`, with a row for each of `states`."""
    return tuple(
        _observation(process, states) if name == OBSERVATION else _sensor(process, name, states)
        for name in process.observed
    )


def _witnesses(process: Process, state: SuperActivity) -> tuple[list[Visible], list[Visible]]:
    """The tables that may say what is seen. The first list overrules the second."""
    causes = dict.fromkeys(filter(None, state.stopped_by))
    return [each for each in process.together if set(each.activities) == set(state.running)], [
        *(process.activities[name] for name in state.running),
        *(process.interruptions[name] for name in causes),
    ]


def _observation(process: Process, states: Sequence[SuperActivity]) -> Categorical:
    rows = []
    for state in states:
        joint, single = ([each.shows for each in parts if each.shows] for parts in _witnesses(process, state))
        used = {resource for name in state.running for resource in process.activities[name].needs}
        rows.append(joint or single or [{"+".join(sorted(used)) or NOTHING: 1.0}])
    return _mixed(OBSERVATION, rows)


def _sensor(process: Process, name: str, states: Sequence[SuperActivity]) -> Emission:
    sensor = process.sensors[name]
    rows: list[list[Sensor]] = []
    for state in states:
        joint, single = (
            [sensor.reading(each.readings[name]) for each in parts if name in each.readings]
            for parts in _witnesses(process, state)
        )
        rows.append(joint or single or [sensor])
    if sensor.shows:
        return _mixed(name, [[each.shows or {} for each in row] for row in rows])
    if sensor.on is not None:
        return Binary(sensor=name, on=np.array([max(each.on or 0 for each in row) for row in rows]))
    mean, spread = np.array([max((each.mean, each.spread) for each in row) for row in rows]).T
    return Gaussian(sensor=name, mean=mean, spread=spread)


def _mixed(sensor: str, rows: list[list[dict[str, float]]]) -> Categorical:
    """Each state shows one of its tables of chances, picked at random."""
    symbols = tuple(sorted({symbol for row in rows for chances in row for symbol in chances}))
    table = [[np.mean([chances.get(symbol, 0) for chances in row]) for symbol in symbols] for row in rows]
    return Categorical(sensor=sensor, symbols=symbols, probabilities=np.array(table))
