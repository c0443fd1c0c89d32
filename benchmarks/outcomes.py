"""Outcomes at each event before them and before the last, beside LightGBM. The first 80% of cases train."""

import polars as pl

import monitord
from benchmarks import data, models, peers
from monitord.predictors.outcome.scoring import auc

OUTCOMES = {"BPI 2012": "A_APPROVED", "Sepsis": "Return ER", "Road fines": "Payment"}
MOST_EVENTS = 200_000


def undecided(log, train, outcome):
    """The peer's features, and whether the outcome came."""
    shows = pl.col("activity").str.split("+").list.first() == outcome
    log = peers.prefixes(log).with_columns(
        came=shows.any().over("case"), reached=shows.cum_max().over("case")
    )
    asked = log.select(~pl.col("reached") & (pl.col("index") < pl.col("length"))).to_series()
    return peers.features(log, train)[asked], log.filter(asked)["came"].to_numpy()


def row(folder, name, outcome):
    train, test = data.event_log(folder, name)
    ours, plain = (
        monitord.evaluate(model, test)["outcome"]["outcomes"][outcome]
        for model in models.with_and_without_chain(train, outcomes=outcome)
    )
    known, (asked, came) = undecided(train, train, outcome), undecided(test, train, outcome)
    theirs = peers.choosing_trees(*(each[-MOST_EVENTS:] for each in known)).predict_proba(asked)[:, 1]
    areas = ours["auc"], plain["auc"], auc(theirs, came)
    return f"{name}, `{outcome}`", *(f"{each:.3f}" for each in areas), f"{ours['calibration_error']:.1%}"


if __name__ == "__main__":
    folder = data.parser(__doc__).parse_args().data
    header = ["Outcome, AUC", "monitord", "One state", "LightGBM", "Chances off by"]
    data.print_table(header, (row(folder, *each) for each in OUTCOMES.items()))
