"""Learning how long stays last, from the intentions that the model itself gives its training log."""

import numpy as np
import polars as pl

from monitord.events.cases import Cases
from monitord.parameters import Array
from monitord.predictors.base.kaplan_meier import redistributed
from monitord.predictors.stay.following import WIDTH, follow, with_ends
from monitord.predictors.stay.parameters import Mode, Residual, Stays

_FEWEST_STAYS = 3
_BRIEF_GAPS = 2.5
_POINTS = 32


def fit_stays(cases: Cases, intention: Array, intentions: int) -> Stays | None:
    """From the `intention` [event]. None if no mode is entered and left often enough."""
    # Activities come at their own times, and one alone is no flicker.
    brief = 0.0 if cases.columns.activity else _BRIEF_GAPS * float(np.median(cases.gaps[cases.gaps > 0]))
    previous, followed = np.arange(len(intention)) - 1, np.empty((len(intention), WIDTH))
    previous[cases.bounds[:-1]] = -1
    follow(intention, cases.seconds, previous, brief, followed)
    stays = with_ends(cases, followed).unique(["case", "mode", "since"], maintain_order=True)
    stays = stays.filter(~pl.col("found"), pl.col("length") > 0)
    modes = tuple(_mode(stays.filter(mode=each)) for each in range(intentions))
    return Stays(modes=modes, brief=brief) if any(modes) else None


def _mode(stays: pl.DataFrame) -> Mode | None:
    if stays["ended"].sum() < _FEWEST_STAYS:
        return None
    lengths = stays["length"].to_numpy()
    weights = redistributed(lengths, stays["ended"].to_numpy())
    # A stay is found under way with a chance in proportion to its length, and at any point of it alike.
    rests = np.outer(lengths, (np.arange(_POINTS) + 0.5) / _POINTS)
    return Mode(
        entered=_residual(lengths, weights),
        found=_residual(rests.ravel(), np.repeat(weights * lengths, _POINTS)),
    )


def _residual(lengths: Array, weights: Array) -> Residual:
    """By a distribution function that is linear between the `lengths`."""
    lengths, place = np.unique(lengths[weights > 0], return_inverse=True)
    mass = np.bincount(place, weights[weights > 0]) / weights.sum()
    below = mass.cumsum() - mass / 2
    # Evenly by share for the bulk, and evenly by time for the tail and for gaps between usual lengths.
    by_share = np.interp(np.linspace(0, 1, _POINTS), below, lengths)
    lasted = np.unique(np.append(by_share, np.linspace(0, lengths[-1], _POINTS)).round(3))
    median = np.interp((1 + np.interp(lasted, lengths, below, left=0)) / 2, below, lengths)
    return Residual(lasted=lasted, left=(median - lasted).clip(min=0).round(3))
