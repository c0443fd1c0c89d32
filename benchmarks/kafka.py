"""Kafka in to estimates out, exactly once: `monitord run`, Kafka Streams, Quix Streams, and a loop that only copies.

The model is learned from BPI 2012, whose cases are played over and over, unless --model and --log name others.
Each message has five fields that the model does not read.
Each worker first opens every case, so that its start-up is over before anything is measured.
Kafka Streams then takes --warm-up events more, for its compiler.
Throughput: a backlog appears at once; events per CPU second of the worker, all its threads included.
Latency: from written to readable under read_committed, at half of that worker's own top rate and then at --rates.
The worker `levels` is monitord with two service levels, one in business hours, and two rules.
For throughput, Kafka Streams commits every second and Quix every 5 s, its default. Their events per second include
the wait for the last commit, so they mean little in a short run. For latency, both commit at --peer-commit-seconds.
"""

import asyncio
import itertools
import statistics
import sys
import tempfile
import time
import uuid
from contextlib import ExitStack, asynccontextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec
import numpy as np
import psutil
from aiokafka import TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import (
    GroupCoordinatorNotAvailableError,
    GroupLoadInProgressError,
    NotCoordinatorForGroupError,
)

import monitord
from benchmarks import data
from monitord.daemon.messages.records import Records
from monitord.daemon.runtime.tuning import quieten_collector
from monitord.daemon.settings import KafkaSettings
from monitord.daemon.stores.kafka.client import connections
from monitord.daemon.stores.kafka.client.cluster import LATEST
from monitord.daemon.stores.kafka.client.partitioners import murmur2
from monitord.daemon.stores.kafka.client.reader import Reader
from monitord.daemon.stores.kafka.client.writer import SizeLimits
from monitord.daemon.stores.kafka.topics import Blueprint, ensure
from monitord.events.column_spec import ACTIVITY_SEPARATOR
from monitord.model.model import Model
from tests.kafka import running_broker

WORKERS = "monitord", "levels", "streams", "quix", "copy"
COMMIT_SECONDS = {"streams": 1, "quix": 5}
MOST_LIKELY_END = 0.05
LEVELS = """
[cases]
hours.office = {{ timezone = "Europe/Amsterdam", open = {{ Mon-Fri = "09:00-17:00" }} }}
service_levels = [
    {{ name = "Whole", within = "30d" }},
    {{ name = "Part", from = "{first}", to = "{common}", within = "3d", hours = "office" }},
]
rules = [
    {{ name = "Once", at_most = 1, of = "{first}" }},
    {{ name = "In order", never = "{common}", without = "{first}" }},
]
"""


def workload(model, cases, events):
    """`cases` opening events, then `events` more. Cases follow the model, but keep away from its endings."""
    hmm, columns, random = model.hmm, model.columns, np.random.default_rng(0)

    def draw(weights):
        cumulative = weights.cumsum(axis=1)
        return (cumulative < random.random((len(weights), 1)) * cumulative[:, -1:]).sum(axis=1)

    onward = (hmm.transition + 1e-12) * (hmm.end <= max(MOST_LIKELY_END, hmm.end.min()))
    parts = [
        dict(zip(columns.activity, symbol.rsplit(ACTIVITY_SEPARATOR, len(columns.activity) - 1), strict=True))
        for symbol in hmm.activities.symbols
    ]
    keys, values = [], []
    states, clock = draw(np.tile(hmm.start, (cases, 1))), datetime(2024, 1, 1, tzinfo=UTC)
    while len(keys) < cases + events:
        symbols = draw(hmm.activities.probabilities[states]).tolist()
        for case in random.permutation(cases).tolist():
            clock += timedelta(microseconds=100)
            keys.append(b"case-%d" % case)
            event = {columns.case: f"case-{case}", **parts[symbols[case]], columns.time: clock}
            values.append(msgspec.json.encode(event))
        states = draw(onward[states])
    return Records(keys[: cases + events], values[: cases + events])


def unread(number):
    """Fields of a message that no worker needs."""
    return {
        "message_id": f"{number * 2654435761 % 2**48:012x}",
        "user": f"user-{number % 997}",
        "region": ("north", "east", "south", "west")[number % 4],
        "amount": number % 100_000 / 4,
        "retried": False,
    }


