"""The topics around one input topic: their names, their creation, and the checks that keep state sound."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.errors import TopicAlreadyExistsError, UnknownTopicOrPartitionError, for_code

from monitord.daemon.settings import KafkaSettings
from monitord.errors import InputError

# The segment being written is never compacted, and a restore has to read all of it.
CHANGELOG = {"cleanup.policy": "compact", "segment.bytes": str(64 * 2**20)}
CONTROL = {"cleanup.policy": "compact", "segment.bytes": str(16 * 2**20)}
QUESTIONS = {"retention.ms": "60000", "segment.ms": "60000"}
BY_CASE = {"max.message.bytes": str(4 * 2**20)}
METADATA_MS = 2000
"""How soon a running worker sees added partitions. aiokafka's default is five minutes."""


class Topics(NamedTuple):
    events: str
    estimates: str
    deviations: str
    parked: str
    changelog: str
    control: str
    questions: str
    by_case: str
    source_offsets: str

    @classmethod
    def of(cls, settings: KafkaSettings) -> Self:
        topics = cls(
            settings.topic,
            settings.output_topic or f"{settings.topic}.estimates",
            settings.deviations_topic or f"{settings.topic}.deviations",
            settings.parked_topic or f"{settings.topic}.parked",
            settings.changelog_topic or f"{settings.topic}.changelog",
            settings.control_topic or f"{settings.topic}.control",
            settings.questions_topic or f"{settings.topic}.questions",
            f"{settings.topic}.by-case",
            f"{settings.topic}.by-case.offsets",
        )
        if len(set(topics)) < len(topics) or set(settings.sources) & set(topics[1:]):
            raise InputError(f"each topic needs a name of its own, but they are {', '.join(topics)}")
        return topics


async def source_counts(admin: AIOKafkaAdminClient, sources: Sequence[str]) -> dict[str, int]:
    counts = await partition_counts(admin)
    for name in sources:
        if name not in counts:
            raise UnknownTopicOrPartitionError(f"topic {name} does not exist yet")
    return {name: counts[name] for name in sources}


async def prepare_board(admin: AIOKafkaAdminClient, topics: Topics) -> None:
    await ensure(admin, {topics.control: CONTROL, topics.questions: QUESTIONS}, 1)
    await _require_compaction(admin, topics.control)


async def prepare(admin: AIOKafkaAdminClient, topics: Topics, partitions: int, retention_seconds: int) -> int:
    """Creates what is missing beside sources with that many partitions. Returns how many the engines read."""
    kept = {"retention.ms": str(retention_seconds * 1000)}
    if topics.events == topics.by_case:
        partitions = (await ensure(admin, {topics.by_case: BY_CASE | kept}, partitions))[topics.by_case]
        await ensure(admin, {topics.source_offsets: CONTROL}, 1)
        await _require_compaction(admin, topics.source_offsets)
    wanted = {
        topics.estimates: kept,
        topics.deviations: kept,
        topics.parked: kept,
        topics.changelog: CHANGELOG,
    }
    _require_counts(topics, await ensure(admin, wanted, partitions), partitions)
    await _require_compaction(admin, topics.changelog)
    return partitions


async def verify(admin: AIOKafkaAdminClient, settings: KafkaSettings) -> list[str]:
    """The checks of `prepare`, on the topics that exist. Returns those that it would create."""
    topics, counts = Topics.of(settings), await partition_counts(admin)
    if absent := [name for name in settings.sources if name not in counts]:
        raise InputError(f"topic {absent[0]} does not exist; create it, or name another")
    partitions = counts.get(topics.by_case) or max(counts[name] for name in settings.sources)
    alongside = [topics.estimates, topics.deviations, topics.parked, topics.changelog]
    _require_counts(topics, {name: counts[name] for name in alongside if name in counts}, partitions)
    for name in counts.keys() & {topics.changelog, topics.control, topics.source_offsets}:
        await _require_compaction(admin, name)
    return [name for name in (*alongside, topics.control, topics.questions) if name not in counts]


def _require_counts(topics: Topics, counts: Mapping[str, int], partitions: int) -> None:
    for name, found in counts.items():
        if found < partitions or (found > partitions and name == topics.changelog):
            raise InputError(
                f"topic {name} has {found} partitions and {topics.events} has {partitions}. If the input's "
                "count has changed, cases have moved away from their state: start afresh with new topics"
            )


async def ensure(
    admin: AIOKafkaAdminClient, configs: Mapping[str, Mapping[str, str]], partitions: int
) -> dict[str, int]:
    """Creates those of the topics that are missing, and returns how many partitions each has."""
    counts = await partition_counts(admin)
    # -1 is the broker's default replication. NewTopic allows it only beside an assignment, if an empty one.
    missing = [NewTopic(name, partitions, -1, {}, configs[name]) for name in configs if name not in counts]
    if missing:
        for name, code, message in (await admin.create_topics(missing)).topic_errors:
            if code not in (0, TopicAlreadyExistsError.errno):
                error = for_code(code)
                raise (error if error.retriable else InputError)(f"cannot create topic {name}: {message}")
    while not configs.keys() <= counts.keys():
        await asyncio.sleep(0.05)
        counts = await partition_counts(admin)
    return {name: counts[name] for name in configs}


async def partition_counts(admin: AIOKafkaAdminClient) -> dict[str, int]:
    # Asking for a topic by name would make some brokers create it.
    described = await admin.describe_topics()
    return {each["topic"]: len(each["partitions"]) for each in described if each["partitions"]}


async def _require_compaction(admin: AIOKafkaAdminClient, topic: str) -> None:
    resource = ConfigResource(ConfigResourceType.TOPIC, topic, {"cleanup.policy": None})
    (response,) = await admin.describe_configs([resource])
    code, message, _, _, entries = response.resources[0]
    if code:
        raise for_code(code)(message)
    if (policy := entries[0][1]) != "compact":
        raise InputError(
            f"topic {topic} has cleanup.policy={policy}, which deletes state by age; set it to compact"
        )
