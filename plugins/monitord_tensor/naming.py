"""Ordering the states as a case meets them, and naming them."""

import numpy as np
import polars as pl

from monitord.hmm.chain import Path
from monitord.model import Array, Hmm
from monitord.model.description import in_process_order
from monitord.training.state_names import named
from monitord_tensor.polishing import Guess, Likelihood


def numbered(labels: pl.Series) -> tuple[tuple[str, ...], Array]:
    """The distinct labels, and [event] the index of each, or -1."""
    names = tuple(labels.drop_nulls().unique().sort())
    return names, labels.cast(pl.Enum(names)).to_physical().cast(pl.Int64).fill_null(-1).to_numpy()


def names(hmm: Hmm, likelihood: Likelihood, guess: Guess, labels: pl.Series | None) -> dict[int, Path]:
    """The path of each state, in their new order: its commonest label, or else what it shows.

    States that share a label become its leaves.
    """
    position = np.argsort([hmm.intentions.index(name) for name in in_process_order(hmm)])
    if labels is None:
        return named(hmm.paths, guess.mass, position, likelihood.emitter, ())
    words, label = numbered(labels)
    commonest = [np.bincount(label + 1, each)[1:].argmax() for each in likelihood.beliefs(guess).T]
    paths = tuple((str(label), str(state)) for state, label in enumerate(commonest))
    return named(paths, guess.mass, position, likelihood.emitter, words)
