from pathlib import Path

import numpy as np
import pytest
from scipy.linalg import expm

from monitord.model import Model
from monitord.model.description import describe
from monitord.simulation.ensemble import run_ensemble
from monitord.simulation.process import Process
from monitord.units import DAY, HOUR
from monitord_reference.chain import reference_hmm

EXAMPLES = Path(__file__).parents[2] / "examples"
SHOWN = [[0.1, 0.15, 0.65, 0.1], [0.05, 0.1, 0.5, 0.35], [0.15, 0.7, 0.05, 0.1]]
PARALLEL = [
    [0.793, 0.185, 0.020, 0.001, 0.001],
    [0.001, 0.803, 0.168, 0.011, 0.017],
    [0.021, 0.001, 0.724, 0.100, 0.154],
    [0.103, 0.011, 0.001, 0.885, 0.000],
    [0.161, 0.019, 0.001, 0.000, 0.819],
]


def described(name):
    process = Process.load(EXAMPLES / f"{name}.toml")
    hmm = reference_hmm(process, run_ensemble(process, 6000, 0), 24, 96)
    assert hmm.size == len(hmm.intentions), "exponential durations need no phases"
    return describe(Model(name=name, columns=process.columns, hmm=hmm), 20 * HOUR)


def parallel_step(to_third, to_fourth):
    rates = np.zeros((5, 5))
    rates[[0, 1, 2, 2, 3, 4], [1, 2, 3, 4, 0, 0]] = 1 / np.array([86, 91, to_third, to_fourth, 163, 100])
    return expm(20 * (rates - np.diag(rates.sum(axis=1))))


def moments(hmm):
    """The mean and standard deviation of a case's length, in days."""
    waits = np.linalg.inv(-hmm.generator * DAY)
    mean = (hmm.start @ waits).sum()
    return mean, np.sqrt(2 * (hmm.start @ waits @ waits).sum() - mean**2)


def test_the_sequential_example_gives_the_published_matrices():
    found = described("sequential")
    published = [[0.793, 0.185, 0.021], [0.011, 0.804, 0.185], [0.103, 0.012, 0.885]]
    assert np.allclose(found["transition"], published, atol=0.002, rtol=0)
    assert np.allclose(found["emission"], SHOWN)


def test_the_parallel_example_gives_the_published_matrices_but_for_two_swapped_rates():
    found = described("parallel")
    assert found["states"] == ["First", "Second", "Third + Fourth", "Third", "Fourth"]
    assert np.allclose(parallel_step(163, 100), PARALLEL, atol=0.002, rtol=0)
    # Third is left alone when Fourth ends, which takes 100 hours and not 163.
    assert np.allclose(found["transition"], parallel_step(100, 163), atol=0.005, rtol=0)
    assert np.allclose(found["emission"], [*SHOWN, SHOWN[2], [1, 0, 0, 0]])


@pytest.mark.parametrize(("phases", "max_states", "size"), [(1, 96, 4), (10, 96, 40), (24, 20, 20)])
def test_phases_keep_the_mean_and_narrow_the_spread_within_their_caps(phases, max_states, size):
    process = Process.load(EXAMPLES / "narrow.toml")
    hmm = reference_hmm(process, run_ensemble(process, 200, 0), phases, max_states)
    assert (hmm.size, len(hmm.leaves)) == (size, 4)
    assert moments(hmm) == pytest.approx((40, 40 / size**0.5), rel=1e-3)


def test_with_interruptions_and_contention_time_is_shared_as_in_the_ensemble():
    process = Process.load(EXAMPLES / "terminal.toml")
    ensemble = run_ensemble(process, 300, 0)
    hmm, stretches = reference_hmm(process, ensemble, 24, 96), ensemble.stretches
    seconds = np.bincount(stretches["super_activity"], stretches["end"] - stretches["start"])
    assert hmm.intentions == ensemble.names
    assert np.bincount(hmm.intention_of, hmm.occupancy) == pytest.approx(seconds / seconds.sum(), abs=1e-5)
    assert moments(hmm)[0] == pytest.approx(ensemble.lengths.mean() / DAY)


def test_too_many_combinations_lose_their_rarest():
    process = Process(activities={f"a{number}": {"mean": "1d"} for number in range(9)})
    hmm = reference_hmm(process, run_ensemble(process, 200, 0), 24, 30)
    assert hmm.size == 30
    assert ("a0",) in hmm.paths
