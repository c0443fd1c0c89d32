"""What one call of an engine brought."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from monitord.engine.estimates import NO_ESTIMATES
from monitord.events.output.estimate_batch import EstimateBatch, joined
from monitord.model import Array


class Result(NamedTuple):
    batch: EstimateBatch = NO_ESTIMATES
    refused: Array = np.zeros(0, np.int64)
    """Rows of the batch that would have opened a case beyond `Rules.max_cases`."""
    duplicates: int = 0
    delays: Array = np.zeros(0)
    """The seconds by which each late event was late."""
    future: int = 0
    """Applied events that are dated after the wall clock."""
    queued: Array = np.zeros((0, 2), np.int64)
    """[event, 2] For each that a grace period took: its row of the batch, and the time at which it is due."""

    @property
    def estimates(self) -> pl.DataFrame:
        """As a frame, with the fields of docs/reference/estimates.md."""
        return self.batch.frame()

    @property
    def late(self) -> int:
        return len(self.delays)

    def at(self, rows: Array) -> "Result":
        """The same, for events that stood at `rows` of a larger batch."""
        if not (len(self.refused) or len(self.queued)):
            return self
        queued = np.column_stack([rows[self.queued[:, 0]], self.queued[:, 1]])
        return self._replace(refused=rows[self.refused], queued=queued)


def in_turn(results: Sequence[Result]) -> Result:
    """One after another. Their rows are those of one batch."""
    if len(results) == 1:
        return results[0]
    batches, refused, duplicates, delays, future, queued = zip(Result(), *results, strict=True)
    return Result(
        joined(batches),
        np.concatenate(refused),
        sum(duplicates),
        np.concatenate(delays),
        sum(future),
        np.concatenate(queued),
    )
