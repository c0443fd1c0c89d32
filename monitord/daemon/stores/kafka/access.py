"""Tries all that a worker needs of a cluster, and changes nothing."""

from collections.abc import AsyncIterator
from typing import NamedTuple

from aiokafka.errors import GroupAuthorizationFailedError, TopicAuthorizationFailedError

from monitord.daemon.settings import KafkaSettings
from monitord.daemon.stores.kafka import posting, repartition
from monitord.daemon.stores.kafka.client.cluster import Cluster
from monitord.daemon.stores.kafka.client.groups import allowed_session, may_transact
from monitord.daemon.stores.kafka.client.writer import SMALLEST_LIMIT
from monitord.daemon.stores.kafka.control import TopicControl
from monitord.daemon.stores.kafka.ownership import own_topics
from monitord.daemon.stores.kafka.routing import Route
from monitord.daemon.stores.kafka.topics import (
    Blueprint,
    Topics,
    allowed_blueprint,
    blueprints,
    require_sound,
    too_small,
)
from monitord.errors import InputError

REFUSALS = TopicAuthorizationFailedError, GroupAuthorizationFailedError


class Lacking(NamedTuple):
    """Rights that the cluster denies us, each as "OPERATION on RESOURCE"."""

    needed: list[str]
    optional: list[str]
    """Those for posting over HTTP, for a later switch to the by-case topic, and for following topics' settings."""


async def examine(cluster: Cluster, settings: KafkaSettings) -> str:
    """Says what a worker would find and do. Raises `InputError` for what would keep it from working as set."""
    route, lacking = await survey(cluster, settings)
    topics = route.topics
    if lacking.needed:
        raise InputError(f"grant {', '.join(lacking.needed)}")
    found = await cluster.describe([*settings.sources, *topics.all])
    if absent := [name for name in settings.sources if not found[name].partitions]:
        raise InputError(f"topic {absent[0]} does not exist; create it, or name another")
    wanted_ms = round(settings.session_seconds * 1000)
    if (allowed_ms := await allowed_session(cluster, settings.group, wanted_ms)) != wanted_ms:
        raise InputError(
            f"kafka.session_seconds is under the broker's group.min.session.timeout.ms; {allowed_ms / 1000:g} would do"
        )
    existing = [name for name in route.topics_in_use if found[name].partitions]
    planned = await blueprints(cluster, settings, topics, route.partitions)
    await require_sound(cluster, {name: planned[name] for name in existing})
    if small := too_small(await cluster.configs(existing)):
        raise InputError(f"raise max.message.bytes of topic {small[0]} to at least {SMALLEST_LIMIT}")

    said = [f"{settings.brokers} has {', '.join(settings.sources)}"]
    if missing := [name for name in route.topics_in_use if name not in existing]:
        allowed = {name: await allowed_blueprint(cluster, name, planned[name]) for name in missing}
        said.append(f"will create {', '.join(missing)}")
        if refused := {
            key for name in missing for key in planned[name].config.keys() - allowed[name].config.keys()
        }:
            said.append(f"the cluster refuses {', '.join(sorted(refused))}, which it can do without")
    if frail := [name for name in existing if found[name].replicas < planned[name].replicas]:
        said.append(f"{', '.join(frail)} should have {planned[frail[0]].replicas} replicas")
    if route.direct and (misfit := route.misfit({name: found[name].partitions for name in settings.sources})):
        said.append(f"will read through {topics.by_case}, because {misfit}")
    if lacking.optional:
        said.append(f"may later need {', '.join(lacking.optional)}")
    return "; ".join(said)


async def survey(cluster: Cluster, settings: KafkaSettings) -> tuple[Route, Lacking]:
    """The group's route, as far as our rights let us see it, and the rights that we lack."""
    topics, control = Topics.of(settings), TopicControl()
    route = None
    try:
        topics = await own_topics(cluster, settings)
        control = await TopicControl.snapshot(cluster, topics.control)
        route = await Route.decided(cluster, control, settings, topics)
    except REFUSALS:
        pass  # found again below, along with the others
    counts = {name: each.partitions for name, each in (await cluster.describe(settings.sources)).items()}
    route = route or Route(control, settings, topics, settings.topic, max(*counts.values(), 1))
    lacking = Lacking([], [])
    async for right, is_needed in _denied(
        cluster, settings, route, not route.direct or bool(route.misfit(counts))
    ):
        (lacking.needed if is_needed else lacking.optional).append(right)
    return route, lacking


async def _denied(
    cluster: Cluster, settings: KafkaSettings, route: Route, copying: bool
) -> AsyncIterator[tuple[str, bool]]:
    """Each right that we lack, and whether a worker needs it at once."""
    topics = route.topics
    compacted = topics.changelog, topics.control, topics.source_offsets
    found = await cluster.describe([*settings.sources, *topics.all], rights=True)
    sources_exist = all(found[name].partitions for name in settings.sources)
    planned = await blueprints(cluster, settings, topics, route.partitions) if sources_exist else {}
    for name, topic in found.items():
        if name in settings.sources:
            rights = {"Read": True, "Write": False} if route.direct else {"Read": True}
        else:
            rights = {"Write": True} | ({} if name in topics.outputs[:2] else {"Read": name != topics.parked})
        rights["DescribeConfigs"] = name in compacted
        in_use = copying or name not in topics.for_copying
        hidden = topic.error == TopicAuthorizationFailedError.errno
        for right, is_needed in rights.items():
            if hidden or right in topic.denied:
                yield f"{right} on topic {name}", is_needed and in_use
        if name in planned and not topic.partitions and not await _may_create(cluster, name, planned):
            yield f"Create on topic {name}", in_use
    try:
        await allowed_session(cluster, settings.group, round(settings.session_seconds * 1000))
    except GroupAuthorizationFailedError:
        yield f"Read on group {settings.group}", True
    ids = dict.fromkeys(map(route.transactional_id, range(route.partitions)), True)
    ids |= {repartition.transactional_id(settings, route): copying, posting.transactional_id(settings): False}
    if refused := [name for name in ids if not await may_transact(cluster, name)]:
        yield f"Write on transactional ids with the prefix {settings.group}-", any(map(ids.get, refused))


async def _may_create(cluster: Cluster, name: str, planned: dict[str, Blueprint]) -> bool:
    try:
        await allowed_blueprint(cluster, name, planned[name])
    except TopicAuthorizationFailedError:
        return False
    return True