def replayed(model, log, cases, events):
    """Like `workload`, from the real cases of `log`: `cases` run side by side, and a new one follows each that ends."""
    columns, random = model.columns, np.random.default_rng(0)
    traces = (
        monitord.read(log, columns).events.group_by("case", maintain_order=True).agg("activity")["activity"]
    )
    traces, numbers = traces.to_list(), itertools.count()

    def lane():
        for number in numbers:
            for activity in traces[number % len(traces)]:
                parts = activity.rsplit(ACTIVITY_SEPARATOR, len(columns.activity) - 1)
                yield {columns.case: f"case-{number}", **dict(zip(columns.activity, parts, strict=True))}

    lanes, keys, values, clock = [lane() for _ in range(cases)], [], [], datetime(2024, 1, 1, tzinfo=UTC)
    while len(keys) < cases + events:
        for place in random.permutation(cases).tolist():
            clock += timedelta(microseconds=10)
            event = next(lanes[place])
            keys.append(event[columns.case].encode())
            values.append(msgspec.json.encode(event | {columns.time: clock} | unread(len(keys))))
    return Records(keys[: cases + events], values[: cases + events])


def levels_for(hmm):
    first, common = (
        hmm.activities.symbols[(states @ hmm.activities.probabilities).argmax()]
        for states in (hmm.start, hmm.occupancy)
    )
    return LEVELS.format(first=first, common=common)


@asynccontextmanager
async def administering(brokers):
    admin = AIOKafkaAdminClient(bootstrap_servers=brokers)
    await admin.start()
    try:
        yield admin
    finally:
        await admin.close()


class Trial:
    """One worker on topics of its own."""

    def __init__(self, worker, options, records):
        self.worker, self.options, self.records = worker, options, records
        self.topic = f"bench-{worker}-{uuid.uuid4().hex[:8]}"
        self.outputs = [TopicPartition(f"{self.topic}.estimates", each) for each in range(options.partitions)]
        self.places = murmur2(records.keys, options.partitions)
        self.first = options.cases + (options.warm_up if worker == "streams" else 0)
        """The events that it takes before anything is measured."""
        self.settings = KafkaSettings(brokers=options.kafka)

    async def throughput(self):
        """Events per CPU second, and per second."""
        last = self.first + self.options.events
        async with self.running(COMMIT_SECONDS.get(self.worker, 0)) as (admin, _):
            async with (
                connections.writer(self.settings, SizeLimits(), f"{self.topic}-backlog") as writer,
                writer.transaction(),
            ):
                await self.write(writer, self.first, last)
                cpu, began = self.cpu_seconds(), time.monotonic()
            await self.committed(admin, last)
            cpu, wall = self.cpu_seconds() - cpu, time.monotonic() - began
            # Nobody is credited with work that they did not deliver.
            await self.arrivals(last, dict.fromkeys(self.outputs, 0))
        return self.options.events / cpu, self.options.events / wall

    async def latencies(self, rates):
        """For each rate in turn, the 99th percentile in seconds and the share of a core."""
        found, first = [], self.first
        async with self.running(self.options.peer_commit_seconds) as (_, writer):
            for rate in rates:
                count = min(self.options.events, int(rate * self.options.latency_seconds))
                found += await self.steady(writer, first, count, rate)
                first += count
        return found

    async def steady(self, writer, first, count, rate):
        async with connections.cluster(self.settings) as cluster:
            start = await cluster.offsets(self.outputs, LATEST)
        reader = asyncio.create_task(self.arrivals(count, start))
        await asyncio.sleep(1)
        written, sent, cpu, began = np.empty(count), 0, self.cpu_seconds(), time.monotonic()
        while sent < count:
            await asyncio.sleep(0.005)
            due = min(count, int((time.monotonic() - began) * rate))
            written[sent:due] = time.monotonic()
            await self.write(writer, first + sent, first + due)
            sent = due
        waits = await reader - written[np.argsort(self.places[first : first + count], kind="stable")]
        return np.quantile(waits, 0.99), (self.cpu_seconds() - cpu) / (time.monotonic() - began)

    @asynccontextmanager
    async def running(self, commit_seconds):
        shared = ["--kafka", self.options.kafka, "--topic", self.topic, "--model", self.options.model]
        if self.worker in ("monitord", "levels"):
            command = [Path(sys.executable).with_name("monitord"), "run", "--group", self.topic]
            command += [
                "--listen",
                "127.0.0.1:0",
                *(["-c", self.options.levels] if self.worker == "levels" else []),
            ]
        else:
            command = [sys.executable, "-m", "benchmarks.kafka_peers", self.worker]
            command += ["--commit-seconds", str(commit_seconds)]
        async with (
            administering(self.options.kafka) as admin,
            connections.cluster(self.settings) as cluster,
            connections.writer(self.settings, SizeLimits()) as writer,
        ):
            await ensure(
                cluster, dict.fromkeys([self.topic, self.outputs[0].topic], Blueprint(len(self.outputs)))
            )
            await self.write(writer, 0, self.first)
            with tempfile.TemporaryDirectory() as folder, tempfile.NamedTemporaryFile() as self.log:
                self.process = psutil.Popen([*command, *shared, "--state-dir", folder], stderr=self.log)
                try:
                    await self.committed(admin, self.first)
                    yield admin, writer
                finally:
                    if self.process.poll() is None:
                        self.process.kill()
                    self.process.wait()
            await admin.delete_topics([name for name in await admin.list_topics() if self.topic in name])

    async def write(self, writer, start, end):
        shares = {
            each: start + np.flatnonzero(self.places[start:end] == each) for each in range(len(self.outputs))
        }
        await asyncio.gather(
            *(
                writer.send(self.topic, each, self.records.at(rows.tolist()))
                for each, rows in shares.items()
                if len(rows)
            )
        )

    async def committed(self, admin, count):
        """Until it has committed the first `count` records."""
        ends = np.bincount(self.places[:count]).tolist()
        while True:
            self.check_alive()
            await asyncio.sleep(0.1)
            with suppress(
                GroupCoordinatorNotAvailableError, NotCoordinatorForGroupError, GroupLoadInProgressError
            ):
                offsets = (await admin.list_consumer_group_offsets(self.topic)).items()
                found = {
                    source.partition: each.offset for source, each in offsets if source.topic == self.topic
                }
                if all(found.get(partition, 0) >= end for partition, end in enumerate(ends)):
                    return

    async def arrivals(self, count, start):
        """When each of the next `count` event records became readable, one partition after another."""
        times = {each: [] for each in self.outputs}
        async with connections.cluster(self.settings) as cluster, Reader(cluster, start) as reader:
            while (arrived := sum(map(len, times.values()))) < count:
                self.check_alive()
                polled, now = await reader.poll(1), time.monotonic()
                for output, records in polled.items():
                    events = sum(
                        self.worker == "copy" or b'"trigger":"event"' in each.value for each in records
                    )
                    times[output] += [now] * events
        if arrived > count:
            sys.exit(f"{self.worker} wrote {arrived} estimates for {count} events")
        return np.concatenate(list(times.values()))

    def cpu_seconds(self):
        return sum(self.process.cpu_times()[:2])

    def check_alive(self):
        if self.process.poll() is not None:
            sys.exit(f"{self.worker} ended:\n{Path(self.log.name).read_text()}")


