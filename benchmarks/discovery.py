"""Intentions found without labels: in planted hierarchies, in Cholec80 and BPI 2015, and again with other seeds."""

from itertools import combinations

import numpy as np
import polars as pl
from hmmlearn.hmm import CategoricalHMM
from scipy.cluster.vq import kmeans, vq
from scipy.special import comb

import monitord
from benchmarks import data
from benchmarks.planted import SHAPES, accuracy, filtered, recover

LOGS = ("BPI 2012", "Sepsis", "Helpdesk")
FLAT_STATES = 12


def planted(folder, seeds):
    def row(name):
        outcomes = [recover(SHAPES[name], seed) for seed in seeds]
        found = " ".join(str(len(each.model.intentions)) for each in outcomes)
        behind = np.array([100 * (each.true_accuracy - each.accuracy) for each in outcomes])
        depth = min(each.model.depth for each in outcomes)
        return name, found, str(depth), f"{behind.mean():.1f}", f"{behind.max():.1f}", str((behind > 3).sum())

    header = ["Shape", "Intentions, by seed", "Least depth", "Points behind: mean", "worst", "Runs over 3"]
    data.print_table(header, map(row, SHAPES))


def cholec80(folder, seeds):
    train, test = data.cholec80(folder)

    def row(name, seed, size, found, estimates):
        return name, str(seed), str(size), f"{accuracy(found, train['phase'], estimates, test['phase']):.1%}"

    def rows():
        for seed in seeds:
            model = monitord.train(train.drop("phase"), sensors=data.TOOLS, seed=seed)
            yield row(
                "monitord", seed, len(model.hmm.intentions), filtered(model, train), filtered(model, test)
            )
        flat = CategoricalHMM(
            FLAT_STATES,
            n_features=2 ** len(data.TOOLS),
            n_iter=30,
            random_state=seeds[0],
            implementation="scaling",
        )
        flat.fit(_tool_sets(train)[:, None], train["case"].rle().struct.field("len").to_numpy())
        yield row(
            "hmmlearn, flat", seeds[0], FLAT_STATES, _flat_filtered(flat, train), _flat_filtered(flat, test)
        )

    data.print_table(["Cholec80", "Seed", "Intentions", "Online accuracy"], rows())


def _tool_sets(table):
    return table.select(data.TOOLS).to_numpy() @ 2 ** np.arange(len(data.TOOLS))


def _flat_filtered(flat, table):
    """hmmlearn offers only posteriors that look ahead."""
    likelihoods, states, belief = flat.emissionprob_.T + 1e-9, [], None
    for symbol, is_first in zip(_tool_sets(table), table["case"].is_first_distinct(), strict=True):
        belief = (flat.startprob_ if is_first else belief @ flat.transmat_) * likelihoods[symbol]
        belief /= belief.sum()
        states.append(belief.argmax())
    return pl.Series(states)


def bpi2015(folder, seeds):
    train, test = data.bpi2015(folder)

    def row(seed):
        model = monitord.train(train.drop("phase"), seed=seed)
        size = len(model.hmm.intentions)
        found = [filtered(model, each) for each in (train, test)], _by_place(train, test, size, seed)
        scores = (accuracy(learned, train["phase"], estimates, test["phase"]) for learned, estimates in found)
        return str(seed), str(size), *(f"{each:.1%}" for each in scores)

    data.print_table(["BPI 2015: seed", "Intentions", "Online accuracy", "k-means"], map(row, seeds))


def _by_place(train, test, size, seed):
    """For both logs, each event's cluster by its activity's median relative place in the training cases."""
    place = (pl.int_range(pl.len()) / (pl.len() - 1).clip(1)).over("case")
    medians = train.with_columns(place=place).group_by("activity").agg(pl.median("place")).sort("activity")
    points = medians.select("place").to_numpy()
    clusters = vq(points, kmeans(points, size, iter=50, rng=seed)[0])[0]
    cluster = pl.col("activity").replace_strict(medians["activity"], clusters, default=None)
    return [each.select(cluster.forward_fill().over("case")).to_series() for each in (train, test)]


def agreement(one, other):
    """The adjusted Rand index of two ways to assign intentions to the same events."""
    frame = pl.DataFrame({"one": one, "other": other})
    both, left, right = (
        comb(frame.group_by(keys).len()["len"].to_numpy(), 2).sum()
        for keys in (frame.columns, "one", "other")
    )
    chance = left * right / comb(frame.height, 2)
    return (both - chance) / ((left + right) / 2 - chance)


def stability(folder, seeds):
    def row(name):
        train, test = data.event_log(folder, name)
        models = [monitord.train(train, seed=seed) for seed in seeds]
        indices = [agreement(*pair) for pair in combinations([filtered(each, test) for each in models], 2)]
        names = [set(each.hmm.intentions) for each in models]
        found = " ".join(str(len(each)) for each in names)
        return (
            name,
            found,
            str(len(set.intersection(*names))),
            f"{np.mean(indices):.2f}",
            f"{min(indices):.2f}",
        )

    header = ["Log", "Intentions, by seed", "Names in every seed", "Adjusted Rand index: mean", "least"]
    data.print_table(header, map(row, LOGS))


PARTS = {"planted": planted, "cholec80": cholec80, "bpi2015": bpi2015, "stability": stability}

if __name__ == "__main__":
    parser = data.parser(__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--seeds", nargs="+", type=int, default=range(20, 25), help="two or more")
    options = parser.parse_args()
    for part in options.parts:
        PARTS[part](options.data, options.seeds)
