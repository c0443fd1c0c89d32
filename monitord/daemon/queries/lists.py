"""Lists of cases across the group. Workers first send only their cases' places, and then the estimates to be shown."""

import heapq
from typing import NamedTuple

from monitord.daemon.history.timeline import JsonObject, as_objects
from monitord.daemon.worker.group import Group, query
from monitord.engine.listing import Place, Selection


class Ranking(NamedTuple):
    places: list[Place]
    matches: int


async def ranked(group: Group, selection: Selection, limit: int) -> Ranking:
    """The first `limit` matches."""
    return _merged(await group.ask(rank_cases, selection=selection, limit=limit), limit)


async def estimates(group: Group, selection: Selection, places: list[Place]) -> list[JsonObject]:
    """Of those cases that still match, in their present order."""
    if not places:
        return []
    answers = await group.ask(show_cases, selection=selection, cases=[each.case for each in places])
    shown = sorted((each for answer in answers for each in answer), key=lambda each: each[0])
    return [estimate for _, estimate in shown]


@query
async def rank_cases(group: Group, selection: Selection, limit: int) -> Ranking:
    await group.worker.refresher.refresh()
    return _merged([Ranking(*engine.rank(selection, limit)) for engine in group.worker.engines], limit)


@query
async def show_cases(group: Group, selection: Selection, cases: list[str]) -> list[tuple[Place, JsonObject]]:
    shown = (engine.show(selection, cases) for engine in group.worker.engines)
    return [each for places, frame in shown for each in zip(places, as_objects(frame), strict=True)]


def _merged(rankings: list[Ranking], limit: int) -> Ranking:
    places = list(heapq.merge(*(each.places for each in rankings)))
    return Ranking(places[:limit], sum(each.matches for each in rankings))
