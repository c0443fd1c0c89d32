"""Online accuracy of labelled intentions, beside boosted trees on how long and how lately each signal was on."""

import lightgbm
import numpy as np
import polars as pl

import monitord
from benchmarks import data


def ours(train, test, label, **columns):
    model = monitord.train(train, label=label, **columns)
    estimates = monitord.replay(model, test.drop(label)).filter(trigger="event").sort("case", "index")
    truth = test.with_columns(pl.col("case").cast(pl.String)).sort("case", maintain_order=True)[label]
    right, confidence = (estimates["intention"] == truth).to_numpy(), estimates["confidence"].to_numpy()
    cell = (confidence * 10).astype(int)
    return right.mean(), np.abs(np.bincount(cell, right - confidence)).sum() / len(right)


def trees(train, test, label, signals):
    clock = pl.col("time").to_physical() / (1e6 if train["time"].dtype == pl.Datetime else 1)
    features = [clock - clock.first(), clock % 86_400, clock.diff()]
    for on in signals:
        features += [on, on.shift(1), on.cum_sum(), clock - pl.when(on).then(clock).forward_fill()]
    features = [each.over("case").cast(pl.Float64).alias(str(number)) for number, each in enumerate(features)]
    learner = lightgbm.LGBMClassifier(n_estimators=200, learning_rate=0.05, colsample_bytree=0.5, verbose=-1)
    learner.fit(train.select(features).to_numpy(), train[label].to_numpy())
    return (learner.predict(test.select(features).to_numpy()) == test[label].to_numpy()).mean()


def compare(name, train, test, label, sensors=None):
    activities = [] if sensors else sorted(set(train["activity"]))
    signals = [pl.col(each) == 1 for each in sensors or []] + [
        pl.col("activity") == each for each in activities
    ]
    accuracy, miscalibration = ours(train, test, label, sensors=sensors)
    return name, f"{accuracy:.1%}", f"{trees(train, test, label, signals):.1%}", f"{miscalibration:.1%}"


if __name__ == "__main__":
    folder = data.parser(__doc__).parse_args().data
    rows = [
        compare("Cholec80", *data.cholec80(folder), "phase", data.TOOLS),
        compare("Ordóñez B", *data.ordonez(folder), "label"),
    ]
    data.print_table(["Data", "monitord", "LightGBM", "Mean gap between confidence and accuracy"], rows)
