"""Choices, optional steps and loops, against chances worked out by hand."""

import hashlib
import random
from collections import Counter
from pathlib import Path

import pytest
from pydantic import ValidationError

import monitord
from monitord.simulation.ensemble import run_ensemble
from monitord.simulation.process import Process
from monitord.units import HOUR

EXAMPLES = Path(__file__).parents[2] / "examples"


def process_of(**activities):
    return Process(activities={name: {"min": "1h", "max": "1h"} | keys for name, keys in activities.items()})


def courses(process, runs=1500):
    """The share of each course of events, written with a word for each hour."""
    ensemble, hours = run_ensemble(process, runs, 0), [[] for _ in range(runs)]
    for run, start, end, kind in ensemble.stretches.rows():
        hours[run] += ["".join(ensemble.super_activities[kind].activities)] * round((end - start) / HOUR)
    return {course: count / runs for course, count in Counter(map(" ".join, hours)).items()}


@pytest.mark.parametrize(
    ("activities", "expected"),
    [
        pytest.param(
            {"a": {"next": {"b": 0.7, "c": 0.3}}, "b": {"next": "d"}, "c": {"next": "d"}, "d": {}},
            {"a b d": 0.7, "a c d": 0.3},
            id="a choice and its merge",
        ),
        pytest.param(
            {"a": {"next": {"b": 0.7, "end": 0.3}}, "b": {"after": "a"}, "c": {"after": "b"}},
            {"a b c": 0.7, "a": 0.3},
            id="what follows a branch goes with it",
        ),
        pytest.param(
            {"a": {}, "b": {"after": "a", "chance": 0.3}, "c": {"after": "b"}},
            {"a b c": 0.3, "a c": 0.7},
            id="an optional step",
        ),
        pytest.param({"a": {"chance": 0.1}}, {"a": 1}, id="no run is empty"),
        pytest.param(
            {
                "r": {"next": "a"},
                "a": {"after": "s"},
                "s": {},
                "t": {"after": "a", "next": {"r": 0.2, "end": 0.8}},
            },
            {"s a t": 0.8, "s a t r a t": 0.16, "s a t r a t r a t": 0.032},
            id="rework, in any order of the file",
        ),
        pytest.param(
            {"a": {}, "r": {"after": "a", "chance": 0.2, "next": "a"}, "z": {"after": "r"}},
            {"a z": 0.8, "a r a z": 0.16, "a r a r a z": 0.032},
            id="rework as an optional step",
        ),
        pytest.param(
            {"a": {"next": {"a": 0.2, "end": 0.8}}, "b": {}, "z": {"after": ["a", "b"]}},
            {"ab z": 0.8, "ab a z": 0.16, "ab a a z": 0.032},
            id="a join does not wait twice for what is outside the loop",
        ),
        pytest.param(
            {
                "a": {},
                "t": {"after": "a", "next": {"r": 0.2, "z": 0.8}},
                "r": {"next": "a"},
                "c": {"after": "a", "min": "3h", "max": "3h"},
                "z": {"after": "c"},
            },
            {"a tc c c z": 0.8, "a tc rc ac tc c c z": 0.16},
            id="what is under way ends and is done again",
        ),
        pytest.param(
            {
                "a": {"next": {"f": 0.5, "s": 0.5}},
                "f": {"next": "t"},
                "s": {"next": "t"},
                "t": {"next": {"s": 0.2, "end": 0.8}},
            },
            {"a f t": 0.4, "a s t": 0.4, "a f t s t": 0.08, "a s t s t": 0.08},
            id="back to a branch that was not taken",
        ),
    ],
)
def test_runs_take_each_course_as_often_as_its_chances_say(activities, expected):
    found = courses(process_of(**activities))
    assert {course: found.get(course, 0) for course in expected} == pytest.approx(expected, abs=0.035)


def test_each_round_draws_its_own_duration():
    process = Process(activities={"a": {"mean": "1h", "next": {"a": 0.5, "end": 0.5}}})
    hours = run_ensemble(process, 4000, 0).lengths / HOUR  # a geometric sum of exponentials is exponential
    assert (hours.mean(), hours.std()) == pytest.approx((2, 2), rel=0.07)


@pytest.mark.parametrize(
    ("activities", "expected"),
    [
        (
            {"a": {"next": {"b": 0.5, "c": 0.5}}, "b": {"next": "a"}, "c": {"next": "a"}},
            "the loop back to 'a' never ends",
        ),
        (
            {"a": {"next": {"b": 0.01, "end": 0.99}}, "b": {"next": {"b": 1, "end": 0}}},
            "the loop back to 'b' never ends",
        ),
        (
            {"a": {"next": {"b": 0.5, "c": 0.5}}, "b": {}, "c": {"after": "b"}},
            "never start when 'a' chooses it, because it also waits for 'b'",
        ),
        (
            {"a": {"next": {"r": 0.5, "end": 0.5}}, "r": {"next": "a"}, "z": {"after": "r"}},
            "never start, because 'r' always goes back",
        ),
        ({"a": {"chance": 0.5, "next": "a"}}, "the loop back to 'a' never ends"),
        ({"a": {"next": "c"}, "b": {"next": "c"}, "c": {}}, r'give it after = \["a", "b"\]'),
        (
            {"a": {}, "r": {"after": "a", "chance": 0.2, "next": "a"}, "z": {"after": "a"}},
            "nothing holds it back while 'r' may return to 'a'",
        ),
    ],
)
def test_an_order_that_cannot_be_meant_is_refused(activities, expected):
    with pytest.raises(ValidationError, match=expected):
        process_of(**activities)


def test_in_any_process_that_is_accepted_runs_end_and_every_activity_happens():
    chance, names, accepted = random.Random(0), list("abcde"), 0
    while accepted < 40:
        activities = {
            name: {
                "after": chance.sample(names[:place], min(place, chance.choice([0, 0, 1, 1, 2]))),
                "chance": chance.choice([1, 1, 1, 0.5]),
            }
            for place, name in enumerate(names)
        }
        for name in chance.sample(names, 3):
            targets = chance.sample([*names, "end"], chance.choice([1, 2]))
            activities[name]["next"] = dict.fromkeys(targets, 1 / len(targets))
        try:
            process = process_of(**activities)
        except ValidationError:
            continue
        accepted += 1
        assert set("".join(courses(process, 150))) - {" "} == set(names), activities


def test_a_process_without_choices_is_simulated_as_it_always_was():
    log = monitord.simulate(EXAMPLES / "terminal.toml", 20, seed=1)
    assert hashlib.sha256(log.write_csv(float_precision=3).encode()).hexdigest()[:12] == "89c8b48de875"
