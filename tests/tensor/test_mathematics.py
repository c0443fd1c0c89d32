from collections import Counter
from itertools import product

import numpy as np
import pytest
from scipy.linalg import expm

from benchmarks.minimal import SEQUENTIAL, SHOWN, dense, objective, transition
from monitord_tensor.evaluation import mutual_information
from monitord_tensor.factorization import Factors, factorize
from monitord_tensor.moments import Frequencies, Moments
from monitord_tensor.rates import fit_rates, generator, transitions, uneven_counts
from monitord_tensor.selection import centroids, silhouettes

RATES = np.array([[0, 0.3, 0.01], [0.02, 0, 0.5], [0.2, 0.1, 0]])


@pytest.mark.parametrize("lag", [1, 3])
def test_triples_are_counted_within_cases(lag):
    symbols, bounds = np.random.default_rng(0).integers(500, size=60), np.array([0, 2, 25, 60])
    cases = np.split(symbols, bounds[1:-1])
    wanted = Counter(each for case in cases for each in zip(case, case[lag:], case[2 * lag :], strict=False))
    cells, shares, windows = Moments.of(symbols, bounds, lag).triples
    assert dict(zip(map(tuple, cells), np.round(shares * windows), strict=True)) == wanted


def test_the_objective_is_that_of_the_dense_arrays():
    rng = np.random.default_rng(0)
    moments = Moments.of(rng.integers(5, size=200), np.array([0, 200]))
    found = factorize(moments, Factors.random(5, 3, rng), 30, 0.0)
    arrays = dense(moments.triples, 5), dense(moments.pairs, 5), *np.split(found.stacked, [5, 10, 15])
    assert found.objective == pytest.approx(objective(*arrays))


def test_exact_probabilities_give_back_their_model():
    moves, shown = transition(SEQUENTIAL), SHOWN[:3]
    joint = np.linalg.matrix_power(moves, 1000)[0][:, None] * moves
    triples = np.einsum("ab,bc,ai,bj,ck->ijk", joint, moves, shown, shown, shown)
    counted = (
        Frequencies(np.argwhere(each).astype(np.uint32), each.ravel(), 1)
        for each in (triples, shown.T @ joint @ shown)
    )
    moments, rng = Moments(*counted, 4), np.random.default_rng(0)
    runs = [factorize(moments, Factors.random(4, 3, rng), 20_000, 0.0) for _ in range(3)]
    best = min(runs, key=lambda run: run.objective)
    order = np.argsort(-best.emission[2])
    assert best.emission.T[order] == pytest.approx(shown, abs=1e-3)
    assert best.joint[np.ix_(order, order)] == pytest.approx(joint, abs=1e-3)


def test_clusters_undo_the_order_of_each_run():
    run = Factors.random(6, 3, np.random.default_rng(0))
    shuffled = Factors(run.stacked[:, [2, 0, 1]], 0.0)
    shuffled.joint[:] = shuffled.joint[[2, 0, 1]]
    emission, joint, scores = centroids([run, shuffled])
    assert (emission, joint, scores) == tuple(map(pytest.approx, (run.emission, run.joint, 1)))


def test_silhouettes_match_a_sum_by_hand():
    # The first cluster's points are 1 apart, and on average 0 or 1 from the second's.
    assert silhouettes(np.array([[[1, 0], [1, 0]], [[0, 1], [1, 0]]])) == pytest.approx([-0.5, 1])


def test_mutual_information_has_the_factor_two():
    halves, quarters = np.array([0, 0, 1, 1]), np.arange(4)
    assert mutual_information(halves, 1 - halves) == pytest.approx(1)
    assert mutual_information(halves, quarters % 2) == pytest.approx(0)
    assert mutual_information(halves, quarters) == pytest.approx(2 / 3)


def test_rates_are_recovered_from_their_own_transitions():
    lengths = np.array([0, 1e-3, 0.5, 2, 1e4])
    exact = expm(lengths[:, None, None] * generator(RATES))
    assert transitions(RATES, lengths) == pytest.approx(exact, abs=1e-9)
    assert fit_rates(1 - np.eye(3), exact[:4], lengths[:4], 500) == pytest.approx(RATES, abs=1e-3)


@pytest.mark.parametrize("ended", [False, True])
def test_uneven_counts_match_all_paths(ended):
    rng, rows, kind = np.random.default_rng(0), np.array([0, 1, 1, 0]), np.array([0, 1, 0, 1])
    start, moves, end, table = (rng.random(shape) for shape in (3, (2, 3, 3), 3, (2, 3)))
    total, wanted = 0.0, [np.zeros_like(each) for each in (start, moves, end, table)]
    for path in map(np.array, product(range(3), repeat=4)):
        steps = (kind[1:], path[:-1], path[1:])
        chance = start[path[0]] * moves[steps].prod() * table[rows, path].prod() * end[path[-1]] ** ended
        total += chance
        for counts, at in zip(wanted, (path[0], steps, path[-1:][:ended], (rows, path)), strict=True):
            np.add.at(counts, at, chance)
    fit, *found = uneven_counts(start, moves, end, table, rows, np.array([0, 4]), np.array([ended]), kind)
    assert fit == pytest.approx(np.log(total))
    assert found == [pytest.approx(each / total) for each in wanted]
