"""A planted hierarchy of intentions, and how well the splitting trainer finds it again.

python -m benchmarks.planted [FIRST_SEED LAST_SEED]
"""

import sys
from typing import NamedTuple

import numpy as np
import polars as pl

from monitord.model import Array, Categorical, Columns, Hmm
from monitord.model.hierarchy import Level, flatten
from monitord.training.cases import Cases
from monitord.training.trainer import Task
from monitord_splitting import Settings, Splitting

ACTIVITIES = tuple(f"a{number:02}" for number in range(17))
LEAVES = (3, 2, 3, 2, 3)
"""For each intention."""
VISIT = 5.0
"""Events in an average visit to an intention."""


class Shape(NamedTuple):
    alternating: bool = False
    """Leaves take turns in any order. Otherwise they follow one another, with skips."""
    returns: float = 0.0
    """The chance of going back to an earlier intention."""
    shared: float = 0.1
    """The share of a leaf's events that show an activity of another intention."""
    uneven: float = 0.25
    """How far an intention's average visit may be from `VISIT`, as a share of it."""
    focus: float = 0.8
    """How much a leaf keeps to activities that its siblings do not favour."""


SHAPES = {
    "ordered": Shape(),
    "returns": Shape(returns=0.15),
    "alternating": Shape(alternating=True),
    "both": Shape(alternating=True, returns=0.15),
    "overlapping": Shape(alternating=True, returns=0.05, shared=0.25),
    "uneven": Shape(returns=0.05, uneven=0.45),
    "blurred": Shape(returns=0.05, shared=0.2, focus=0.6),
}


class Outcome(NamedTuple):
    model: Hmm
    accuracy: float
    true_accuracy: float


def plant(shape: Shape, rng: np.random.Generator) -> Hmm:
    leaves = rng.permutation(LEAVES)
    size = len(leaves)
    onward = 0.9 * np.eye(size, size + 1, 1) + 0.1 * np.eye(
        size, size + 1, 2
    )  # the last column ends the case
    for intention in range(1, size):
        onward[intention, :intention] = shape.returns * rng.dirichlet(np.ones(intention))
    onward /= onward.sum(axis=1, keepdims=True)
    children = tuple(_intention(count, shape, rng) for count in leaves)
    start = 0.9 * np.eye(size)[0] + 0.1 * np.eye(size)[1]
    flat = flatten(Level(tuple("ABCDE"), start, onward[:, :-1], onward[:, -1], children))

    emissions = []
    owned = np.array_split(rng.permutation(len(ACTIVITIES)), size)
    for count, own in zip(leaves, (owned[rank] for rank in np.argsort(np.argsort(-leaves))), strict=True):
        for favourites in np.array_split(own, count):
            row = np.zeros(len(ACTIVITIES))
            row[favourites] = shape.focus * rng.dirichlet(np.full(len(favourites), 5.0))
            row[rng.choice(own)] += 1 - shape.focus
            row *= 1 - shape.shared
            row[rng.choice(np.setdiff1d(np.arange(len(ACTIVITIES)), own))] = shape.shared
            emissions.append(row)
    return Hmm(**flat._asdict(), emissions=(Categorical(symbols=ACTIVITIES, probabilities=emissions),))


def _intention(leaves: int, shape: Shape, rng: np.random.Generator) -> Level:
    visit = VISIT * rng.uniform(1 - shape.uneven, 1 + shape.uneven)
    if shape.alternating:
        start, end = rng.dirichlet(np.full(leaves, 2.0)), np.full(leaves, 1 / visit)
        others = rng.uniform(0.2, 1, (leaves, leaves)) * (1 - np.eye(leaves))
        transition = (0.15 * np.eye(leaves) + 0.85 * others / others.sum(axis=1, keepdims=True)) * (
            1 - 1 / visit
        )
    else:
        start = 0.85 * np.eye(leaves)[0] + 0.15 * np.eye(leaves)[1]
        move = 0.9 * leaves / visit
        onward = 0.85 * np.eye(leaves, leaves + 1, 1) + 0.15 * np.eye(leaves, leaves + 1, 2)
        onward *= move / onward.sum(axis=1, keepdims=True)
        transition, end = onward[:, :-1] + (1 - move) * np.eye(leaves), onward[:, -1]
    return Level(tuple("xyz"[:leaves]), start, transition, end, (None,) * leaves)


