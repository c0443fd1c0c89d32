"""Counting what follows each context, and how far to trust the counts. Each case is scored as if left out."""

from typing import NamedTuple

import numpy as np
import scipy

from monitord.events.cases import Cases
from monitord.hmm.summaries import MOST_SURPRISE
from monitord.parameters import Array
from monitord.predictors.base.holding_out import held_out_units
from monitord.predictors.next_activity.backoff import KNOWN_FROM
from monitord.predictors.next_activity.keys import LEVELS, context_keys
from monitord.predictors.next_activity.parameters import NGrams

_FLOOR = 0.2
"""`NGrams.floor`. It also bounds how much the chain, which cannot leave a case out, flatters its own training cases."""
FEWEST = 3
"""Occurrences below which a context is not kept."""
_MOST_CONTEXTS = 10_000
"""On each level."""
_TUNING_STEPS = 20_000
_SELDOM = 0.01
"""Where more cases than this end with new counts, doing so is no sign of a fault."""


class HeldOut(NamedTuple):
    surprise: Array
    """[event] Nats."""
    ending: Array
    """[event] Nats; zero where the case does not end."""
    novel: Array | None = None
    """[event] Its case ends here, with counts of activities that are new. None where that is no sign of a fault."""


class _LeftOut(NamedTuple):
    """[step] Counts over the other cases."""

    context: Array
    step: Array
    kinds: Array
    """Different steps from the context."""

    def chance(self, below: Array, strength: float, discount: float) -> Array:
        own = (self.step - discount).clip(min=0)
        return np.asarray((own + (strength + discount * self.kinds) * below) / (self.context + strength))


class Steps(NamedTuple):
    """A step is an event or, after all of those, an ending."""

    keys: Array
    """[step, level] Of the contexts before it."""
    symbol: Array
    unit: Array
    """What is held out together."""

    @classmethod
    def of(cls, cases: Cases, records: Array) -> "Steps":
        units, _ = held_out_units(cases)
        previous = np.where(np.diff(cases.case, prepend=-1) > 0, -1, np.arange(len(records)) - 1)
        last = _endings(cases)
        # Row -1 of the keys is that of a new case.
        keys = context_keys(records.copy(), previous, _counted(cases))[np.append(previous, last)]
        endings = np.full(len(last), len(cases.activities))
        return cls(keys, np.append(cases.symbols, endings), np.append(units, units[last]))

    def counted(self, settings: NGrams, chosen: Array) -> NGrams:
        """The n-grams of the `chosen` steps."""
        tables = [
            _Level(keys, self.symbol[chosen], len(settings.counted)).table(level)
            for level, keys in enumerate(self.keys[chosen].T)
        ]
        return settings.replace(**_joined(tables))


class _Level:
    """Steps by their contexts on one level."""

    def __init__(self, keys: Array, symbol: Array, end: int) -> None:
        self._keys, self.context, self._sizes = np.unique(keys, return_inverse=True, return_counts=True)
        crowded = len(self._sizes) > _MOST_CONTEXTS
        self.fewest = max(FEWEST, np.sort(self._sizes)[-_MOST_CONTEXTS] + 1 if crowded else 0)
        pairs, self.pair, self._counts = np.unique(
            self.context * (end + 1) + symbol, return_inverse=True, return_counts=True
        )
        self._owner, self._follower = np.divmod(pairs, end + 1)

    def table(self, level: int) -> Array:
        """[4, entry] The level, the key, the follower and its count."""
        owner, counts = self._owner, self._counts
        entries = np.stack([np.full(len(owner), level), self._keys[owner], self._follower, counts])
        return entries[:, np.lexsort([-counts, owner])][:, self._sizes[owner] >= self.fewest]


