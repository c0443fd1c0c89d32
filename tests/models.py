"""Small models and logs for tests."""

import functools

import numpy as np
import polars as pl

import monitord
from monitord.events.batch import SECOND, TIME
from monitord.model import Categorical, Columns, Hmm, Model
from monitord.simulation.orders import orders

START = 1_700_000_000
COLUMNS = Columns(case="case", activity=("activity",), time="time")


def order_log(count=60, faulty=0.2, seed=1):
    """Columns `case`, `time`, `activity` and `intention`, in time order."""
    return orders(count, START, 2, faulty, seed)


@functools.cache
def order_model():
    return monitord.train(order_log(500, faulty=0, seed=0), name="orders")


def random_hmm(seed, states=4, symbols=3, ends=True):
    random = np.random.default_rng(seed)
    onward = random.dirichlet(np.ones(states + ends), states)
    emission = Categorical(
        symbols=tuple(f"a{k}" for k in range(symbols)),
        probabilities=random.dirichlet(np.ones(symbols), states),
    )
    return Hmm(
        paths=tuple((f"I{state // 2}", f"L{state}") for state in range(states)),
        start=random.dirichlet(np.ones(states)),
        transition=onward[:, :states],
        end=onward[:, states] if ends else np.zeros(states),
        emissions=(emission,),
    )


def model_of(hmm):
    return Model(name="test", columns=COLUMNS, hmm=hmm)


def batch(*events):
    """From (case, seconds after START, activity)."""
    frame = pl.DataFrame(
        events, schema={"case": pl.String, "time": pl.Float64, "activity": pl.String}, orient="row"
    )
    return frame.with_columns(((pl.col("time") + START) * SECOND).round().cast(pl.Int64).cast(TIME))
