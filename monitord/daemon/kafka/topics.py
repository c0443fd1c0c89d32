"""The topics around one input topic: their names, their creation, and the checks that keep state sound."""

import asyncio
from collections.abc import Mapping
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


class Topics(NamedTuple):
    events: str
    estimates: str
    deviations: str
    parked: str
    changelog: str
    control: str
    questions: str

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
        )
        if len(set(topics)) < len(topics):
            raise InputError(f"each topic needs a name of its own, but they are {', '.join(topics)}")
        return topics


async def prepare(admin: AIOKafkaAdminClient, topics: Topics) -> int:
    """Creates what is missing beside the input topic, and returns the number of partitions."""
    partitions = (await partition_counts(admin)).get(topics.events)
    if partitions is None:
        raise UnknownTopicOrPartitionError(f"topic {topics.events} does not exist yet")
    wanted = {topics.estimates: {}, topics.deviations: {}, topics.parked: {}, topics.changelog: CHANGELOG}
    for name, found in (await ensure(admin, wanted, partitions)).items():
        if found < partitions or (found > partitions and name == topics.changelog):
            raise InputError(
                f"topic {name} has {found} partitions and {topics.events} has {partitions}. If the input's "
                "count has changed, cases have moved away from their state: start afresh with new topics"
            )
    await ensure(admin, {topics.control: CONTROL, topics.questions: QUESTIONS}, 1)
    for name in topics.changelog, topics.control:
        if (policy := await _cleanup_policy(admin, name)) != "compact":
            raise InputError(
                f"topic {name} has cleanup.policy={policy}, which deletes state by age; set it to compact"
            )
    return partitions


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


async def _cleanup_policy(admin: AIOKafkaAdminClient, topic: str) -> str:
    resource = ConfigResource(ConfigResourceType.TOPIC, topic, {"cleanup.policy": None})
    (response,) = await admin.describe_configs([resource])
    code, message, _, _, entries = response.resources[0]
    if code:
        raise for_code(code)(message)
    return str(entries[0][1])
