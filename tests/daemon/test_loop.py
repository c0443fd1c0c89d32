"""The worker loop against a store in memory, so that any crash or race replays in milliseconds."""

import asyncio
import gc
import itertools
import json
from contextlib import asynccontextmanager

import pytest

from monitord.daemon.control.store import ControlStore
from monitord.daemon.messages.records import Records
from monitord.daemon.processing.commit import Checkpoint, InputBatch
from monitord.daemon.processing.processor import Processor
from monitord.daemon.settings import Settings
from monitord.daemon.waiting import Unavailable, until
from monitord.daemon.worker import loop
from monitord.daemon.worker.partitions import Partitions
from monitord.daemon.worker.store import PartitionStore
from monitord.daemon.worker.worker import Worker
from monitord.engine import Engine
from monitord.events.output.writers import json_lines
from tests.daemon.processing import process
from tests.models import order_log, order_model

STEPS = "fenced", "restored", "fetched", "processed", "committed"
BATCH, BROKEN = 20, b"{"
LOG = order_log(6).drop("intention")
LINES = [*json_lines(LOG).splitlines(), BROKEN]


class MemoryControl(ControlStore):
    async def write(self, entries):
        self.apply(entries)

    async def sync(self):
        pass


class Durable:
    """What outlives every owner. `after(step)` is awaited after each step of the loop."""

    def __init__(self, after):
        self.after, self.owner, self.control = after, None, MemoryControl()
        self.state, self.offset, self.estimates, self.parked = {}, None, [], []

    @asynccontextmanager
    async def open(self):
        self.owner = store = MemoryStore(self)
        await self.after("fenced")
        yield store


class MemoryStore(PartitionStore):
    def __init__(self, durable):
        self.durable = durable

    async def restore(self):
        durable, self.position = self.durable, self.durable.offset or 0
        checkpoint = Checkpoint(dict(durable.state), self.position, moved=durable.offset is None)
        await durable.after("restored")
        return checkpoint

    async def fetch(self):
        await asyncio.sleep(0)
        start, values = self.position, LINES[self.position : self.position + BATCH]
        self.position += len(values)
        if values:
            await self.durable.after("fetched")
        return InputBatch(Records((), values), start, self.position)

    def past(self, processor):
        raise AssertionError("the settings never change here")

    async def commit(self, commit):
        durable = self.durable
        await durable.after("processed")
        if durable.owner is not self:
            raise Unavailable("fenced")
        durable.state = {
            key: value for key, value in {**durable.state, **commit.state}.items() if value is not None
        }
        durable.offset = commit.offset
        durable.estimates += commit.estimates.dicts()
        durable.parked += commit.parked.values
        durable.control.apply(commit.control)
        await durable.after("committed")


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs `scenario(durable, join)`, where `join` starts a worker. Returns what is durable once all is read."""
    monkeypatch.setattr(loop, "RETRY_SECONDS", 0)
    settings = Settings(state_dir=tmp_path, history={"enabled": False})

    def run(after, scenario=lambda durable, join: join()):
        async def main():
            durable, started = Durable(after), []

            async def join():
                worker = Worker(settings, durable.control, order_model())
                started.append(partitions := Partitions(worker))
                await partitions.assign({0: durable.open})
                return worker, partitions

            async with asyncio.timeout(120):
                await scenario(durable, join)
                await until(lambda: durable.offset == len(LINES))
                for each in started:
                    await each.release()
            return durable

        return asyncio.run(main())

    return run


def assert_exactly_once(durable):
    assert durable.estimates == Engine(order_model()).process(LOG).estimates.to_dicts()
    assert [json.loads(each)["value"].encode() for each in durable.parked] == [BROKEN]


def at(step, occasion, act):
    """Awaits `act` the so-manieth time that the loop passes `step`."""
    passed = itertools.count()

    async def after(reached):
        if reached == step and next(passed) == occasion:
            after.struck = True
            await act()

    after.struck = False
    return after


async def crash():
    raise Unavailable("crashed")


@pytest.mark.parametrize(
    ("step", "occasion"),
    [(step, occasion) for step in STEPS for occasion in range(4 if step in STEPS[2:] else 1)],
)
def test_a_crash_between_any_two_steps_loses_and_repeats_nothing(run, step, occasion):
    assert_exactly_once(run(after := at(step, occasion, crash)))
    assert after.struck


@pytest.mark.parametrize("step", STEPS)
def test_a_worker_that_wakes_after_another_took_over_commits_nothing_stale(run, step):
    frozen, thawed = asyncio.Event(), asyncio.Event()

    async def freeze():
        frozen.set()
        await thawed.wait()

    async def scenario(durable, join):
        await join()
        await frozen.wait()
        _, successor = await join()
        await until(lambda: durable.offset == len(LINES))
        await successor.release()
        thawed.set()
        await asyncio.sleep(0.01)

    assert_exactly_once(run(at(step, int(step in STEPS[2:]), freeze), scenario))


def test_a_fault_in_processing_is_undone_and_stops_nothing(run, monkeypatch):
    process, calls = Processor.process, itertools.count()

    def faulty(self, *arguments):
        commit = process(self, *arguments)
        return 1 / 0 if next(calls) == 1 else commit

    monkeypatch.setattr(Processor, "process", faulty)
    assert_exactly_once(run(at("", 0, crash)))


@pytest.mark.parametrize(("step", "is_stored"), [("processed", False), ("committed", True)])
def test_after_a_command_fails_memory_agrees_with_the_store(run, step, is_stored):
    async def scenario(durable, join):
        worker, partitions = await join()
        await until(lambda: durable.offset == len(LINES))
        before, case, durable.after = worker.processors[0], LOG["case"][0], at(step, 0, crash)
        with pytest.raises(Unavailable):
            await partitions.execute(lambda processor: processor.erase(case))
        await until(lambda: worker.processors.get(0, before) is not before)
        assert worker.processors[0].engine.latest([case]).is_empty() == is_stored

    assert_exactly_once(run(at("", 0, crash), scenario))


def test_a_former_leader_cannot_write(run):
    async def scenario(durable, join):
        _, former = await join()
        await until(lambda: durable.offset == len(LINES))
        await former.commit_as_leader({"first": b"1"})
        async with durable.open():
            with pytest.raises(Unavailable):
                await former.commit_as_leader({"second": b"1"})

    assert run(at("", 0, crash), scenario).control.under("") == {"first": b"1"}


def test_a_batch_is_freed_without_the_collector_which_the_daemon_rarely_runs(tmp_path):
    class Line(bytes):
        def __del__(self):
            freed.append(len(self))

    freed, processor = [], Processor(Checkpoint(), order_model(), Settings(state_dir=tmp_path))
    process(processor, LINES)  # compiling a kernel leaves cycles
    gc.disable()
    try:
        assert len(process(processor, list(map(Line, LINES))).parked.values) == 1
        assert len(freed) == len(LINES)
    finally:
        gc.enable()
