"""A model as plain facts, over its leaves."""

from typing import Any

import numpy as np
import scipy

from monitord.errors import InputError
from monitord.hmm.chain import PATH_SEPARATOR, Hmm
from monitord.hmm.emissions import Binary, Categorical, Emission, Gaussian
from monitord.model.model import Model
from monitord.parameters import Array


def describe(model: Model, every: float | None = None) -> dict[str, Any]:
    """`transition` is for one step, or for `every` seconds where time moves the chain."""
    hmm = model.hmm
    members = np.eye(len(hmm.leaves))[hmm.leaf_of]  # [state, leaf]
    weights = members.T * (hmm.occupancy + 1e-12)
    weights /= weights.sum(axis=1, keepdims=True)  # [leaf, state]
    if hmm.clock == "time":
        every = every or usual_gap(model)
    elif every and every == model.training.get("every_seconds"):
        every = None  # a log without times, whose steps were said to be that long
    elif every:
        raise InputError(f"--every is for models that time moves; {model.id} takes a step at each event")
    moves = weights @ (scipy.linalg.expm(hmm.generator * every) if every else hmm.transition) @ members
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
    if not model.durations:
        return 1.0
    gap = model.durations.gap
    return float(gap.grid[np.searchsorted(model.hmm.occupancy @ gap.by_state, 0.5)]) or 1.0


def usual_time_left(model: Model) -> float | None:
    """The median seconds from an event to its case's end, or to the next event if no case has ended."""
    if not model.durations:
        return None
    left = model.durations.remaining or model.durations.gap
    return float(left.grid[np.searchsorted(model.hmm.occupancy @ left.by_state, 0.5)])


def traffic(hmm: Hmm) -> tuple[Array, Array, Array]:
    """By intention: the chance of beginning there, and how often cases move [from, to] another one, or end."""
    members = np.eye(len(hmm.intentions))[hmm.intention_of]  # [state, intention]
    flow = members.T @ (hmm.occupancy[:, None] * hmm.transition) @ members
    np.fill_diagonal(flow, 0)
    return hmm.start @ members, flow, (hmm.occupancy * hmm.end) @ members


def in_process_order(hmm: Hmm) -> list[str]:
    """The intentions as they are numbered for people."""
    begins, flow, ending = traffic(hmm)
    entering = begins * max(ending.sum(), 1e-6 * flow.sum(), 1e-300)
    return [hmm.intentions[each] for each in in_flow_order(entering, flow)]


def in_flow_order(entering: Array, flow: Array) -> list[int]:
    """Next comes the node that owes most of its visits to `entering` and to the `flow` from those already placed."""
    visits = entering + flow.sum(axis=0) + 1e-300
    order = [int(entering.argmax())]
    while len(order) < len(flow):
        explained = (entering + flow[order].sum(axis=0)) / visits
        explained[order] = -1
        order.append(int(explained.argmax()))
    return order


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


def typical_in_words(hmm: Hmm, states: Array, most: int = 4) -> list[str]:
    numeric = {emission.sensor for emission in hmm.emissions if isinstance(emission, Gaussian)}
    return [
        f"{name} {mean:.4g}" if name in numeric else f"{name} {mean:.0%}"
        for name, mean in typical(hmm, states, most)
    ]


def _shown(emission: Emission, qualified: bool) -> tuple[list[str], Array]:
    """Names and values [state, name]: probabilities, or the means of a numeric sensor."""
    if isinstance(emission, Categorical):
        prefix = f"{emission.sensor}=" if qualified else ""
        return [prefix + symbol for symbol in emission.symbols], emission.probabilities
    return [emission.sensor], (emission.on if isinstance(emission, Binary) else emission.mean)[:, None]
