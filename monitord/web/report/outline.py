"""The top level of a model: its intentions in the order of the process, and how cases move between them."""

from dataclasses import dataclass

import numpy as np

from monitord.model import Array, Hmm, Model
from monitord.model.description import in_process_order, traffic, typical_in_words

_COLOURS = (
    "#2f6fd0", "#0d8a80", "#c26a08", "#8250c8", "#cf3f5e", "#4d8a1e",
    "#1585b0", "#96603a", "#b83fa3", "#56658a", "#8c7d0a", "#d1502a",
)  # fmt: skip
_NEGLIGIBLE = 0.01


@dataclass(frozen=True, eq=False)
class Intention:
    number: int
    name: str
    states: Array
    """[state] Whether it lies within."""
    typical: list[str]
    reach: float
    """The share of cases that ever come here."""
    begins: float
    """The share of cases that begin here."""
    ends: float
    """The share of cases that end here."""
    onward: list[float]
    """The chance that a visit is followed by each intention, in the order of their numbers."""
    stops: float
    """The chance that a visit ends the case."""

    @property
    def colour(self) -> str:
        return _COLOURS[(self.number - 1) % len(_COLOURS)]


def outline(model: Model) -> list[Intention]:
    hmm = model.hmm
    begins, flow, ending = traffic(hmm)
    ending = ending * model.limits.ends  # the chain of a stream can keep a trace of an ending
    leaving = flow.sum(axis=1) + ending + 1e-300
    order = list(map(hmm.intentions.index, in_process_order(hmm)))
    return [
        Intention(
            number=number,
            name=hmm.intentions[each],
            states=hmm.intention_of == each,
            typical=typical_in_words(hmm, hmm.intention_of == each, most=3),
            reach=_reach(hmm, hmm.intention_of == each),
            begins=begins[each],
            ends=ending[each] / (ending.sum() or 1),
            onward=(flow[each, order] / leaving[each]).tolist(),
            stops=ending[each] / leaving[each],
        )
        for number, each in enumerate(order, 1)
    ]


def _reach(hmm: Hmm, within: Array) -> float:
    outside = hmm.generator[np.ix_(~within, ~within)]
    slight = 1e-12 * (np.abs(hmm.generator).max() or 1.0)  # keeps a chain that never ends solvable
    stays = np.linalg.solve(slight * np.eye(len(outside)) - outside.T, hmm.start[~within])
    return float(hmm.start[within].sum() + stays @ hmm.transition[np.ix_(~within, within)].sum(axis=1))


def usual_route(intentions: list[Intention]) -> list[Intention]:
    """From the usual beginning, always the likeliest move to somewhere new, until ending is likelier."""
    route = [max(intentions, key=lambda each: each.begins)]
    while new := [each for each in intentions if each not in route]:
        chances = {each: route[-1].onward[each.number - 1] for each in new}
        best = max(new, key=chances.__getitem__)
        if chances[best] < max(route[-1].stops, _NEGLIGIBLE):
            break
        route.append(best)
    return route
