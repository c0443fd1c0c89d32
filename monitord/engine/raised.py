"""Deviations of which one record can bring several, such as missed service levels and broken rules."""

from collections.abc import Collection, Iterable, Iterator, Mapping

import numpy as np

from monitord.engine.estimator import Estimator
from monitord.engine.state.layout import KINDS, as_rows
from monitord.model import Array
from monitord.predictors.base import Condition, Note, Snapshots


def described(
    estimator: Estimator,
    raised: Mapping[Condition, Array],
    cases: Snapshots,
    earlier: Snapshots,
    previous: Array | None = None,
) -> Iterator[tuple[int, Note]]:
    """With their rows of `cases`. Those follow the same rows of `earlier`, or else the `previous` [row], if any."""
    for condition, chosen in raised.items():
        if condition.kind in KINDS and len(rows := np.flatnonzero(chosen)):
            before = rows if previous is None else previous[rows]
            pairs = zip(as_rows(cases, rows), as_rows(earlier, before.clip(min=0)), strict=True)
            for at, follows, (row, last) in zip(rows.tolist(), before >= 0, pairs, strict=True):
                yield at, estimator.describe(condition, row, last if follows else None)


def place(
    said: Iterable[tuple[int, Note]], notes: dict[int, Note], accepted: Collection[str]
) -> tuple[dict[int, Note], list[tuple[int, Note]]]:
    """Adds each to `notes` if its record has no pattern yet. Returns those, and the ones that are left over."""
    further = []
    for row, note in said:
        if note.pattern in accepted:
            note = note._replace(deviation=None, reason=None, rule=None)
        if row in notes and notes[row].pattern:
            further.append((row, note))
        else:
            notes[row] = note
    return notes, further
