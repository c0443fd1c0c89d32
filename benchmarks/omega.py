"""The paper's Figure 2: how the weight of the prior shapes the model. Steps and activities count from 1%."""

import numpy as np

import monitord
from benchmarks import data
from benchmarks.planted import SHAPES, plant, play


def row(name, log, omega1):
    hmm = monitord.train(log, settings={"omega1": omega1}).hmm
    steps, shown = (hmm.transition > 0.01).sum(), (hmm.activities.probabilities > 0.01).sum()
    return name, *map(str, (omega1, hmm.depth, hmm.size, steps)), f"{shown / hmm.size:.1f}"


if __name__ == "__main__":
    folder, rng = data.parser(__doc__).parse_args().data, np.random.default_rng(0)
    logs = {
        "Planted": play(plant(SHAPES["ordered"], rng), 123, rng).drop("truth"),
        "Sepsis": data.event_log(folder, "Sepsis")[0],
    }
    data.print_table(
        ["Log", "ω1", "Depth", "States", "Transitions", "Activities per leaf"],
        (row(name, log, omega1) for name, log in logs.items() for omega1 in (0.5, 1, 2, 4, 8, 16)),
    )
