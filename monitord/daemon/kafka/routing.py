"""Makes sure that all events of a case reach one partition: by proof, or else by repartitioning.

Keys alone prove nothing, because producers with different partitioners send one key to different partitions.
The proof is that one partitioner explains where every case was found.
"""

import asyncio
import uuid
from collections.abc import Iterable, Sequence

import polars as pl
from aiokafka import TopicPartition

from monitord.daemon.board import Board
from monitord.daemon.kafka import clients
from monitord.daemon.kafka.fetched import Fetched
from monitord.daemon.kafka.partitioners import PARTITIONERS, Partitioner, murmur2
from monitord.daemon.kafka.topics import Topics
from monitord.daemon.opening import Open
from monitord.daemon.settings import KafkaSettings
from monitord.daemon.waiting import uncancelled
from monitord.errors import InputError
from monitord.events.messages.decoder import Decoder
from monitord.events.output.sheets import Sheet

SAMPLED = 500
"""Records from each end of each partition."""
AFRESH = "name a new kafka.changelog_topic and kafka.output_topic, to compute the estimates afresh"


class Placement:
    """The partitioners that explain every case so far. The board lists those that any worker has ruled out."""

    def __init__(self, board: Board, topics: Topics, partitions: int) -> None:
        self._board, self._topics, self.partitions = board, topics, partitions
        self._prefix = f"ruled-out/{topics.changelog}/{topics.events}/{partitions}/"

    @property
    def partitioner(self) -> Partitioner:
        """For events that we write ourselves."""
        return next((PARTITIONERS[name] for name in self._possible()), murmur2)

    async def verify(self, partition: int, estimates: Sheet) -> None:
        """Call it before committing them. A case needs proof once, at its first event here."""
        if self.partitions == 1:
            return
        cases = list(map(str.encode, estimates.take(estimates["index"] == 1).values("case")))
        # Of two workers that rule out different ones at once, the later sees both when its write returns.
        await self.rule_out(self.contradicted(partition, cases, self._possible()))
        if not self._possible():
            raise InputError(
                f"a case may be in several partitions of {self._topics.events}: records are not keyed by case, "
                "producers use different partitioners, or the partition count has changed. "
                f"Set kafka.repartition = true, and {AFRESH}"
            )

    def contradicted(self, partition: int, cases: Sequence[bytes], names: Iterable[str]) -> set[str]:
        return {name for name in names if (PARTITIONERS[name](cases, self.partitions) != partition).any()}

    async def rule_out(self, names: set[str]) -> None:
        if names:
            await self._board.write({self._prefix + name: b"1" for name in names})

    def _possible(self) -> list[str]:
        return [name for name in PARTITIONERS if not self._board.get(self._prefix + name)]


async def choose_input(
    settings: KafkaSettings, board: Board, topics: Topics, partitions: int, open_: Open, decoder: Decoder
) -> str:
    """The topic that the engines read. It is decided once for each changelog, whose offsets refer to it."""
    prefix, sources = f"input/{topics.changelog}/", settings.sources
    forced = settings.repartition or sources != (topics.events,)
    if not board.under(prefix):
        direct = not forced and await _seems_keyed(
            settings, Placement(board, topics, partitions), open_, decoder
        )
        await board.write({prefix + uuid.uuid4().hex: (topics.events if direct else topics.by_case).encode()})
    # Workers that attach at once may disagree. All see the board in one order, so the first entry decides.
    chosen = next(iter(board.under(prefix).values())).decode()
    if chosen != topics.by_case and (forced or chosen != topics.events):
        raise InputError(f"{topics.changelog} holds state from reading {chosen} directly; {AFRESH}")
    return chosen


async def _seems_keyed(settings: KafkaSettings, placement: Placement, open_: Open, decoder: Decoder) -> bool:
    if placement.partitions == 1:
        return True
    contradicted: set[str] = set()
    for partition, records in (await _sample(settings, placement.partitions)).items():
        keys, values = await open_(records)
        decoded = decoder.decode(values, keys)
        cases = decoded.batch["case"].cast(pl.Binary)
        if cases.ne_missing(pl.Series(keys, dtype=pl.Binary).gather(decoded.accepted)).any():
            return False
        contradicted |= placement.contradicted(partition, cases.to_list(), PARTITIONERS)
    if contradicted == PARTITIONERS.keys():
        return False
    await placement.rule_out(contradicted)
    return True


async def _sample(settings: KafkaSettings, count: int) -> dict[int, list[Fetched]]:
    partitions = [TopicPartition(settings.topic, number) for number in range(count)]
    found: dict[int, list[Fetched]] = {}
    async with clients.consumer(settings, fetch_max_wait_ms=20, max_partition_fetch_bytes=2**18) as consumer:
        consumer.assign(partitions)
        firsts, ends = await consumer.beginning_offsets(partitions), await consumer.end_offsets(partitions)
        for newest in False, True:
            starts = {each: max(firsts[each], ends[each] - SAMPLED if newest else 0) for each in partitions}
            stops = {each: min(start + SAMPLED, ends[each]) for each, start in starts.items()}
            for each, start in starts.items():
                consumer.seek(each, start)
            async with asyncio.timeout(clients.DEADLINE_SECONDS):
                while uncancelled() and (
                    unread := [each for each in partitions if await consumer.position(each) < stops[each]]
                ):
                    for each, records in (await consumer.getmany(*unread, timeout_ms=50)).items():
                        found.setdefault(each.partition, []).extend(records[:SAMPLED])
    return found
