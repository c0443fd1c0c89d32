"""The queries behind the page."""

import asyncio
from typing import NamedTuple

from monitord import explaining
from monitord.daemon.history.timeline import JsonObject, Timeline, events_wanted, retell
from monitord.daemon.metrics import forecasts
from monitord.daemon.worker.group import Group, query
from monitord.engine.state.ordering import NEVER
from monitord.predictors.forecast.totals import Totals


class Forecast(NamedTuple):
    totals: Totals
    at: int | None
    """The latest of the partitions' present moments."""


@query
async def forecast(group: Group, horizon: float) -> Forecast:
    engines = group.worker.engines
    moments = [engine.watermark.now for engine in engines if engine.watermark.now > -NEVER]
    return Forecast(forecasts.totals(engines, [horizon])[0], max(moments, default=None))


@query
async def explanation(group: Group, case: str) -> JsonObject | None:
    return next(
        (explaining.explain(each, case) for each in group.worker.engines if each.knows([case])[0]), None
    )


@query
async def timeline(group: Group, case: str) -> Timeline | None:
    for processor in group.worker.processors.values():
        if present := processor.present(case):
            holding = processor.engine.conditions([case])
            # The engine is ahead of the history by the batch that is being committed.
            history, most = processor.history, events_wanted(present)
            stored = await asyncio.wrap_future(history.reading(case, most, processor.uncommitted))
            told = await asyncio.to_thread(retell, present, stored, holding)
            if told.incomplete and history.trouble:
                told.incomplete += f" The history cannot be written: {history.trouble}"
            return told
    return None
