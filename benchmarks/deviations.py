"""F1 of the closing deviation score beside n-grams, and the rate of false alarms on new normal cases."""

import math
from collections import Counter

import numpy as np
import polars as pl

import monitord
from benchmarks import data, injection, models

HDFS_NORMAL_WEIGHT = 553_366 / 11_151


def verdicts(model, log):
    estimates = monitord.replay(model, log, close=True).group_by("case")
    return estimates.agg(
        score=pl.col("deviation_score").last(), raised=pl.col("deviation").is_not_null().any()
    )


def f1_by_threshold(scores, abnormal, weight):
    order = np.argsort(-scores, kind="stable")
    hits, false = abnormal[order].cumsum(), (~abnormal[order]).cumsum() * weight
    return (2 * hits / (hits + false + abnormal.sum()))[np.diff(scores[order], append=-np.inf) < 0]


def ngram_scores(train, test, n):
    """Each case's largest surprise, its ending included."""

    def grams(trace):
        padded = ("start",) * (n - 1) + (*trace, None)
        return [padded[first : first + n] for first in range(len(trace) + 1)]

    seen = Counter(gram for trace in train for gram in grams(trace))
    contexts, outcomes = Counter(gram[:-1] for gram in seen.elements()), len({gram[-1] for gram in seen})
    surprise = [
        max(math.log((contexts[gram[:-1]] + 0.01 * outcomes) / (seen[gram] + 0.01)) for gram in grams(trace))
        for trace in test
    ]
    return np.array(surprise)


def detection(name, train, test, weight=1.0, **options):
    cases = test.group_by("case").agg("activity", pl.col("abnormal").first())
    both = models.with_and_without_chain(train, **options)
    ours, plain = (verdicts(model, test.drop("abnormal")) for model in both)
    cases = cases.join(ours, on="case").join(plain, on="case", suffix="_plain")
    abnormal, raised = cases["abnormal"].to_numpy(), cases["raised"].to_numpy()
    own = 2 * (raised & abnormal).sum() / (raised @ np.where(abnormal, 1, weight) + abnormal.sum())
    traces = train.group_by("case").agg("activity")["activity"].to_list(), cases["activity"].to_list()
    ngram = max(f1_by_threshold(ngram_scores(*traces, n), abnormal, weight).max() for n in (1, 2, 3, 4, 5))
    best = (
        f1_by_threshold(cases[each].to_numpy(), abnormal, weight).max() for each in ("score", "score_plain")
    )
    return name, *(f"{f1:.3f}" for f1 in (*best, ngram, own)), f"{raised[~abnormal].mean():.1%}"


def spoiled(name, traces, share):
    """Trains on itself, and is told the share."""
    traces, abnormal = injection.injected(traces, share, seed=100)
    rows = [(f"{case:05}", step, bool(abnormal[case])) for case, trace in enumerate(traces) for step in trace]
    log = pl.DataFrame(rows, schema=["case", "activity", "abnormal"], orient="row")
    return detection(f"{name}, told {share}", log.drop("abnormal"), log, contamination=share)


def latest_traces(folder, name):
    cases = data.event_log(folder, name)[1].group_by("case", maintain_order=True)
    return cases.agg("activity")["activity"].to_list()


def false_alarms(folder, name):
    """Later cases, and a random fifth; the difference is drift. Cases that the log cuts short are not closed."""
    train, test = data.event_log(folder, name)
    log = pl.concat([train, test]).sort("time", maintain_order=True)
    chosen = pl.col("case").is_in(log["case"].unique().sort().sample(fraction=0.2, seed=0).implode())
    rates = []
    for known, new in ((log.filter(~chosen), log.filter(chosen)), (train, test)):
        estimates = monitord.replay(models.trained(known), new)
        rates.append(
            estimates.group_by("case").agg(pl.col("deviation").is_not_null().any())["deviation"].mean()
        )
    return name, f"{test['case'].n_unique():,}", *(f"{rate:.1%}" for rate in rates)


if __name__ == "__main__":
    folder = data.parser(__doc__).parse_args().data
    rows = [
        detection("HDFS", *data.hdfs(folder), HDFS_NORMAL_WEIGHT),
        detection("Injected Sepsis", *data.injected(folder, "Sepsis-0.3-1")),
        detection("Injected Sepsis, told 0.3", *data.injected(folder, "Sepsis-0.3-1"), contamination=0.3),
        detection("Injected p2p", *data.injected(folder, "p2p-0.05-1")),
        *(
            spoiled(name, latest_traces(folder, name), 0.2)
            for name in ("Helpdesk", "BPI 2012", "BPI 2020 domestic")
        ),
        *(
            spoiled(f"{size} simulated activities", injection.simulated(size, 2000, 100), 0.1)
            for size in (40, 150)
        ),
    ]
    data.print_table(
        ["F1", "monitord", "One state", "Best n-gram", "At monitord's own limit", "Normal cases flagged"],
        rows,
    )
    header = ["Cases flagged, asked for 1%", "Cases", "Drawn at random", "The latest"]
    data.print_table(header, (false_alarms(folder, name) for name in data.LOGS))
