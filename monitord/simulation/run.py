"""One run of a process, as discrete events."""

from collections.abc import Generator
from typing import Any, NamedTuple

import numpy as np
import simpy

from monitord.simulation.parts import Interruption
from monitord.simulation.process import Process

Events = Generator[simpy.Event, Any, None]


class SuperActivity(NamedTuple):
    """The activities under way at one time, in the order of the file."""

    activities: tuple[str, ...]
    stopped_by: tuple[str | None, ...]
    """For each, the interruption that holds it up."""

    @property
    def running(self) -> tuple[str, ...]:
        return tuple(name for name, cause in zip(*self, strict=True) if cause is None)

    @property
    def name(self) -> str:
        return " + ".join(f"{name} ({cause})" if cause else name for name, cause in zip(*self, strict=True))


class Run:
    """An activity takes all that it needs at once, so none can deadlock, and keeps it while interrupted."""

    def __init__(self, process: Process, work: dict[str, float], random: np.random.Generator) -> None:
        """`work`: the seconds that each activity takes if nothing interrupts it."""
        self._process, self._work, self._random = process, work, random
        self._world = simpy.Environment()
        self._finished = self._world.event()
        self._free = dict(process.resources)
        self._awaited = {name: set(each.after) for name, each in process.activities.items()}
        self._queue: list[str] = []
        self._under_way: dict[str, simpy.Process] = {}
        self._stoppages: dict[str, simpy.Event] = {}
        self._changes: dict[float, SuperActivity] = {}

    def play(self) -> dict[float, SuperActivity]:
        """What is under way from each time on. At the last time that is nothing."""
        for name, interruption in self._process.interruptions.items():
            self._world.process(self._interrupt(name, interruption))
        self._start_what_can()
        self._world.run(self._finished)
        return self._changes

    def _start_what_can(self) -> None:
        for name in [name for name, awaited in self._awaited.items() if not awaited]:
            del self._awaited[name]
            self._queue.append(name)
        for name in list(self._queue):
            needs = self._process.activities[name].needs
            if all(self._free[resource] >= need for resource, need in needs.items()):
                self._queue.remove(name)
                self._hold(name, 1)
                self._under_way[name] = self._world.process(self._perform(name))
        self._note()
        if not self._under_way:
            self._finished.succeed()

    def _hold(self, name: str, sign: int) -> None:
        for resource, need in self._process.activities[name].needs.items():
            self._free[resource] -= sign * need

    def _perform(self, name: str) -> Events:
        left = self._work[name]
        while left > 0:
            since, cause = self._world.now, self._cause(name)
            try:
                yield self._stoppages[cause] if cause else self._world.timeout(left)
                left = left if cause else 0
            except simpy.Interrupt:
                left -= 0 if cause else self._world.now - since
        del self._under_way[name]
        self._hold(name, -1)
        for awaited in self._awaited.values():
            awaited.discard(name)
        self._start_what_can()

    def _interrupt(self, name: str, interruption: Interruption) -> Events:
        while True:
            yield self._world.timeout(self._random.exponential(interruption.every))
            self._stoppages[name] = self._world.timeout(interruption.quantiles(self._random.random(1)).item())
            for activity, performance in self._under_way.items():
                if self._cause(activity) == name:
                    performance.interrupt()
            self._note()
            yield self._stoppages[name]
            del self._stoppages[name]
            self._note()

    def _cause(self, activity: str) -> str | None:
        for name in self._stoppages:
            stops = self._process.interruptions[name].stops
            if stops is None or activity in stops:
                return name
        return None

    def _note(self) -> None:
        names = tuple([name for name in self._work if name in self._under_way])
        now = SuperActivity(names, tuple(map(self._cause, names)))
        if now != next(reversed(self._changes.values()), None):
            self._changes[self._world.now] = now
