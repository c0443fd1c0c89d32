"""Finds the rules that held, drops those that follow from others or may be accidents, and ranks the rest.

The forms are precedence, response, absence and not-coexistence of the language Declare, and separation of duties.
"""

from collections.abc import Iterator
from itertools import compress, zip_longest
from typing import Any

import numpy as np
import polars as pl
import scipy

from monitord.events.cases import Cases
from monitord.events.column_spec import without_lifecycle
from monitord.model import Array
from monitord.training.suggestions.facts import Suggestion
from monitord.training.suggestions.occurrences import Occurrences
from monitord.training.suggestions.resources import resources_of
from monitord.units import DAY, HOUR, MINUTE, YEAR

_FEWEST_CASES = 30
_ACCIDENTS = 0.05
"""How many rules of one form may be expected to hold by chance alone."""
_MOST = 25
"""So that all can be pasted into the settings, beside a few others."""
_LONGEST_NAME = 90
_MOST_ACTIVITIES = 2000
"""The tables of pairs grow with its square."""
_ALWAYS = 0.99
"""A rule about the step that opens this share of cases is trivial."""
_ERAS = 10
_MAYBE_OPEN = 0.1
_SLACK = 1.25
"""On the longest wait seen, which a later case is likely to pass by a little."""
_LONGEST_WAIT = 10 * YEAR
_FEWEST_HEADLESS = 10
_FEWEST_PEOPLE = 3
_MINOR = 0.01
"""The weight of a rule about steps that come at once, as when a system writes both."""

Ranked = tuple[float, Suggestion]


def suggest_rules(cases: Cases) -> list[Suggestion]:
    """Best first, with the forms taking turns. The `cases` that are open must be marked so."""
    if not (cases.columns.activity and cases.ended.any()) or len(cases.activities) > _MOST_ACTIVITIES:
        return []
    miner = _Miner(cases)
    forms = miner.precedence(), miner.separation(), miner.exclusion(), miner.once(), miner.response()
    ranked = [sorted(form, key=lambda each: -each[0]) for form in forms]
    turns = [each for turn in zip_longest(*ranked) for each in turn if each]
    best = [suggestion for _, suggestion in sorted(turns, key=lambda each: each[0] < _MINOR)][:_MOST]
    names = [each.rule["name"] for each in best]
    for number, (name, each) in enumerate(zip(names, best, strict=True), 1):
        if len(name) > _LONGEST_NAME or names.count(name) > 1:
            each.rule["name"] = f"{name[:_LONGEST_NAME]}… ({number})"
    return best


