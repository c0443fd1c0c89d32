"""Cases that are still open where the log ends. They are not short: their end is unknown.

A case silent at the log's end has either ended or is waiting. That is a mixture cure model, fitted by EM: at each
place in the process some share of cases ends or is abandoned, and the others wait as a life table says.
"""

from dataclasses import replace

import numpy as np

from monitord.events.cases import Cases
from monitord.events.life_table import LifeTable, is_cut
from monitord.model import Array

OPEN_CHANCE = "open_chance"
"""A column of events that says it for their case, where more was known than these events show."""
_COMMON = 20
"""Occurrences from which a pair of activities is judged by itself."""
_ROUNDS = 200
_NEGLIGIBLE, _EVIDENT = 0.01, 0.9


def with_open_cases(cases: Cases) -> Cases:
    """Gives each case its chance of being open, and marks as not `ended` those that more likely are."""
    if OPEN_CHANCE in cases.events.columns:
        return _with_chances(cases, cases.events[OPEN_CHANCE].to_numpy()[cases.is_last])
    if not (cases.ended.any() and cases.is_dated and cases.gaps.any()) or len(cases) < 2:
        return cases
    if "remaining" in cases.events.columns:
        return cases
    place = _places(cases) if cases.columns.activity else np.zeros(len(cases.case), np.int64)
    at, table = place[cases.is_last], LifeTable(cases, place, place.max() + 1)
    visits = np.bincount(place)[at]
    chance = (1 - np.bincount(at)[at] / visits) / 2
    for _ in range(_ROUNDS):
        ends = np.bincount(at, 1 - chance)[at] / visits
        waiting = (1 - ends) * table.outlasting_silence(chance)
        chance = waiting / (waiting + ends + 1e-12)
    if not is_cut(cases):  # such a log often holds finished cases alone
        return replace(cases, ended=chance < _EVIDENT)
    return _with_chances(cases, chance)


def _with_chances(cases: Cases, chance: Array) -> Cases:
    doubt = np.minimum(chance, 1 - chance)
    return replace(cases, ended=chance < 0.5, doubt=np.where(doubt < _NEGLIGIBLE, 0, doubt))


def _places(cases: Cases) -> Array:
    """[event] Its activity, with the one before where that pair is common."""
    before = np.where(np.diff(cases.case, prepend=-1) > 0, 0, np.roll(cases.symbols, 1) + 1)
    _, pair, counts = np.unique(
        before * len(cases.activities) + cases.symbols, return_inverse=True, return_counts=True
    )
    places = np.where(counts[pair] >= _COMMON, len(cases.activities) + pair, cases.symbols)
    return np.unique(places, return_inverse=True)[1]
