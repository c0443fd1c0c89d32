"""A made-up log of insurance claims, with columns that cause the future and columns that were computed from it."""

from functools import cache

import numpy as np
import polars as pl

import monitord

DAY = 86_400
START = 1_700_000_000
PACE = {"urgent": 0.15, "normal": 1.0, "low": 3.0}


def claims(cases=800, seed=0, first=0):
    """`priority` and `customer` set the pace, `amount` picks a branch, and `clerk` sways the decision."""
    random, rows = np.random.default_rng(seed), []
    customers, clerks = np.random.default_rng(0).normal(0, 0.6, 150), np.random.default_rng(0).random(30)
    for case in range(first, first + cases):
        priority, customer = random.choice(list(PACE)), random.integers(len(customers))
        amount, clerk = round(random.lognormal(7, 1), 2), random.integers(len(clerks))
        steps = ["Register", "Check", *["Ask", "Answer"] * (random.geometric(0.7) - 1)]
        steps += ["Expert" if amount > 1500 else "Desk", "Decide"]
        steps += ["Pay", "Archive"] if random.random() < 0.1 + 0.8 * (clerks[clerk] > 0.4) else ["Reject"]
        gaps = DAY * PACE[priority] * np.exp(customers[customer]) * random.lognormal(0, 0.5, len(steps))
        times = START + case * DAY / 2 + random.random() * DAY + gaps.cumsum() - gaps[0]
        facts = {
            "priority": priority,
            "customer": f"C{customer}",
            "amount": amount,
            "clerk": 700 + int(clerk),
        }
        rows += [
            {"case": f"K{case}", "time": int(time), "activity": step} | facts
            for step, time in zip(steps, times, strict=True)
        ]
    log = pl.DataFrame(rows).with_columns(pl.from_epoch("time").dt.replace_time_zone("UTC"))
    return log.sort("time", maintain_order=True)


def with_due_date(log):
    """It stands in for the priority, and only a case's first row has it."""
    allowed = pl.duration(seconds=(pl.col("priority").replace_strict(PACE) * 8 * DAY).cast(int))
    return log.with_columns(due=pl.when(activity="Register").then(pl.col("time") + allowed)).drop("priority")


@cache
def claims_model(attributes="auto"):
    """It has an attribute of each kind: a date, a number, a category, and a category of numbers."""
    log = with_due_date(claims())
    return monitord.train(log, attributes=attributes, settings={"max_leaves": 1}, name="claims")


def drawn(log, draw, seed=0):
    """A value for each case, from `draw(random, count)`."""
    cases = log["case"].unique(maintain_order=True)
    return pl.col("case").replace_strict(cases, pl.Series(draw(np.random.default_rng(seed), len(cases))))
