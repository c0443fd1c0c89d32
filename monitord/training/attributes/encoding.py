"""From a column to an `Attribute`. A category of any size becomes a few target statistics for each value."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from monitord.events.batch import measured
from monitord.events.cases import Cases
from monitord.hmm.observations import Vocabulary
from monitord.parameters import Array
from monitord.predictors.features.attributes import Attribute, as_categories
from monitord.predictors.features.feature import Feature
from monitord.training.attributes.column import Column
from monitord.training.attributes.gains import Trial, needed_certainty
from monitord.training.attributes.targets import Target, periods_of, targets_of

_MOST_VALUES = 5000
_MOST_ROWS = 200_000
_MOST_FLAGS = 12
_COMMON_SHARE, _COMMON_CASES = 0.03, 20
"""A value in this share and this number of cases is common."""
_MOST_AXES = 3
_PRIORS = (2, 8, 32)
_DIGITS = 3
_HIDDEN_ALONE, _HIDDEN_TOGETHER = 0.05, 0.15
"""The share of training events that lose one attribute, and the share that lose all."""


def encode(cases: Cases, outcomes: Sequence[str]) -> tuple[dict[str, Attribute], Cases]:
    """The attributes that `cases.columns` names, and the cases with the columns that `cross_fit` reads."""
    names = [name for name in cases.columns.attributes if name not in cases.columns.sensors]
    if not names:
        return {}, cases
    targets = targets_of(cases, outcomes, _MOST_ROWS, waits=True)
    attributes, cross_fitted = {}, []
    columns = (Column.of(cases, name, cases.events[measured(name)]) for name in names)
    trials = [Trial.of(column, targets, needed_certainty(1)) for column in columns]
    # A rare value's statistics are far less noisy for what the coarser attributes have left to explain.
    for trial in sorted(trials, key=lambda each: each.size):
        column, name = trial.column, trial.column.name
        values = cases.events[measured(name)]
        attribute = Attribute(kind=column.kind, day_first=column.day_first, sent_with=_sent_with(column))
        if column.kind == "category":
            attribute, statistics = _with_values(attribute, column, as_categories(values), targets)
            cross_fitted += [
                pl.Series(_column_of(measured(name), each), found, pl.Float32)
                for each, found in statistics.items()
            ]
        elif column.present.any():
            attribute = attribute.replace(usual=float(np.median(column.amounts[column.changes])))
        attributes[name], targets = attribute, trial.explain(targets)
    return attributes, replace(cases, events=cases.events.with_columns(cross_fitted))


def hide_some(kept: list[Feature], attributes: Iterable[str], memory: Array) -> None:
    """Blanks attributes here and there in `memory` [event, slot], whose slots hold the features `kept`.

    So trees learn to do without an attribute even if the log never lacks it.
    """
    random = np.random.default_rng(0)
    loses_all = random.random(len(memory)) < _HIDDEN_TOGETHER
    for name in attributes:
        hidden = loses_all | (random.random(len(memory)) < _HIDDEN_ALONE)
        if (feature := Feature("last", measured(name))) in kept:
            memory[hidden, kept.index(feature)] = np.nan


def cross_fit(cases: Cases, features: list[Feature], values: Array) -> None:
    """Replaces statistics among `values` [feature, event] with ones that have not seen the event's own case."""
    for row, (kind, source, symbol) in enumerate(features):
        if kind == "statistic" and (name := _column_of(source, str(symbol))) in cases.events.columns:
            is_known = values[features.index(Feature("last", source))] >= 0
            values[row] = cases.events[name].to_numpy() * is_known


def _column_of(source: str, statistic: str) -> str:
    return f"{statistic} of {source}"


def _sent_with(column: Column) -> tuple[str, ...] | None:
    cases = column.cases
    if not cases.columns.activity:
        return None
    shares = np.bincount(cases.symbols, column.present) / np.bincount(cases.symbols)
    usual = shares >= shares.max() / 2
    return None if usual.all() else tuple(np.array(cases.activities)[usual].tolist())


def _with_values(
    attribute: Attribute, column: Column, texts: pl.Series, targets: list[Target]
) -> tuple[Attribute, dict[str, Array]]:
    """Also returns each statistic [event] as found from the other periods, for training."""
    cases = column.cases
    pairs = pl.DataFrame({"value": texts, "case": cases.case}).drop_nulls().unique()
    counts = pairs["value"].value_counts().sort("count", "value", descending=True).head(_MOST_VALUES)
    values = tuple(counts["value"])
    common = int((counts["count"] >= max(_COMMON_CASES, _COMMON_SHARE * len(cases))).sum())
    codes = Vocabulary(values).codes(texts)[column.source] % (len(values) + 1)  # the last is for none
    stored, cross_fitted = {}, {}
    for target in targets if len(values) > 2 or common < len(values) else ():
        whole, of_others = _statistics(target, codes[target.events], len(values) + 1)
        # A common value's statistic owes little to any one case. Cross-fitted, it would tell the period.
        of_others[:, :common] = whole[:common]
        for axis in range(whole.shape[1]):
            name = f"{target.name} {axis + 1}" if axis else target.name
            stored[name], cross_fitted[name] = whole[:-1, axis], of_others[periods_of(cases), codes, axis]
    return attribute.replace(values=values, flagged=min(common, _MOST_FLAGS), statistics=stored), cross_fitted


def _statistics(target: Target, codes: Array, count: int) -> tuple[Array, Array]:
    """[value, axis] from all periods, and [period, value, axis] from all others, in standard deviations.

    The axes are the directions in which values differ most. The prior is the one that foretells other periods best.
    """
    totals = target.by_period(codes, count)
    whole, others = totals.map(lambda each: each.sum(axis=0)), totals.of_other_periods()
    errors = [((target.residuals - others.means(each)[target.period, codes]) ** 2).sum() for each in _PRIORS]
    prior = _PRIORS[np.argmin(errors)]
    means = whole.means(prior)
    axes = np.linalg.svd(means[:-1] * np.sqrt(whole.rows[:-1, None]), full_matrices=False)[2]
    axes = axes[: min(_MOST_AXES, max(means.shape[1] - 1, 1))].T / (target.residuals.std() + 1e-9)
    return (means @ axes).round(_DIGITS), (others.means(prior) @ axes).round(_DIGITS)
