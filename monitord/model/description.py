"""A model as plain facts, over its leaves."""

from typing import Any

import numpy as np
from scipy.linalg import expm

from monitord.errors import InputError
from monitord.model.emissions import Binary, Categorical, Emission
from monitord.model.hmm import PATH_SEPARATOR, Hmm
from monitord.model.model import Model
from monitord.model.part import Array


def describe(model: Model, every: float | None = None) -> dict[str, Any]:
    """`transition` is for one step, or for `every` seconds where time moves the chain."""
    hmm = model.hmm
    members = np.eye(len(hmm.leaves))[hmm.leaf_of]  # [state, leaf]
    weights = members.T * (hmm.occupancy + 1e-12)
    weights /= weights.sum(axis=1, keepdims=True)  # [leaf, state]
    if hmm.clock == "time":
        every = every or usual_gap(model)
    elif every:
        raise InputError(f"--every is for models that time moves; {model.id} takes a step at each event")
    moves = weights @ (expm(hmm.generator * every) if every else hmm.transition) @ members
    moves = moves.clip(min=0) + np.diag(moves.sum(axis=1) <= 0)  # a leaf that always ends is shown as staying
    shown = [_shown(emission, len(hmm.emissions) > 1) for emission in hmm.emissions]
    return {
        "model": model.id,
        "clock": hmm.clock,
        "depth": hmm.depth,
        "intentions": list(hmm.intentions),
        "states": [PATH_SEPARATOR.join(leaf) for leaf in hmm.leaves],
        "paths": [list(leaf) for leaf in hmm.leaves],
        "symbols": [name for names, _ in shown for name in names],
        "start": (hmm.start @ members).tolist(),
        "share": (hmm.occupancy @ members).tolist(),
        "every_seconds": every,
        "transition": (moves / moves.sum(axis=1, keepdims=True)).tolist(),
        "end": (weights @ hmm.end).tolist(),
        "emission": (weights @ np.hstack([values for _, values in shown])).tolist(),
        "columns": model.columns.model_dump(),
        "limits": model.limits.model_dump(),
        "training": model.training,
    }


def usual_gap(model: Model) -> float:
    """The median seconds between two events of a case."""
    if not model.clocks:
        return 1.0
    gap = model.clocks.gap
    return float(gap.grid[np.searchsorted(model.hmm.occupancy @ gap.by_state, 0.5)]) or 1.0


def typical(hmm: Hmm, states: Array, most: int = 4) -> list[tuple[str, float]]:
    """What the `states` [state] mask shows most, each with its probability, or a numeric sensor with its mean."""
    weights = np.where(states, hmm.occupancy + 1e-12, 0)
    weights /= weights.sum()
    found = []
    for emission in hmm.emissions:
        names, values = _shown(emission, len(hmm.emissions) > 1)
        mean = weights @ values
        if isinstance(emission, Categorical | Binary):
            prominence = mean
        else:
            prominence = np.abs(mean - hmm.occupancy @ values) / (weights @ emission.spread) / 4
        found += [(float(p), name, float(m)) for p, name, m in zip(prominence, names, mean, strict=True)]
    ranked = sorted(found, key=lambda each: -each[0])[:most]
    return [
        (name, mean) for rank, (prominence, name, mean) in enumerate(ranked) if prominence >= 0.05 or not rank
    ]


def _shown(emission: Emission, qualified: bool) -> tuple[list[str], Array]:
    """Names and values [state, name]: probabilities, or the means of a numeric sensor."""
    if isinstance(emission, Categorical):
        prefix = f"{emission.sensor}=" if qualified else ""
        return [prefix + symbol for symbol in emission.symbols], emission.probabilities
    return [emission.sensor], (emission.on if isinstance(emission, Binary) else emission.mean)[:, None]