def play(truth: Hmm, count: int, rng: np.random.Generator) -> tuple[Cases, Array]:
    """`count` cases, and the true intention of each event."""
    onward = np.column_stack([truth.transition, truth.end]).cumsum(axis=1)
    cases, states = [], []
    for case in range(count):
        state = rng.choice(truth.size, p=truth.start)
        while state < truth.size:
            cases.append(str(case))
            states.append(state)
            state = np.searchsorted(onward[state], rng.random())
    shown = (truth.emissions[0].probabilities.cumsum(axis=1)[states] < rng.random((len(states), 1))).sum(
        axis=1
    )
    events = pl.DataFrame({"case": cases, "activity": np.array(ACTIVITIES)[shown]})
    return Cases.of(events, Columns(case="case", activity=("activity",))), truth.intention_of[states]


def filtered(model: Hmm, cases: Cases) -> Array:
    """[event] The likeliest intention, with no look ahead."""
    emission = model.emissions[0]
    likelihoods = dict(zip(emission.symbols, emission.probabilities.T, strict=True))
    beliefs, predicted = [], model.start
    for activity, is_last in zip(cases.events["activity"], cases.is_last, strict=True):
        joint = predicted * likelihoods.get(activity, 1.0)
        beliefs.append(joint / joint.sum())
        predicted = model.start if is_last else beliefs[-1] @ model.transition
    return (np.array(beliefs) @ np.eye(len(model.intentions))[model.intention_of]).argmax(axis=1)


def recover(shape: Shape, seed: int, settings: Settings | None = None) -> Outcome:
    """Trains on 123 cases and scores 400 others. An intention takes its commonest training label."""
    rng = np.random.default_rng(seed)
    truth = plant(shape, rng)
    (training, labels), (test, answers) = play(truth, 123, rng), play(truth, 400, rng)
    model = Splitting().fit(Task(training, seed), settings or Settings())
    votes = np.zeros((len(model.intentions), len(truth.intentions)))
    np.add.at(votes, (filtered(model, training), labels), 1)
    estimates = votes.argmax(axis=1)[filtered(model, test)]
    return Outcome(model, np.mean(estimates == answers), np.mean(filtered(truth, test) == answers))


def sweep() -> None:
    """The paper's Figure 2. Steps and activities count from a probability of 1%."""
    print("| omega1 | Depth | Leaves | Transitions | Activities per leaf |\n|---|---|---|---|---|")
    for omega1 in (0.5, 1, 2, 4, 8):
        model = recover(SHAPES["ordered"], 0, Settings(omega1=omega1)).model
        steps, shown = (model.transition > 0.01).sum(), (model.emissions[0].probabilities > 0.01).sum()
        print(f"| {omega1} | {model.depth} | {model.size} | {steps} | {shown / model.size:.1f} |")


def main(first: int = 8, last: int = 14) -> None:
    print("| Shape | Intentions, by seed | Least depth | Points behind the true model: mean | worst |")
    print("|---|---|---|---|---|")
    for name, shape in SHAPES.items():
        outcomes = [recover(shape, seed) for seed in range(first, last + 1)]
        found = " ".join(str(len(each.model.intentions)) for each in outcomes)
        behind = [100 * (each.true_accuracy - each.accuracy) for each in outcomes]
        depth = min(each.model.depth for each in outcomes)
        print(f"| {name} | {found} | {depth} | {np.mean(behind):.1f} | {max(behind):.1f} |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
    print()
    sweep()
