"""Applying new service levels, rules and labels to the cases that are waiting already."""

import asyncio
from contextlib import aclosing

import polars as pl

from monitord.daemon.history.store import NO_EVENTS
from monitord.daemon.logs import log
from monitord.daemon.processing.processor import Processor
from monitord.daemon.worker.store import PartitionStore
from monitord.events.batch import Batch, measured, without_retries

MOST_EVENTS = 5_000_000
"""Those that are read back for a partition, which processes nothing meanwhile."""


async def recall(store: PartitionStore, processor: Processor) -> None:
    """Before the first commit under the new settings, so that after a failure it is all done again."""
    engine = processor.engine
    waiting, parts, read = engine.open_lengths(), [], 0
    wanted, lacking = waiting["case"].implode(), int(waiting["events"].sum())
    async with aclosing(store.past(processor)) as newest_first:
        async for events in newest_first:
            parts.append(events.filter(pl.col("case").is_in(wanted)))
            read += events.height
            if (
                sum(each.height for each in parts) >= lacking and _holds_all(parts, waiting)
            ) or read >= MOST_EVENTS:
                break
    events = _in_order(parts)
    whole = len(await asyncio.to_thread(engine.recall, events)) if events.height else 0
    unread = [name for name in engine.rules.attributes if not _has_values(events, name)]
    say = log.warning if whole < waiting.height or unread else log.info
    say(
        "applied new settings to waiting cases",
        by_their_past=whole,
        assumed=waiting.height - whole,
        unknown=unread,
    )


def _in_order(newest_first: list[Batch]) -> Batch:
    events = pl.concat([NO_EVENTS, *reversed(newest_first)], how="diagonal_relaxed")
    return without_retries(events)


def _holds_all(parts: list[Batch], waiting: pl.DataFrame) -> bool:
    found = _in_order(parts).group_by("case").len()
    return bool(
        waiting.join(found, "case", "left")
        .select((pl.col("len").fill_null(0) >= pl.col("events")).all())
        .item()
    )


def _has_values(events: Batch, attribute: str) -> bool:
    return measured(attribute) in events.columns and events[measured(attribute)].null_count() < events.height
