"""Minimal HMMs: the paper's two synthetic examples, and the speed of choosing a size."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
from scipy.linalg import expm
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

import monitord
from benchmarks.data import print_table
from monitord.model.description import describe
from monitord_tensor.moments import Moments
from monitord_tensor.selection import candidate, choose, member, race, survey

HOUR, EVERY = 3600, 20
SHOWN = np.array(
    [
        [0.1, 0.15, 0.65, 0.1],
        [0.05, 0.1, 0.5, 0.35],
        [0.15, 0.7, 0.05, 0.1],
        [0.15, 0.7, 0.05, 0.1],
        [1, 0, 0, 0],
    ]
)
# Mean hours until each move.
SEQUENTIAL = {(0, 1): 86, (1, 2): 91, (2, 0): 163}
PARALLEL = {(0, 1): 86, (1, 2): 91, (2, 3): 163, (2, 4): 100, (3, 0): 163, (4, 0): 100}
SEEDS = range(5)
PEER_ENSEMBLE, PEER_ITERATIONS = 20, 20_000


def transition(hours, gap=EVERY):
    rates = np.zeros((max(map(max, hours)) + 1,) * 2)
    for move, mean in hours.items():
        rates[move] = 1 / mean
    return expm((rates - np.diag(rates.sum(axis=1))) * gap)


def stream(hours, samples, seed, shown=SHOWN, irregular=False):
    """One case with `time`, `activity` and `truth`, every 20 hours or as often at random."""
    rng, state, now, visits = np.random.default_rng(seed), 0, 0.0, []
    times = np.cumsum(rng.exponential(EVERY, samples) if irregular else np.full(samples, EVERY))
    while now <= times[-1]:
        wait, onward = min((rng.exponential(mean), to) for (at, to), mean in hours.items() if at == state)
        visits.append((now, state))
        now, state = now + wait, onward
    begins, states = map(np.array, zip(*visits, strict=True))
    truth = states[np.searchsorted(begins, times) - 1]
    symbols = (rng.random(samples)[:, None] > shown.cumsum(axis=1)[truth, :-1]).sum(axis=1)
    return pl.DataFrame({"case": "one", "time": np.round(times * HOUR), "activity": symbols, "truth": truth})


def errors(model, hours=SEQUENTIAL):
    """The largest in E and in T, once the states are matched."""
    facts = describe(model, EVERY * HOUR if model.hmm.clock == "time" else None)
    emission, truth = np.array(facts["emission"]), SHOWN[: model.hmm.size]
    order = linear_sum_assignment(cdist(truth, emission))[1]
    moves = np.array(facts["transition"])[np.ix_(order, order)]
    return np.abs(emission[order] - truth).max(), np.abs(moves - transition(hours)).max()


def dense(frequencies, symbols):
    array = np.zeros((symbols,) * frequencies.cells.shape[1])
    array[tuple(frequencies.cells.T)] = frequencies.shares
    return array


def objective(t, m, a, b, c, d):
    return (((t - np.einsum("in,jn,kn->ijk", a, b, c)) ** 2).sum() + ((m - b @ d @ b.T) ** 2).sum()) / 2


def multiplicative_updates(moments, start, wanted):
    """The paper's Algorithm 1, until its objective is `wanted`. Returns whether it got there."""
    k = moments.symbols
    t, m = dense(moments.triples, k), dense(moments.pairs, k)
    a, b, c, d = np.split(start.stacked.copy(), [k, 2 * k, 3 * k])
    unfolded = [np.moveaxis(t, place, 0).reshape(k, -1) for place in range(3)]

    def khatri_rao(left, right):
        return (left[:, None] * right).reshape(k * k, -1)

    for iteration in range(PEER_ITERATIONS):
        if iteration % 50 == 0 and objective(t, m, a, b, c, d) <= wanted:
            return True
        bb, cc = b.T @ b, c.T @ c
        a *= unfolded[0] @ khatri_rao(b, c) / (a @ (bb * cc))
        aa = a.T @ a
        b *= (unfolded[1] @ khatri_rao(a, c) + m @ b @ d.T + m.T @ b @ d) / (
            b @ (aa * cc + d.T @ bb @ d + d @ bb @ d.T)
        )
        bb = b.T @ b
        c *= unfolded[2] @ khatri_rao(a, b) / (c @ (aa * bb))
        d *= b.T @ m @ b / (bb @ d @ bb)
    return False


def accuracy():
    for name, hours, samples in (
        ("4.1", SEQUENTIAL, 10**6),
        ("4.1", SEQUENTIAL, 10**5),
        ("4.2", PARALLEL, 10**6),
    ):
        sizes, found, seconds = [], [], []
        for seed in SEEDS:
            log, began = stream(hours, samples, seed).drop("truth"), time.perf_counter()
            model = monitord.train(log, method="tensor", seed=seed)
            seconds.append(time.perf_counter() - began)
            sizes.append(str(model.hmm.size))
            if hours is SEQUENTIAL and model.hmm.size == 3:
                found.append(errors(model))
        worst = [f"{np.median(each):.4f}, {max(each):.4f}" for each in zip(*found, strict=True)] or ["", ""]
        yield [name, f"{samples:,}", " ".join(sizes), *worst, f"{np.median(seconds):.1f} s"]


def speed():
    symbols = stream(SEQUENTIAL, 10**6, 0)["activity"].to_numpy()
    moments, ours = Moments.of(symbols, np.array([0, len(symbols)])), []
    with ThreadPoolExecutor(1) as pool:
        for _ in range(5):
            began = time.process_time()
            sizes = list(survey(moments, 12, lambda size: candidate(moments, size, PEER_ENSEMBLE, 0, pool)))
            chosen = choose(moments, sizes).chosen.size
            ours.append(time.process_time() - began)
        goals = [
            (*member(moments, each.size, 0, at), run.objective + moments.noise / 100)
            for each in sizes
            for at, run in enumerate(race(moments, each.size, PEER_ENSEMBLE, 0, pool))
        ]
    began = time.process_time()
    reached = sum(multiplicative_updates(*goal) for goal in goals)
    peer, own = time.process_time() - began, np.median(ours)
    yield [
        f"1 to {len(sizes)}",
        str(chosen),
        f"{own:.3f} s",
        f"{peer:.1f} s",
        f"{reached} of {len(goals)}",
        f"{peer / own:.0f}x",
    ]


if __name__ == "__main__":
    errors_in = [f"Largest error in {matrix}: median, worst" for matrix in "ET"]
    print_table(["Example", "Samples", "States, by seed", *errors_in, "Training"], accuracy())
    print_table(["Sizes", "Chosen", "monitord", "numpy", "numpy runs that got there", "Ratio"], speed())