class _Miner:
    """Each form gives its rules with a weight from 0 to 1."""

    def __init__(self, cases: Cases) -> None:
        self._cases, self._log = cases, Occurrences(cases)
        self._names, symbols = self._log.names, self._log.symbols
        self._all = self._log.pairs(np.ones(len(cases), bool))
        self._count = self._all.both.diagonal()
        headless = _headless(cases, symbols)
        self._whole = self._log.pairs(~headless) if headless.any() else self._all
        count = self._whole.both.diagonal()
        self._needs = ((self._whole.preceded == count) & (count >= _FEWEST_CASES)).T
        """[b, a] Never `b` without `a`."""
        self._opens = (
            np.bincount(symbols[cases.bounds[:-1][~headless]], minlength=len(count)) / (~headless).sum()
        )
        place = (np.arange(len(symbols)) - cases.bounds[cases.case] + 1) / cases.lengths[cases.case]
        self._stakes = np.sqrt(self._count / len(cases)) * np.bincount(symbols, place) / np.bincount(symbols)
        """[name] What is common and comes late in a case, such as a payment, matters most."""
        self._at_once = min(MINUTE, cases.gaps.mean() / 100) if cases.columns.time else 0
        self._evidence = np.log(len(count) ** 2 / _ACCIDENTS)
        """Nats by which a rule about a pair must be unlikely to hold by chance."""

    def precedence(self) -> Iterator[Ranked]:
        count = self._whole.both.diagonal()
        # By chance, `a` comes before an activity as often as it comes before any.
        chance = self._whole.preceded.sum(axis=1) / (count.sum() - count).clip(min=1)
        is_clear = np.outer(count, -np.log(chance.clip(min=1e-9))) >= self._evidence
        for b, a in np.argwhere(_reduced(self._needs) & is_clear & (self._opens < _ALWAYS)):
            # A step that some cases never pass is a gate.
            weight = self._stakes[b] * (1 - 0.8 * self._count[a] / len(self._cases)) * self._deliberate(a, b)
            never, without = self._names[b], self._names[a]
            rule = {"name": f"No {never} without {without}", "never": never, "without": without}
            yield weight, _suggestion(rule, count[b], self._count[b] - self._all.preceded[a, b])

    def response(self) -> Iterator[Ranked]:
        cases = self._cases
        if not cases.columns.time:
            return
        over = self._log.pairs(cases.open_chance < _MAYBE_OPEN)
        count = over.both.diagonal()
        leads = (over.followed == count[:, None]) & (count[:, None] >= _FEWEST_CASES)
        chance = over.followed.sum(axis=0) / (count.sum() - count).clip(min=1)
        # A step that follows everything still makes a rule, by its time.
        is_clear = np.outer(count, -np.log(chance.clip(min=1e-9, max=0.9))) >= self._evidence
        silence = cases.silence_after(np.arange(len(cases.case)))
        for a, b in np.argwhere(_reduced(leads) & is_clear):
            waits, waiting = self._log.waits(a, b)
            if not silence[waiting].max(initial=0) <= _SLACK * waits.max() < _LONGEST_WAIT:
                continue
            after, expect, within = self._names[a], self._names[b], _rounded_up(_SLACK * waits.max())
            rule = {
                "name": f"{expect} within {within} of {after}",
                "after": after,
                "expect": expect,
                "within": within,
            }
            held = self._all.followed[a, b]
            yield (
                self._stakes[b] * held / self._count[b] * self._deliberate(a, b),
                _suggestion(rule, held, self._count[a] - held),
            )

    def once(self) -> Iterator[Ranked]:
        """An activity that has a start and an end counts by its end."""
        cases = self._cases
        is_stage = np.array([each != without_lifecycle(each) for each in cases.activities])
        is_end = is_stage & [each.casefold().endswith("complete") for each in cases.activities]
        has_end = {without_lifecycle(each) for each in compress(cases.activities, is_end)}
        counts = is_end | ~is_stage | [without_lifecycle(each) not in has_end for each in cases.activities]
        for of, events, stakes, opens in zip(
            self._names, self._log.events, self._stakes, self._opens, strict=True
        ):
            found = cases.case[events[counts[cases.symbols[events]]]]
            if len(found) >= _FEWEST_CASES and np.diff(found).all() and opens < _ALWAYS:
                yield stakes, _suggestion({"name": f"{of} at most once", "at_most": 1, "of": of}, len(found))

    def exclusion(self) -> Iterator[Ranked]:
        cases = self._cases
        # An activity that replaced another never meets it either, so chance is reckoned era by era.
        eras = np.arange(len(cases)) * _ERAS // len(cases)
        counts = np.array(
            [np.bincount(eras[np.unique(cases.case[each])], minlength=_ERAS) for each in self._log.events]
        )
        by_chance = counts / np.bincount(eras, minlength=_ERAS).clip(min=1) @ counts.T
        apart = (self._all.both == 0) & (by_chance >= self._evidence)
        apart &= np.minimum.outer(self._count, self._count) >= _FEWEST_CASES
        # What needs one of the two is kept from the other as well.
        implied = self._needs @ apart.astype(np.float32) > 0
        stakes = np.maximum(self._stakes, (self._needs * self._stakes[:, None]).max(axis=0))
        weights = np.triu(apart & ~implied & ~implied.T) * np.sqrt(np.outer(stakes, stakes))
        for a, b in _best(weights):
            both = [self._names[a], self._names[b]]
            rule = {"name": f"Never both {both[0]} and {both[1]}", "never_both": both}
            yield weights[a, b], _suggestion(rule, self._count[a] + self._count[b])

    def separation(self) -> Iterator[Ranked]:
        if (resources := resources_of(self._cases)) is None:
            return
        done = pl.DataFrame(
            {"case": self._cases.case, "name": self._log.symbols, "who": resources.rank("dense") - 1}
        )
        done = done.drop_nulls().unique(maintain_order=True)
        if done.is_empty():
            return
        size = len(self._names)
        both, shared = (_meetings(done, keys, size) for keys in (["case"], ["case", "who"]))
        work = _incidence(done["who"].to_numpy(), done["name"].to_numpy(), size)
        shares = work / work.sum(axis=0).clip(min=1)
        by_chance = both * (shares.T @ shares).toarray()
        staffed = (work > 0).sum(axis=0) >= _FEWEST_PEOPLE
        held = (shared == 0) & (both >= _FEWEST_CASES) & np.outer(staffed, staffed)
        # Either the same people do both, though never in one case, or one team checks the work of another.
        weights = np.where(by_chance >= self._evidence, 1, _reduced(self._needs).T * 0.5)
        lead = self._all.preceded - self._all.preceded.T
        in_order = (lead > 0) | np.triu(lead == 0)
        weights = (held & in_order) * weights * self._stakes
        for a, b in _best(weights):
            pair = [self._names[a], self._names[b]]
            rule = {
                "name": f"{pair[0]} and {pair[1]} by different people",
                "separate": pair,
                "by": resources.name,
            }
            yield weights[a, b], _suggestion(rule, both[a, b])

    def _deliberate(self, a: int, b: int) -> float:
        """A weight that is low where `b` comes at once after `a`, by the pace of this log."""
        if not self._cases.columns.time:
            return 1
        return 1 if np.median(self._log.waits(a, b)[0]) >= self._at_once else _MINOR


