"""What the sections of an evaluation share: lookup tables as baselines, and tables as text."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from monitord.events.cases import Cases
from monitord.parameters import Array
from monitord.predictors.base.snapshots import Snapshots

Scores = dict[str, Any]
"""Plain data, as `evaluate --json` prints it."""
_BANDS = 10
FITTED_HERE = "The baselines are fitted on the scored log itself, which flatters them."
FITTED_ON_OTHERS = "The lookup goes by last activity and wait, among the other cases of the scored log."


class Scored(NamedTuple):
    """A log, and what a model said of it."""

    cases: Cases
    """With those that the log cuts short marked."""
    estimates: pl.DataFrame
    """The frame of `with_truth`."""
    traced: Snapshots
    """[event]"""


def commonest(frame: pl.DataFrame, of: str, by: str) -> dict[str, str]:
    """The commonest value of column `of` for each value of `by`. Ties go to the first in the alphabet."""
    counts = frame.drop_nulls([of, by]).group_by(by, of).len().sort("len", of, descending=[True, False])
    return dict(counts.unique(by, keep="first", maintain_order=True).select(by, of).rows())


def looked_up(frame: pl.DataFrame, of: str, by: str) -> pl.Series:
    """What a table of the `commonest` values answers for each row."""
    return frame[by].replace_strict(commonest(frame, of, by), return_dtype=pl.String)


def calibration_error(chances: Array, came: Array) -> float:
    """The mean gap between the stated chance and the share that came true, in bands of chance."""
    band = (chances * _BANDS).astype(np.int64).clip(max=_BANDS - 1)
    return float(np.abs(np.bincount(band, chances - came)).sum() / len(came))


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """Indented lines, with the first column to the left and the others to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  " + "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows]