async def measure(options):
    model = Model.load(options.model)
    spare = int(sum(options.rates) * options.latency_seconds)
    records = replayed(model, options.log, options.cases, options.warm_up + options.events + spare)
    quieten_collector()
    runs = {worker: [] for worker in options.workers}
    for _ in range(options.runs):
        for worker, results in runs.items():
            per_cpu, per_second = await Trial(worker, options, records).throughput()
            paced = await Trial(worker, options, records).latencies([per_second / 2, *options.rates])
            results.append((per_cpu, per_second, *paced))
            print(worker, *(f"{figure:,.3f}" for figure in results[-1]), file=sys.stderr)

    medians = {worker: list(map(statistics.median, zip(*each, strict=True))) for worker, each in runs.items()}
    print(
        f"{model.hmm.size} states, {options.cases:,} cases, {options.events:,} events, "
        f"{options.partitions} partitions, {options.runs} runs\n"
    )
    header = ["Worker", "Events per CPU second", "Events per second", "At half that: p99, share of a core"]
    data.print_table(
        [*header, *(f"At {rate:,} a second" for rate in options.rates)],
        (
            [worker, f"{per_cpu:,.0f}", f"{per_second:,.0f}"]
            + [f"{p99 * 1000:,.0f} ms, {core:.0%}" for p99, core in zip(paced[::2], paced[1::2], strict=True)]
            for worker, (per_cpu, per_second, *paced) in medians.items()
        ),
    )
    if ours := medians.pop("monitord", None):
        ratios = (f"{ours[0] / figures[0]:.2f}x {peer}" for peer, figures in medians.items())
        print(f"\nPer CPU second, monitord takes {', '.join(ratios)}.")


def main():
    parser = data.parser(__doc__)
    parser.add_argument("--model", help="an activity model with times")
    parser.add_argument("--log", help="the cases to play")
    parser.add_argument("--kafka", help="HOST:PORT; by default a broker is started for the run")
    parser.add_argument("--workers", nargs="+", choices=WORKERS, default=WORKERS)
    parser.add_argument("--cases", type=int, default=50_000)
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--warm-up", type=int, default=1_000_000)
    parser.add_argument("--partitions", type=int, default=12)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--rates", type=int, nargs="+", default=[5000, 10], help="in events a second")
    parser.add_argument("--latency-seconds", type=float, default=10)
    parser.add_argument("--peer-commit-seconds", type=float, default=0.05)
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        options.log = options.log or options.data / data.LOGS["BPI 2012"][0]
        if not options.model:
            options.model = folder / "model"
            monitord.train(options.log).save(options.model)
        options.levels = folder / "levels.toml"
        options.levels.write_text(levels_for(Model.load(options.model).hmm))
        options.kafka = options.kafka or stack.enter_context(running_broker(folder / "broker"))
        asyncio.run(measure(options))


if __name__ == "__main__":
    main()