def fit_ngrams(cases: Cases, records: Array, steps: Steps) -> tuple[NGrams, HeldOut]:
    """`records` [event] are those of a model without n-grams."""
    end, events, last = len(cases.activities), len(records), _endings(cases)
    keys, symbol, unit = steps
    chain = np.append(np.exp(-records["surprise"].astype(float)), records["finished"][last])
    chance = (1 - _FLOOR) * chain + _FLOOR / (end + 1)

    settings, tables = [], []
    for number in range(LEVELS):
        level = _Level(keys[:, number], symbol, end)
        others = _left_out(level.context, level.pair, unit)
        others = _LeftOut(*(np.where(others.context >= level.fewest, each, 0) for each in others))
        settings.append(_tune(others, chance))
        chance = others.chance(chance, *settings[-1])
        tables.append(level.table(number))
    novel = others.step[events:] < KNOWN_FROM  # of the last level, which is that of the counts
    novel_share = (novel.sum() + 1) / (len(novel) + 1)
    strength, discount = np.array(settings).T
    ngrams = NGrams(
        counted=_counted(cases),
        floor=_FLOOR,
        novelty=round(-np.log(novel_share), 3) if novel_share < _SELDOM else 0.0,
        strength=strength,
        discount=discount,
        **_joined(tables),
    )
    known_to_others = _left_out(symbol, symbol, unit).step > 0
    surprise, ending = np.where(known_to_others, -np.log(chance), MOST_SURPRISE), np.zeros(events)
    ending[last] = surprise[events:]
    if not ngrams.novelty or level.fewest > FEWEST:  # a crowded level has dropped counts that are not rare
        return ngrams, HeldOut(surprise[:events], ending)
    return ngrams, HeldOut(surprise[:events], ending, np.isin(np.arange(events), last[novel]))


def _endings(cases: Cases) -> Array:
    """The last events of the cases that ended."""
    return np.flatnonzero(cases.is_last & cases.ended[cases.case])


def _joined(tables: list[Array]) -> dict[str, Array]:
    """The fields of `NGrams` that hold the `_Level.table` of each level."""
    level, key, follower, counts = np.hstack(tables)
    starts = np.flatnonzero(np.append(True, key[1:] != key[:-1])[: len(key)])
    bounds = np.append(starts, len(key))
    return {
        "keys": key[starts],
        "level": level[starts],
        "bounds": bounds,
        "symbols": follower,
        "counts": counts,
    }


def _counted(cases: Cases) -> Array:
    """[activity] Whether cases that have it nearly all have it about as often."""
    pairs, counts = np.unique(cases.symbols * len(cases) + cases.case, return_counts=True)
    groups = np.split(counts, np.flatnonzero(np.diff(pairs // len(cases))) + 1)
    return np.array([np.quantile(each, 0.95) <= np.median(each) + 1 for each in groups], np.int64)


def _left_out(context: Array, pair: Array, unit: Array) -> _LeftOut:
    own_context, own_pair = (
        np.unique(each * (unit.max() + 1) + unit, return_inverse=True)[1] for each in (context, pair)
    )
    size = np.bincount(pair)[pair]
    step = size - np.bincount(own_pair)[own_pair]
    kinds = (
        np.bincount(context, 1 / size)[context] - np.bincount(own_context, (step == 0) / size)[own_context]
    )
    return _LeftOut(np.bincount(context)[context] - np.bincount(own_context)[own_context], step, kinds)


def _tune(others: _LeftOut, below: Array) -> tuple[float, float]:
    """The strength and discount under which left-out steps are likeliest."""
    some = slice(None, None, len(below) // _TUNING_STEPS + 1)
    sample = _LeftOut(*(each[some] for each in others))

    def loss(point: Array) -> float:
        return float(-np.log(sample.chance(below[some], np.exp(point[0]), point[1])).mean())

    # The lower bounds keep some doubt in a process that never surprised, or rarity would lose its scale.
    log_strength, discount = scipy.optimize.minimize(loss, [1.0, 0.5], bounds=[(-1, 10), (0.1, 0.98)]).x
    return round(float(np.exp(log_strength)), 3), round(float(discount), 3)