def _suggestion(rule: dict[str, Any], cases: Any, excused: Any = 0) -> Suggestion:
    return Suggestion(rule, int(cases), int(excused))


def _reduced(implies: Array) -> Array:
    """The transitive reduction of a relation [a, b] that is transitive and has no cycle."""
    steps = implies.astype(np.float32)
    return np.asarray(implies & (steps @ steps == 0))


def _best(weights: Array) -> Array:
    """[rule, 2] The pairs with the highest weights above 0."""
    return np.asarray(np.argwhere(weights)[np.argsort(-weights[weights > 0], kind="stable")[:_MOST]])


def _headless(cases: Cases, symbols: Array) -> Array:
    """[case] Whether it began before the log: it shows up early, with an activity that opens no later case."""
    if not cases.is_dated:
        return np.zeros(len(cases), bool)
    firsts = cases.bounds[:-1]
    began = cases.seconds[firsts]
    is_early = began <= min(began.min() + cases.gaps.max(), np.median(began))
    found = ~np.isin(symbols[firsts], symbols[firsts[~is_early]])
    # A few may be rare openings, and where most cases open so, the process has changed.
    return np.asarray(found & (_FEWEST_HEADLESS <= found.sum() < len(cases) / 2))


def _incidence(rows: Array, names: Array, size: int) -> Any:
    """[row, name] A sparse count."""
    return scipy.sparse.csr_array((np.ones(len(rows)), (rows, names)), shape=(rows.max() + 1, size))


def _meetings(done: pl.DataFrame, keys: list[str], size: int) -> Array:
    """[a, b] How many values of `keys` have both."""
    found = (
        done.select(*keys, "name").unique().sort(keys).select(pl.struct(keys).rle_id().alias("row"), "name")
    )
    incidence = _incidence(found["row"].to_numpy(), found["name"].to_numpy(), size)
    return np.asarray((incidence.T @ incidence).toarray())


def _rounded_up(seconds: float) -> str:
    unit, size = next(
        (each for each in (("d", DAY), ("h", HOUR), ("m", MINUTE)) if seconds >= 2 * each[1]), ("s", 1)
    )
    return f"{max(int(np.ceil(seconds / size)), 1)}{unit}"
