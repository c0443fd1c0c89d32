"""Makes sure that all events of a case reach the partition that holds its state.

The workers read the input directly for as long as one partitioner explains where every case was found. Keys alone
prove nothing, because producers with different partitioners send one key to different partitions.

Once none does, as after a misplaced record or added partitions, the group switches to the by-case topic for good:

1. A worker rules out the last partitioner on the control store, and commits nothing of the batch that showed it.
2. Every worker sees that, and joins the group anew.
3. Each partition's owner hands over: one transaction moves its input to the end of the by-case topic, and notes on
   the control store how far it had read.
4. When all have, the leader copies the input from those offsets on, placing each case where its state is.

A group that reads by case from its first attach begins at step 3.
"""

import uuid
from collections.abc import Iterable, Sequence
from typing import Self

import msgspec
import polars as pl
from aiokafka import TopicPartition

from monitord.daemon.control.store import ControlStore, Entries
from monitord.daemon.logs import log
from monitord.daemon.messages.opening import Open
from monitord.daemon.settings import KafkaSettings
from monitord.daemon.stores.kafka.client.batches import Fetched
from monitord.daemon.stores.kafka.client.cluster import EARLIEST, LATEST, Cluster
from monitord.daemon.stores.kafka.client.partitioners import PARTITIONERS, Partitioner, murmur2
from monitord.daemon.stores.kafka.client.reader import read_range
from monitord.daemon.stores.kafka.positions import Position
from monitord.daemon.stores.kafka.topics import Topics, describe_sources
from monitord.daemon.waiting import Unavailable
from monitord.events.messages.decoder import Decoder

SAMPLED = 500
"""Records from each end of each partition."""
# The control store's keys. Each goes on with the name of the changelog, whose offsets and partitions they are about.
_FIRST_INPUT, _PARTITIONS, _RULED_OUT = "input/", "partitions/", "ruled-out/"
_HANDOVERS, _COPYING, _GAP = "handover/", "copying/", "gap/"


