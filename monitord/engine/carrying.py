"""Carrying cases over from one model to another, for those that cannot wait for their end."""

import numpy as np

from monitord.engine.cohort import Cohort
from monitord.engine.state.snapshots import CLOSED, OPEN, STALLED
from monitord.inference.memory import blank_memory
from monitord.model import Array, Binary, Categorical, Emission, Gaussian, Hmm


def carry_over(old: Cohort, new: Cohort) -> None:
    """Moves every case. Its index, times, score and timers stay; its belief goes to the states most like its own."""
    rows, before, after = old.table.having(OPEN, STALLED, CLOSED), old.model.hmm, new.model.hmm
    source, target = old.table.snapshots.take(rows), new.table.snapshots.blank(len(rows))
    target.records[:] = source.records
    target.beliefs[:] = np.einsum("rs,st->rt", source.beliefs, likeness(before, after).astype(np.float32))
    target.readings[:] = np.nan
    target.memory[:] = blank_memory(new.features.slots)
    for slot, feature in enumerate(new.features.kept):
        is_comparable = feature.source != "blend"  # each model has a blend of its own
        if feature in old.features.kept and is_comparable:
            target.memory[:, slot] = source.memory[:, old.features.kept.index(feature)]

    records = target.records
    state = target.beliefs.argmax(axis=1)
    records["intention"], records["leaf"] = after.intention_of[state], after.leaf_of[state]
    symbols = [each.activities.symbols if each.activities else () for each in (before, after)]
    renumbered = np.array(
        [symbols[1].index(each) if each in symbols[1] else -1 for each in symbols[0]] + [-1]
    )
    for field in ("symbol", "earlier", "next"):
        records[field] = renumbered[records[field].clip(min=-1)]
    # The new model's contexts know nothing of this past, and must not mistake it for one that they do.
    records["contexts"], records["tally"], records["seen"] = -1, 1, 0

    homes = new.table.admit(old.table.names.at(rows), len(rows))
    new.table.store(homes, target)
    if old.table.event_ids.shape[1]:
        new.table.keep_ids()
        new.table.event_ids[homes] = old.table.event_ids[rows]
    new.table.notes.update(
        (home, old.table.notes[row])
        for row, home in zip(rows.tolist(), homes.tolist(), strict=True)
        if row in old.table.notes
    )


def likeness(old: Hmm, new: Hmm) -> Array:
    """[old state, new state] Rows sum to 1. States are alike if they show alike, the more so under the same name."""
    weights = np.tile(new.occupancy + 1e-9, (old.size, 1))
    theirs = {emission.sensor: emission for emission in new.emissions}
    for emission in old.emissions:
        weights *= _overlap(emission, theirs.get(emission.sensor)) ** 2 + 1e-6
        weights /= weights.sum(axis=1, keepdims=True)
    if old.size == new.size and np.array_equal(old.transition, new.transition):
        return np.eye(old.size)  # renamed or recalibrated, but the same chain
    weights *= 1 + 9 * np.equal.outer([path[0] for path in old.paths], [path[0] for path in new.paths])
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def _overlap(old: Emission, new: Emission | None) -> Array:
    """[old state, new state] The Bhattacharyya coefficient, or 1 where the two cannot be compared."""
    match old, new:
        case Categorical(), Categorical():
            _, ours, theirs = np.intersect1d(old.symbols, new.symbols, return_indices=True)
            return np.asarray(np.sqrt(old.probabilities[:, ours]) @ np.sqrt(new.probabilities[:, theirs]).T)
        case Binary(), Binary():
            return np.asarray(np.sqrt(np.outer(old.on, new.on)) + np.sqrt(np.outer(1 - old.on, 1 - new.on)))
        case Gaussian(), Gaussian():
            variance = np.add.outer(old.spread**2, new.spread**2)
            distance = np.subtract.outer(old.mean, new.mean) ** 2 / (4 * variance)
            return np.asarray(np.sqrt(2 * np.outer(old.spread, new.spread) / variance) * np.exp(-distance))
    return np.ones((1, 1))
