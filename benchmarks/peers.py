"""LightGBM on a case's prefix, as a peer on activity logs. Times are in days."""

import lightgbm
import polars as pl

DAY = 86_400
CATEGORICAL = [0, 1]
"""The columns of `features` that hold activities."""


def prefixes(log):
    """Adds what each event's case has behind it, and its `truth`: the time to its last event."""
    days = pl.col("time").to_physical() / (DAY * 1e6)
    facts = {
        "index": pl.int_range(1, pl.len() + 1),
        "length": pl.len(),
        "elapsed": days - days.first(),
        "gap": days.diff(),
        "gap_ahead": days.shift(-1) - days,
        "came": pl.col("activity").shift(-1),
        "truth": days.last() - days,
    }
    return log.with_columns(day=days, **{name: fact.over("case") for name, fact in facts.items()})


def features(log, train):
    """[event, feature] The last two activities, index, elapsed time, last gap, weekday, hour, and activity counts."""
    activities = sorted(set(train["activity"]))
    code, time = pl.col("activity").cast(pl.Enum(activities), strict=False).to_physical(), pl.col("time").dt
    columns = [code, code.shift(1), *map(pl.col, ("index", "elapsed", "gap")), time.weekday(), time.hour()]
    return table(log, columns + [(pl.col("activity") == each).cum_sum() for each in activities])


def table(log, columns):
    return log.select(
        each.over("case").cast(float).alias(str(n)) for n, each in enumerate(columns)
    ).to_numpy()


def median_trees(known, truth, categorical=CATEGORICAL):
    """Small trees did best on splits of the training cases."""
    learner = lightgbm.LGBMRegressor(
        objective="quantile",
        alpha=0.5,
        n_estimators=300,
        learning_rate=0.05,
        num_leaves=15,
        min_child_samples=100,
        n_jobs=1,
        verbose=-1,
    )
    return learner.fit(known, truth, categorical_feature=categorical)


def choosing_trees(known, truth, categorical=CATEGORICAL):
    """Without the penalty, rare classes make the fit diverge."""
    learner = lightgbm.LGBMClassifier(
        n_estimators=100, learning_rate=0.05, num_leaves=15, reg_lambda=1, n_jobs=1, verbose=-1
    )
    return learner.fit(known, truth, categorical_feature=categorical)
