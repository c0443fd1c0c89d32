"""Listing and acknowledging the alerts of a whole group."""

import time
from datetime import datetime

import msgspec

from monitord.daemon.alerts.held import held_alerts, wording_for
from monitord.daemon.queries.commands import COMMAND_SECONDS
from monitord.daemon.worker.group import Group, query

_GRAVEST_FIRST = ("critical", "warning", "info")


class ListedAlert(msgspec.Struct):
    id: str | None
    labels: dict[str, str]
    annotations: dict[str, str]
    link: str
    began: datetime
    acknowledged: bool


@query
async def own_alerts(group: Group) -> list[ListedAlert]:
    partitions = held_alerts(group.worker.processors, wording_for(group.worker), time.time())
    return [
        ListedAlert(id, dict(alert.labels), dict(alert.annotations), alert.link, alert.began, acknowledged)
        for held in partitions.values()
        for alert, id, acknowledged in held
    ]


@query
async def acknowledge_own(group: Group, id: str) -> None:
    await group.partitions.execute(lambda processor: processor.acknowledge(id))


async def all_alerts(group: Group) -> list[ListedAlert]:
    """The gravest first, then the oldest. Several partitions may hold the same alert about the source."""
    found = {
        tuple(sorted(each.labels.items())): each for answer in await group.ask(own_alerts) for each in answer
    }
    return sorted(
        found.values(),
        key=lambda each: (each.acknowledged, _GRAVEST_FIRST.index(each.labels["severity"]), each.began),
    )


async def acknowledge(group: Group, id: str) -> ListedAlert | None:
    """None unless an alert has this id."""
    for alert in await all_alerts(group):
        if alert.id == id:
            await group.ask(acknowledge_own, COMMAND_SECONDS, id=id)
            return msgspec.structs.replace(alert, acknowledged=True)
    return None
