"""π, Q and E from an ensemble: each rate is a count of moves over the time spent waiting for them."""

import numpy as np
import polars as pl

from monitord.model import Array, Hmm
from monitord.simulation.appearance import emissions
from monitord.simulation.ensemble import Ensemble
from monitord.simulation.process import Process
from monitord_reference.phases import in_phases


def reference_hmm(process: Process, ensemble: Ensemble, phases: int, max_states: int) -> Hmm:
    stays = in_phases(_commonest(ensemble, max_states), phases, max_states)
    kinds, state = np.unique(stays.select("super_activity", "phase").to_numpy(), axis=0, return_inverse=True)
    size, run = len(kinds), stays["run"].to_numpy()
    start = np.bincount(state[np.diff(run, prepend=-1) != 0], minlength=size) / len(np.unique(run))
    following = np.where(np.diff(run, append=-1) == 0, np.roll(state, -1), size)
    moves = np.bincount(state * (size + 1) + following, minlength=size * (size + 1)).reshape(size, -1)
    rates = moves / np.bincount(state, stays["seconds"].to_numpy())[:, None]
    transition: Array = rates[:, :size] + process.repeat * np.outer(rates[:, size], start)
    np.fill_diagonal(transition, 0)
    states = [ensemble.super_activities[each] for each in kinds[:, 0]]
    return Hmm(
        paths=tuple((each.name,) for each in states),
        clock="time",
        start=start,
        transition=transition,
        end=rates[:, size] * (not process.repeat),
        emissions=emissions(process, states),
        midway=process.midway,
    )


def _commonest(ensemble: Ensemble, most: int) -> Ensemble:
    """Many parallel activities combine in more ways than there may be states. The rarest are cut out."""
    stretches = ensemble.stretches
    seconds = np.bincount(stretches["super_activity"], stretches["end"] - stretches["start"])
    kept = np.argsort(-seconds, kind="stable")[:most].tolist()
    return Ensemble(stretches.filter(pl.col("super_activity").is_in(kept)), ensemble.super_activities)
