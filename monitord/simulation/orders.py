"""The demo's process: a web shop's orders, sped up so that one takes about half a minute."""

import random
from collections.abc import Iterator

import polars as pl

from monitord.events.batch import SECOND, TIME

Step = tuple[str, str, float]
"""The intention, the activity, and the median seconds until it happens."""


def _order(chance: random.Random) -> Iterator[Step]:
    yield "Ordering", "Place order", 0
    while chance.random() < 0.35:
        yield "Ordering", chance.choice(["Add item", "Change address"]), 0.8
    yield "Ordering", "Confirm order", 1
    yield "Payment", "Send invoice", 0.6
    while chance.random() < 0.3:
        yield "Payment", "Send reminder", 2.5
        if chance.random() < 0.25:
            yield "Payment", "Cancel order", 2
            return
    yield "Payment", "Receive payment", 2
    yield "Payment", "Book payment", 0.5
    for _ in range(chance.randint(1, 4)):
        yield "Packing", "Pick item", 0.9
        if chance.random() < 0.15:
            yield "Packing", "Restock", 2
    yield "Packing", "Pack parcel", 1.2
    yield "Packing", "Print label", 0.4
    yield "Delivery", "Hand to carrier", 1.5
    for _ in range(chance.randint(1, 3)):
        yield "Delivery", "Scan at depot", 2
    while chance.random() < 0.2:
        yield "Delivery", "Miss customer", 2
    yield "Delivery", "Deliver", 2
    if chance.random() < 0.15:
        yield "Returns", "Request return", 2
        yield "Returns", "Receive return", 3
        yield "Returns", "Inspect item", 1
        yield "Returns", "Refund", 1
    yield "Closing", "Close order", 1


def _spoil(steps: list[Step], chance: random.Random) -> list[Step]:
    place = chance.randrange(2, min(len(steps), 7))
    return chance.choice(
        [
            [step for step in steps if step[0] != "Payment"],
            [*steps[:place], (steps[place][0], "Override by hand", 1), *steps[place:]],
            [*steps[:place], (steps[place][0], "Refund", 1), *steps[place:]],
            steps[:place],
        ]
    )


def orders(count: int, start: float, per_second: float, faulty: float, seed: int) -> pl.DataFrame:
    """A log of orders arriving from the time `start`. A share `faulty` of them goes wrong."""
    chance, rows = random.Random(seed), []
    for number in range(count):
        start += chance.expovariate(per_second)
        steps, time = list(_order(chance)), start
        for intention, activity, seconds in _spoil(steps, chance) if chance.random() < faulty else steps:
            time += seconds * chance.lognormvariate(0, 0.35)
            rows.append((f"order-{seed}{number:05}", round(time * SECOND), activity, intention))
    log = pl.DataFrame(rows, schema=["case", "time", "activity", "intention"], orient="row")
    return log.with_columns(pl.col("time").cast(TIME)).sort("time", maintain_order=True)
