"""Plots of how each number of states fared, from a trainer's notes on its selection."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from monitord.model import Model

_LEFT, _RIGHT, _TOP, _BOTTOM = 70, 490, 12, 172


class Plot(NamedTuple):
    """In the coordinates of its drawing."""

    title: str
    note: str
    points: list[tuple[float, float, str]]
    """x, y and the value in words."""
    ticks: list[tuple[float, str]]
    rule: float | None
    """The height of a value to compare with."""


class Sizes(NamedTuple):
    selection: dict[str, Any]
    x: dict[int, float]
    """Of each size."""
    plots: list[Plot]


def sizes(model: Model) -> Sizes | None:
    selection = model.training.get("selection")
    if not selection or len(rows := selection["sizes"]) < 2:
        return None
    x = {row["states"]: _LEFT + (_RIGHT - _LEFT) * (at + 0.5) / len(rows) for at, row in enumerate(rows)}

    def plot(
        title: str,
        note: str,
        field: str,
        ticks: list[float],
        rule: float | None = None,
        scale: Callable[[Any], Any] = np.asarray,
    ) -> Plot:
        def y(value: float) -> float:
            ends = scale([ticks[0], ticks[-1]])
            return round(float(np.interp(scale(max(value, ticks[0])), ends, [_BOTTOM, _TOP])), 1)

        points = [
            (x[row["states"]], y(row[field]), f"{row[field]:.3g}") for row in rows if row[field] is not None
        ]
        marks = [(y(tick), f"{tick:.2g}") for tick in ticks]
        return Plot(title, note, points, marks, None if rule is None else y(rule))

    noise = selection["noise"]
    powers = np.log10(np.clip([noise, *(row["objective"] for row in rows)], max(noise / 1e3, 1e-15), None))
    low, high = int(np.floor(powers.min())), int(powers.max() // 1 + 1)
    stride = (high - low) // 5 + 1
    decades = [10.0**power for power in range(low, high + stride, stride)]
    distances = [0.0, 1e-3, *(row["distance"] for row in rows[1:])]
    return Sizes(
        selection,
        x,
        [
            plot(
                "Silhouette",
                "Near 1, perturbed counts give the same states.",
                "silhouette",
                [-1, -0.5, 0, 0.5, 1],
            ),
            plot(
                "Objective",
                "The misfit of the counts. Sampling noise is dashed.",
                "objective",
                decades,
                noise,
                np.log10,
            ),
            plot(
                "Normalised mutual information",
                f"How far the likeliest path agrees with {selection['reference']}.",
                "nmi",
                [0, 0.25, 0.5, 0.75, 1],
            ),
            plot(
                "Likelihood distance",
                "Nats gained for each observation, over one state fewer.",
                "distance",
                list(np.linspace(min(distances), max(distances), 4)),
                0.0,
            ),
        ],
    )
