"""Error of time remaining, beside a lookup table and LightGBM. The first 80% of cases train."""

import lightgbm
import numpy as np
import polars as pl

import monitord
from benchmarks import data

DAY = 86_400
SCORED = (pl.col("index") > 1) & (pl.col("index") < pl.col("length"))
CAP = 125


def prefixes(log):
    days = pl.col("time").to_physical() / (DAY * 1e6)
    facts = {
        "index": pl.int_range(1, pl.len() + 1),
        "length": pl.len(),
        "elapsed": days - days.first(),
        "gap": days.diff(),
        "truth": days.last() - days,
    }
    return log.with_columns(**{name: fact.over("case") for name, fact in facts.items()})


def lookup(train, test):
    known = train.filter(SCORED)
    medians = dict(known.group_by("activity").agg(pl.col("truth").median()).rows())
    return test.filter(SCORED)["activity"].replace_strict(medians, default=known["truth"].median()).to_numpy()


def trees(train, test):
    activities = sorted(set(train["activity"]))
    code, time = pl.col("activity").cast(pl.Enum(activities), strict=False).to_physical(), pl.col("time").dt
    features = [
        code,
        code.shift(1),
        pl.col("index"),
        pl.col("elapsed"),
        pl.col("gap"),
        time.weekday(),
        time.hour(),
    ]
    features += [(pl.col("activity") == each).cum_sum() for each in activities]
    known, asked = (table(log, features)[log.select(SCORED).to_series()] for log in (train, test))
    # Small trees on the logarithm, which keeps the median, did best on splits of the training cases.
    learner = lightgbm.LGBMRegressor(
        objective="quantile",
        alpha=0.5,
        n_estimators=300,
        learning_rate=0.05,
        num_leaves=15,
        min_child_samples=100,
        verbose=-1,
    )
    learner.fit(known, np.log1p(train.filter(SCORED)["truth"].to_numpy()), categorical_feature=[0, 1])
    return np.expm1(learner.predict(asked))


def table(log, features):
    return log.select(
        each.over("case").cast(float).alias(str(n)) for n, each in enumerate(features)
    ).to_numpy()


def event_log(folder, name):
    train, test = data.event_log(folder, name)
    estimates = monitord.replay(monitord.train(train), test).filter(trigger="event")
    train, test = prefixes(train), prefixes(test)
    scored = test.filter(SCORED).join(estimates, on=["case", "index"], maintain_order="left")
    low, median, high = (scored[f"remaining_seconds{end}"].to_numpy() / DAY for end in ("_p10", "", "_p90"))
    truth = scored["truth"].to_numpy()
    errors = [
        f"{np.abs(guess - truth).mean():.2f}" for guess in (median, lookup(train, test), trees(train, test))
    ]
    return name, *errors, f"{((low - 1e-8 <= truth) & (truth <= high + 1e-8)).mean():.0%}"


def engines(folder):
    train, test = data.cmapss(folder)
    model = monitord.train(train.drop("remaining"), sensors=data.ENGINE_SENSORS)
    estimates = monitord.replay(model, test.drop("remaining")).filter(trigger="event")
    ours = estimates.group_by(pl.col("case").cast(int)).last().sort("case")["remaining_seconds"].to_numpy()
    features = [pl.col("time")]
    for sensor in map(pl.col, data.ENGINE_SENSORS):
        fast = sensor.ewm_mean(alpha=0.1)
        features += [fast, fast - sensor.head(20).mean(), fast - sensor.ewm_mean(alpha=0.03)]
    learner = lightgbm.LGBMRegressor(n_estimators=200, learning_rate=0.04, colsample_bytree=0.5, verbose=-1)
    learner.fit(table(train, features), train["remaining"].clip(0, CAP).to_numpy())
    last = test["case"].is_last_distinct()
    theirs, truth = (
        learner.predict(table(test, features)[last]),
        test.filter(last)["remaining"].clip(0, CAP).to_numpy(),
    )
    return "FD001", *(
        f"{np.sqrt(((guess.clip(max=CAP) - truth) ** 2).mean()):.1f}" for guess in (ours, theirs)
    )


if __name__ == "__main__":
    folder = data.parser(__doc__).parse_args().data
    header = ["Mean absolute error, days", "monitord", "Lookup", "LightGBM", "Inside the 80% interval"]
    data.print_table(header, (event_log(folder, name) for name in data.LOGS))
    data.print_table(["C-MAPSS, RMSE in cycles", "monitord", "LightGBM on capped life"], [engines(folder)])