class Route:
    """How events reach the partitions of one changelog, as the control store had it when this was made."""

    def __init__(
        self,
        control: ControlStore,
        settings: KafkaSettings,
        topics: Topics,
        first_input: str,
        partitions: int,
    ):
        self.topics, self.first_input, self.partitions = topics, first_input, partitions
        self._control, self._settings = control, settings
        self._ruled_out = f"{_RULED_OUT}{topics.changelog}/{first_input}/{partitions}/"
        self.direct = first_input != topics.by_case and bool(self._possible())
        self.input = settings.topic if self.direct else topics.by_case
        """The topic that the engines read."""

    @classmethod
    async def decided(
        cls, cluster: Cluster, control: ControlStore, settings: KafkaSettings, topics: Topics
    ) -> Self | None:
        """None before the first attach."""
        if (first_input := control.first(f"{_FIRST_INPUT}{topics.changelog}/")) is None:
            return None
        stated = control.first(f"{_PARTITIONS}{topics.changelog}/")
        partitions = int(stated) if stated else await _partitions_with_state(cluster, settings, topics)
        return cls(control, settings, topics, first_input.decode(), partitions)

    @classmethod
    async def choose(
        cls,
        cluster: Cluster,
        control: ControlStore,
        settings: KafkaSettings,
        topics: Topics,
        open_: Open,
        decoder: Decoder,
    ) -> Self:
        """Decides at the first attach, and switches if the input no longer suits the decision."""
        counts = {name: each.partitions for name, each in (await describe_sources(cluster, settings)).items()}
        if route := await cls.decided(cluster, control, settings, topics):
            await route._complete()
        else:
            wanted = await _partitions_to_use(cluster, settings, topics)
            partitions = int(await control.decide(f"{_PARTITIONS}{topics.changelog}/", b"%d" % wanted))
            route = cls(control, settings, topics, settings.topic, partitions)
            direct = not route.misfit(counts) and await route._seems_keyed(cluster, open_, decoder)
            chosen = (settings.topic if direct else topics.by_case).encode()
            first_input = await control.decide(f"{_FIRST_INPUT}{topics.changelog}/", chosen)
            route = cls(control, settings, topics, first_input.decode(), partitions)
        if route.direct and (misfit := route.misfit(counts)):
            await route._rule_out(PARTITIONERS, misfit)
        return cls(control, settings, topics, route.first_input, route.partitions)

    @property
    def partitioner(self) -> Partitioner:
        """What places a case where its state is. After a switch that is the last to have been ruled out."""
        if self.first_input == self.topics.by_case:
            return murmur2
        return PARTITIONERS[(self._possible() or self._in_order_of_ruling_out()[-1:])[0]]

    def transactional_id(self, partition: int) -> str:
        """It stays the same through a switch, so that a worker which missed the switch is fenced."""
        return f"{self._settings.group}-{self.first_input}-{partition}"

    def require_current(self) -> None:
        if self.direct and not self._possible():
            raise Unavailable(f"the group is switching to {self.topics.by_case}")

    async def verify(self, partition: int, cases: Sequence[bytes]) -> None:
        """Call it before applying the first event of these cases."""
        if contradicted := self._contradicted(partition, cases, self._possible()):
            # Of two workers that rule out different ones at once, the later sees both when its write returns.
            await self._rule_out(contradicted, f"partition {partition} has a case that belongs on another")
        self.require_current()

    def handover(self, partition: int, position: Position | None) -> Entries:
        """What to write with a partition's move to the by-case topic. None if it has read nothing."""
        return {f"{_HANDOVERS}{self.topics.changelog}/{partition}": msgspec.json.encode(position)}

    @property
    def handovers(self) -> dict[int, Position | None]:
        stored = self._control.under(f"{_HANDOVERS}{self.topics.changelog}/")
        return {
            int(number): msgspec.json.decode(each, type=Position | None) for number, each in stored.items()
        }

    @property
    def is_open(self) -> bool:
        """Whether an event written to `input` now will be read."""
        return self.direct or self._control.get(_COPYING + self.topics.changelog) is not None

    @property
    def topics_in_use(self) -> list[str]:
        return [name for name in self.topics.all if not self.direct or name not in self.topics.for_copying]

    def opening(self) -> Entries:
        """What to write when the copy has taken over from the partitions."""
        return {_COPYING + self.topics.changelog: b"1"}

    @property
    def latest_gap(self) -> str:
        """It changes whenever some of the input is passed over before it reaches the partitions."""
        return (self._control.get(_GAP + self.topics.changelog) or b"").decode()

    def new_gap(self) -> Entries:
        return {_GAP + self.topics.changelog: uuid.uuid4().hex.encode()}

    async def _complete(self) -> None:
        """State format 1 did not note the number of partitions, and copied without a handover."""
        if self._control.first(prefix := f"{_PARTITIONS}{self.topics.changelog}/") is None:
            await self._control.write({} if self.direct else self.opening())
            self.partitions = int(await self._control.decide(prefix, b"%d" % self.partitions))

    def misfit(self, counts: dict[str, int]) -> str | None:
        """Why sources with these partition counts cannot be read directly."""
        topic = self._settings.topic
        if self._settings.repartition or counts.keys() != {topic}:
            return "the settings ask for it"
        if counts[topic] != self.partitions:
            return f"{topic} has {counts[topic]} partitions, and the state has {self.partitions}"
        return None

    def _contradicted(self, partition: int, cases: Sequence[bytes], names: Iterable[str]) -> set[str]:
        return {name for name in names if (PARTITIONERS[name](cases, self.partitions) != partition).any()}

    async def _rule_out(self, names: Iterable[str], why: str) -> None:
        # murmur2 goes last, so that it places the cases if both were right until now. Each entry has a key of
        # its own, since compaction would reorder a key that is written twice.
        entries = {f"{self._ruled_out}{name}/{uuid.uuid4().hex}": b"1" for name in sorted(names)}
        await self._control.write(entries)
        if not self._possible():
            log.warning("switching to the by-case topic", topic=self.topics.by_case, because=why)

    def _in_order_of_ruling_out(self) -> list[str]:
        return list(dict.fromkeys(key.partition("/")[0] for key in self._control.under(self._ruled_out)))

    def _possible(self) -> list[str]:
        ruled_out = self._in_order_of_ruling_out()
        return [name for name in PARTITIONERS if name not in ruled_out]

    async def _seems_keyed(self, cluster: Cluster, open_: Open, decoder: Decoder) -> bool:
        contradicted: set[str] = set()
        for partition in range(self.partitions) if self.partitions > 1 else ():
            keys, values = await open_(await _sample(cluster, TopicPartition(self.first_input, partition)))
            decoded = decoder.decode(values, keys)
            cases = decoded.batch["case"].cast(pl.Binary)
            if cases.ne_missing(pl.Series(keys, dtype=pl.Binary).gather(decoded.accepted)).any():
                return False
            contradicted |= self._contradicted(partition, cases.to_list(), PARTITIONERS)
        if contradicted == PARTITIONERS.keys():
            return False
        await self._rule_out(contradicted, "a sample shows it")
        return True


def has_routes(control: ControlStore) -> bool:
    return bool(control.under(_FIRST_INPUT))


def as_decided(control: ControlStore, settings: KafkaSettings, topics: Topics) -> Topics:
    """A group that reads `TOPIC.by-case` keeps it, whatever it would be named today."""
    shared = f"{settings.topic}.by-case"
    reads_it = control.first(f"{_FIRST_INPUT}{topics.changelog}/") == shared.encode()
    return topics._replace(by_case=shared) if reads_it else topics


async def _partitions_to_use(cluster: Cluster, settings: KafkaSettings, topics: Topics) -> int:
    """As many as the widest source has, unless a topic that must match them was made with fewer."""
    widest = max(each.partitions for each in (await describe_sources(cluster, settings)).values())
    made = (await cluster.describe([topics.changelog, topics.by_case])).values()
    return min([widest, *(each.partitions for each in made if each.partitions)])


async def _partitions_with_state(cluster: Cluster, settings: KafkaSettings, topics: Topics) -> int:
    """Every partition commits at its first attach. The changelog itself may have been given more since."""
    written = [each.partition for each in await cluster.written([topics.changelog])]
    return max(written) + 1 if written else await _partitions_to_use(cluster, settings, topics)


async def _sample(cluster: Cluster, partition: TopicPartition) -> list[Fetched]:
    first, end = [(await cluster.offsets([partition], at))[partition] for at in (EARLIEST, LATEST)]
    middle = min(first + SAMPLED, end)
    return [
        record
        for start, stop in ((first, middle), (max(middle, end - SAMPLED), end))
        async for records in read_range(cluster, partition, start, stop, SAMPLED)
        for record in records
    ]
