"""Growing the hierarchy: coherent intentions first, then leaves wherever they explain the most."""

from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace

import numpy as np

from monitord.inference.smoothing import Counts, Traces
from monitord.model import Array
from monitord.model.hierarchy import Level
from monitord.training.trainer import Progress
from monitord_splitting import Settings
from monitord_splitting.emitters import Emitter
from monitord_splitting.fitting import Fit, Objective, frequencies
from monitord_splitting.search import Search
from monitord_splitting.traces import event_count, sample, visits

_SAMPLE_EVENTS = 6_000
# The top level weighs its prior as if the log had at most this many events, about as many as the paper's.
_REFERENCE_EVENTS = 3_000
_FEW_INTENTIONS = 3


@dataclass
class Node:
    """A level: the chain that runs during the visits to one state of the level above."""

    traces: Traces
    search: Search
    """Works on a sample of `traces`."""
    fit: Fit
    depth: int
    larger: Fit | None = None
    """The next split, if one is worth making."""
    children: dict[int, "Node"] = field(default_factory=dict)

    @property
    def gain(self) -> float:
        """What the next split would add to the score of all `traces`."""
        scale = event_count(self.traces) / event_count(self.search.objective.traces)
        return scale * (self.larger.score - self.fit.score) if self.larger else 0.0

    def level(self) -> Level:
        """With numbers for names."""
        start, transition, end = frequencies(self.fit.counts)
        children = tuple(child and child.level() for child in self._divided())
        for state in np.flatnonzero([child is not None for child in children]):
            # Staying in a divided state is now a matter of its own chain.
            transition[state, state] = 0
        leaving = transition.sum(axis=1) + end
        names = tuple(map(str, range(self.fit.size)))
        return Level(names, start, transition / leaving[:, None], end / leaving, children)

    def leaf_mass(self) -> Iterator[Array]:
        """[row] for each leaf, depth first."""
        for state, child in enumerate(self._divided()):
            yield from child.leaf_mass() if child else [self.fit.counts.mass[:, state]]

    def _divided(self) -> list["Node | None"]:
        children = map(self.children.get, range(self.fit.size))
        return [child if child and child.fit.size > 1 else None for child in children]


@dataclass(frozen=True)
class Grower:
    emitter: Emitter
    settings: Settings
    rng: np.random.Generator
    pool: Executor
    progress: Progress

    def grow(self, traces: Traces) -> Node:
        root = self._intentions(traces)
        leaves, growing = root.fit.size, self._descend(root)
        while growing and leaves < self.settings.max_leaves:
            node = growing.pop(int(np.argmax([each.gain for each in growing])))
            assert node.larger
            node.fit, leaves = node.larger, leaves + 1
            self.progress(f"splitting: {root.fit.size} intentions, {leaves} leaves")
            growing += [node] if self._look_ahead(node) else self._descend(node)
        return root

    def _intentions(self, traces: Traces) -> Node:
        """The top level. Changes of state cost extra, which makes phases of states."""
        root = self._node(traces, depth=1)
        objective = root.search.objective
        omega1 = objective.omega1 * max(1.0, event_count(objective.traces) / _REFERENCE_EVENTS)
        # Short cases cannot pay the full price, so it drops until there are a few intentions.
        for share in (1.0, 0.5, 0.25, 0.0):
            objective = replace(objective, omega1=omega1, switch_cost=share * self.settings.coherence)
            root.search = replace(root.search, objective=objective)
            root.fit = objective.improve(root.fit.counts, 10)
            most = self.settings.max_leaves if share == 1 else min(_FEW_INTENTIONS, self.settings.max_leaves)
            while root.fit.size < most and (larger := self._look_ahead(root)):
                root.fit = larger
                self.progress(f"splitting: {root.fit.size} intentions")
            if root.fit.size >= _FEW_INTENTIONS:
                break
        return root

    def _node(self, traces: Traces, depth: int) -> Node:
        few = sample(traces, _SAMPLE_EVENTS, self.rng)
        objective = Objective(few, self.emitter, self.settings.omega1, self.settings.omega2)
        return Node(traces, Search(objective, self.rng, self.pool), objective.one_state(), depth)

    def _look_ahead(self, node: Node) -> Fit | None:
        node.larger = None
        if node.fit.size < self.settings.max_intentions:
            node.fit, node.larger = node.search.grow(node.fit)
        return node.larger

    def _descend(self, node: Node) -> list[Node]:
        """Gives each state of a finished level a level of its own. Returns those that are worth splitting."""
        if node.depth == self.settings.max_depth or node.fit.size == 1:
            return []
        whole = replace(node.search.objective, traces=node.traces)
        counts: Counts = whole.improve(node.fit.counts, 3, revive=True).counts
        node.fit = node.fit._replace(counts=counts)
        path = whole.path(counts)
        for state in np.unique(path).tolist():
            node.children[state] = self._node(visits(node.traces, path, state), node.depth + 1)
        return [child for child in node.children.values() if self._look_ahead(child)]
