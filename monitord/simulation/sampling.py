"""Cases drawn from a model."""

import numpy as np
import polars as pl

from monitord.events.batch import SECOND, TIME
from monitord.model import Array, Binary, Categorical, Emission, Hmm, Model
from monitord.model.hmm import PATH_SEPARATOR

EPOCH = 1_735_689_600
"""2025-01-01, when simulated logs begin."""


def sample_cases(model: Model, cases: int, seed: int, longest: int) -> pl.DataFrame:
    """A log in time order, with the true `intention` and `state`. A case is cut off at `longest` events."""
    random, hmm = np.random.default_rng(seed), model.hmm
    case, state = _walk(hmm, cases, longest, random)
    shown = {emission.sensor or "activity": _emit(emission, state, random) for emission in hmm.emissions}
    truth = {
        "intention": pl.Series([path[0] for path in hmm.paths]).gather(state),
        "state": pl.Series([PATH_SEPARATOR.join(path) for path in hmm.paths]).gather(state),
    }
    names = {"case": pl.Series(case + 1).cast(pl.String)}
    if not model.clocks:
        return pl.DataFrame(names | shown | truth)
    gap = model.clocks.gap
    level = random.random(len(state))
    gaps = np.empty(len(state))
    for each in range(hmm.size):
        gaps[state == each] = np.interp(level[state == each], gap.by_state[each], gap.grid)
    steps = pl.DataFrame({"case": case, "gap": gaps})
    age = steps.select(pl.col("gap").shift(1, fill_value=0).cum_sum().over("case")).to_series().to_numpy()
    # Cases arrive at random, about twenty in the time that one takes.
    arrivals = random.exponential(gaps.sum() / cases / 20, cases).cumsum()
    time = pl.Series(np.round((EPOCH + arrivals[case] + age) * SECOND).astype(np.int64)).cast(TIME)
    return pl.DataFrame(names | {"time": time} | shown | truth).sort("time", maintain_order=True)


def _walk(hmm: Hmm, cases: int, longest: int, random: np.random.Generator) -> tuple[Array, Array]:
    """Each event's case and state, grouped by case."""
    onward = np.column_stack([hmm.transition, hmm.end])
    alive, state = np.arange(cases), draw(hmm.start[None, :], np.zeros(cases, int), random)
    visits: list[Array] = []
    while len(alive) and len(visits) < longest:
        visits.append(np.stack([alive, state]))
        state = draw(onward, state, random)
        alive, state = alive[state < hmm.size], state[state < hmm.size]
    case, state = np.hstack(visits)
    grouped = np.argsort(case, kind="stable")
    return case[grouped], state[grouped]


def draw(distributions: Array, rows: Array, random: np.random.Generator) -> Array:
    """[row] An outcome from each of the `rows` of `distributions`."""
    # Shifting each distribution function up by its row number makes them one sorted array.
    cumulative = distributions.cumsum(axis=1)
    stacked = (cumulative / cumulative[:, -1:] + np.arange(len(distributions))[:, None]).ravel()
    width = distributions.shape[1]
    return np.asarray(np.searchsorted(stacked, rows + random.random(len(rows)), side="right") - rows * width)


def _emit(emission: Emission, state: Array, random: np.random.Generator) -> pl.Series:
    if isinstance(emission, Categorical):
        return pl.Series(emission.symbols).gather(draw(emission.probabilities, state, random))
    if isinstance(emission, Binary):
        return pl.Series((random.random(len(state)) < emission.on[state]).astype(np.int8))
    return pl.Series(random.normal(emission.mean[state], emission.spread[state]))
