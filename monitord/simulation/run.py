"""One run of a process, as discrete events."""

from collections.abc import Generator
from typing import Any, NamedTuple

import numpy as np
import simpy

from monitord.simulation.parts import Interruption, Lasting
from monitord.simulation.process import Process
from monitord.simulation.routing import Routing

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

    def __init__(
        self, process: Process, routing: Routing, work: dict[str, float], random: np.random.Generator
    ) -> None:
        """`work`: the seconds that each activity takes the first time, if nothing interrupts it."""
        self._process, self._routing, self._work, self._random = process, routing, dict(work), random
        self._world = simpy.Environment()
        self._finished = self._world.event()
        self._free = dict(process.resources)
        self._unreached = set(process.activities)
        self._done: dict[str, str | None] = {}  # with what each chose
        self._overtaken: set[str] = set()  # under way when the run went back, so to be done again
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
        while (name := next(filter(self._is_due, self._process.activities), None)) is not None:
            self._unreached.remove(name)
            chance = self._process.activities[name].chance
            if chance == 1 or self._random.random() < chance:
                self._queue.append(name)
            else:
                self._done[name] = self._routing.choose(name, True, self._random)
        for name in list(self._queue):
            needs = self._process.activities[name].needs
            is_free = all(self._free[resource] >= need for resource, need in needs.items())
            if is_free and name not in self._under_way:
                self._queue.remove(name)
                self._hold(name, 1)
                self._under_way[name] = self._world.process(self._perform(name))
        self._note()
        if not self._under_way:
            self._finished.succeed()

    def _is_due(self, name: str) -> bool:
        choosers = self._routing.chosen_by[name]
        return (
            name in self._unreached
            and all(each in self._done for each in self._process.activities[name].after)
            and (not choosers or name in map(self._done.get, choosers))
        )

    def _go_on_from(self, name: str) -> None:
        self._done[name] = chosen = self._routing.choose(name, False, self._random)
        if chosen and (again := self._routing.returns.get((name, chosen))):
            self._go_back(chosen, again)

    def _go_back(self, target: str, again: set[str]) -> None:
        self._done = {name: chosen for name, chosen in self._done.items() if name not in again}
        self._queue = [*(name for name in self._queue if name not in again), target]
        self._unreached = (self._unreached | again) - {target}
        self._overtaken |= again.intersection(self._under_way)
        # A choice that led into the loop by another way is spent.
        entrances = set(filter(self._is_due, again))
        self._done = {name: None if chosen in entrances else chosen for name, chosen in self._done.items()}

    def _hold(self, name: str, sign: int) -> None:
        for resource, need in self._process.activities[name].needs.items():
            self._free[resource] -= sign * need

    def _perform(self, name: str) -> Events:
        left = self._work.pop(name, None) or self._draw(self._process.activities[name])
        while left > 0:
            since, cause = self._world.now, self._cause(name)
            try:
                yield self._stoppages[cause] if cause else self._world.timeout(left)
                left = left if cause else 0
            except simpy.Interrupt:
                left -= 0 if cause else self._world.now - since
        del self._under_way[name]
        self._hold(name, -1)
        if name in self._overtaken:
            self._overtaken.remove(name)
        else:
            self._go_on_from(name)
        self._start_what_can()

    def _draw(self, lasting: Lasting) -> float:
        return float(lasting.quantiles(self._random.random(1)).item())

    def _interrupt(self, name: str, interruption: Interruption) -> Events:
        while True:
            yield self._world.timeout(self._random.exponential(interruption.every))
            self._stoppages[name] = self._world.timeout(self._draw(interruption))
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
        names = tuple([name for name in self._process.activities if name in self._under_way])
        now = SuperActivity(names, tuple(map(self._cause, names)))
        if now != next(reversed(self._changes.values()), None):
            self._changes[self._world.now] = now
