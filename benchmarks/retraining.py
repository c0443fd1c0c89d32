"""Drifts on simulated and real logs, and the error of time remaining with and without retraining.

For the error, a log is replayed in order. The first 30% of cases train the first model. At the start of each later
tenth, a challenger learns from the events until then, and new cases get it if it wins clearly, as with a schedule
and `promote = "auto"`.
"""

import polars as pl

import monitord
from benchmarks import data
from benchmarks.peers import DAY, prefixes
from benchmarks.remaining import SCORED
from monitord.daemon.retraining.job import Job
from monitord.daemon.retraining.training import do
from monitord.engine import Engine
from monitord.simulation.orders import orders
from monitord.training.drift import DriftWatch

START = 1_700_000_000
RUNS = 5


def paced(log, factor):
    began = pl.col("time").first().over("case")
    return log.with_columns(time=began + (pl.col("time") - began) * factor)


def renamed(log, activity, one_in):
    chosen = pl.col("case").str.tail(5).cast(int) % one_in == 0
    return log.with_columns(
        pl.when(chosen).then(pl.col("activity").replace(activity, "New")).otherwise("activity")
    )


CHANGES = {
    "None": lambda log: log,
    "A new step in all cases": lambda log: renamed(log, "Book payment", 1),
    "A new step in a fifth of them": lambda log: renamed(log, "Book payment", 5),
    "A new first step": lambda log: renamed(log, "Place order", 1),
    "Cases stop before delivery": lambda log: log.filter(
        ~pl.col("intention").is_in(["Delivery", "Returns", "Closing"])
    ),
    "Half as long again": lambda log: paced(log, 1.5),
    "Three times as long": lambda log: paced(log, 3),
    "Half as long": lambda log: paced(log, 0.5),
}


def without_ranges(model):
    return model.replace(
        training={name: each for name, each in model.training.items() if name != "drift_ranges"}
    )


def drifts(model, log):
    """The event time at which each is reported."""
    engine, watch = Engine.restore({}, model), DriftWatch(model)
    parts = log.sort("time", maintain_order=True).iter_slices(max(200, log.height // 150))
    return [part["time"][-1] for part in parts if watch.update(engine.process(part).batch, engine.endings())]


def noticed(model, change, before):
    """In how many runs, and after how many changed cases had begun. `before` unchanged ones come first."""
    delays = []
    for seed in range(1, RUNS + 1):
        early, late = data.split(orders(before + 1000, START, 2, 0, seed), before / (before + 1000))
        if found := drifts(model, pl.concat([early, change(late)]).drop("intention")):
            delays.append(late.filter(pl.col("time") <= found[0])["case"].n_unique())
    return f"{len(delays)} of {RUNS}" + (f", after {pl.Series(delays).median():.0f}" if delays else "")


def simulated():
    model = monitord.train(orders(1000, START, 2, 0, 0))
    for name, change in CHANGES.items():
        watches = (model, 1000), (model, 0), (without_ranges(model), 0)
        yield name, *(noticed(each, change, before) for each, before in watches)


def real(folder, name):
    early, late = data.split(data.whole_log(folder, name), 0.5)
    model = monitord.train(early)
    logs = early, early[early.height // 3 :], late, paced(late, 3)
    return name, *(
        " / ".join(str(len(drifts(each, log))) for each in (model, without_ranges(model))) for log in logs
    )


def errors(model, cases):
    estimates = monitord.replay(model, cases).filter(trigger="event")
    scored = prefixes(cases).filter(SCORED).join(estimates, on=["case", "index"])
    return (scored["remaining_seconds"] / DAY - scored["truth"]).abs()


def replayed(folder, name):
    log = pl.concat(data.event_log(folder, name)).sort("time", maintain_order=True)
    first = champion = None
    fixed, retrained, promotions = [], [], 0
    for tenth in range(3, 10):
        coming = data.split(data.split(log, (tenth + 1) / 10)[0], tenth / (tenth + 1))[1]
        past = log.filter(pl.col("time") < coming["time"][0])
        if first is None:
            first = champion = monitord.train(past)
        else:
            result, challenger = do(Job(name, champion.columns.model_dump_json(), 100), past, champion)
            if result.comparison.verdict == "better":
                champion, promotions = challenger, promotions + 1
        fixed.append(errors(first, coming))
        retrained.append(fixed[-1] if champion is first else errors(champion, coming))
    return name, *(f"{pl.concat(each).mean():.2f}" for each in (fixed, retrained)), f"{promotions} of 6"


if __name__ == "__main__":
    folder = data.parser(__doc__).parse_args().data
    data.print_table(["Change", "Midway", "From the start", "From the start, no ranges"], simulated())
    header = [
        "Drifts, with / without ranges",
        "Training log",
        "Its last two thirds",
        "Later half",
        "That, three times as slow",
    ]
    data.print_table(header, (real(folder, name) for name in data.LOGS if name != "Production"))
    header = ["Mean absolute error, days", "First model", "With retraining", "Challengers promoted"]
    data.print_table(header, (replayed(folder, name) for name in ("Helpdesk", "BPI 2012")))
