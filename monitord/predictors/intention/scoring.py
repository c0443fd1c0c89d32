"""The online intentions against a log's labels."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from monitord.parameters import Array
from monitord.predictors.base.scoring import FITTED_HERE, aligned, commonest, looked_up

if TYPE_CHECKING:
    from monitord.model import Model

_BINS = 10
_EVENTS_A_READING = 10
"""With fewer, as from numeric sensors, a table of readings would only recite the labels."""


def score(model: Model, estimates: pl.DataFrame) -> dict[str, Any] | None:
    events = estimates.drop_nulls("label").with_columns(all=pl.lit(""))
    if events.is_empty():
        return None
    truth, known = events["label"], set(events["label"].unique())
    mapping = {} if _speaks_in(model, known) else commonest(events, "label", "intention")
    said = events["intention"].replace(mapping or _namesakes(model, known))
    baselines = {"commonest label": looked_up(events, "label", "all")}
    if model.hmm.activities:
        baselines["commonest label of the last activity"] = looked_up(events, "label", "reading")
    elif events["reading"].n_unique() * _EVENTS_A_READING <= events.height:
        baselines["commonest label of the last reading"] = looked_up(events, "label", "reading")
    labels, counts = _confusion(truth, said)
    return {
        "events": events.height,
        **_agreement(counts),
        "mapping": mapping,
        "labels": labels,
        "confusion": counts.tolist(),
        "calibration": _calibration(events["confidence"], truth == said),
        "baselines": {name: _agreement(_confusion(truth, guess)[1]) for name, guess in baselines.items()},
    }


def _speaks_in(model: Model, labels: set[str]) -> bool:
    """A model that was taught labels may know some that this log lacks."""
    known = [intention in labels for intention in model.hmm.intentions]
    return any(known) if model.columns.label else all(known) or sum(known) == len(labels)


def _namesakes(model: Model, labels: set[str]) -> dict[str, str]:
    """A second intention with the name of a label is numbered, as in `Charge (2)`, and stands for that label."""
    plain = {name: re.sub(r" \(\d+\)$", "", name) for name in model.hmm.intentions if name not in labels}
    return {name: label for name, label in plain.items() if label in labels}


def _confusion(truth: pl.Series, said: pl.Series) -> tuple[list[str], Array]:
    """The labels, and counts [true, estimated]."""
    labels = sorted({*truth.unique(), *said.unique()})
    counts = np.zeros((len(labels), len(labels)), np.int64)
    np.add.at(counts, tuple(each.cast(pl.Enum(labels)).to_physical().to_numpy() for each in (truth, said)), 1)
    return labels, counts


def _agreement(counts: Array) -> dict[str, float]:
    support = counts.sum(axis=1)
    f1 = 2 * counts.diagonal() / (support + counts.sum(axis=0))
    return {
        "accuracy": float(counts.trace() / counts.sum()),
        "weighted_f1": float(f1 @ support / support.sum()),
    }


def _calibration(confidence: pl.Series, right: pl.Series) -> dict[str, Any]:
    """Bins include their upper edge. `error` is the mean distance between confidence and accuracy."""
    number = np.searchsorted(np.linspace(0, 1, _BINS + 1)[1:-1], confidence.to_numpy())
    bins = (
        pl.DataFrame({"above": number / _BINS, "confidence": confidence, "accuracy": right})
        .group_by("above")
        .agg(pl.len().alias("events"), pl.col("confidence", "accuracy").mean())
        .sort("above")
    )
    distance = (bins["confidence"] - bins["accuracy"]).abs().to_numpy()
    return {"error": float(np.average(distance, weights=bins["events"].to_numpy())), "bins": bins.to_dicts()}


def text(scores: dict[str, Any]) -> list[str]:
    lines = [f"Intentions, online, at {scores['events']:,} labelled events"]
    if scores["mapping"]:
        lines.append(
            "  The intentions are not the labels, so each counts as its commonest label in this log:"
        )
        lines += [f"    {intention} -> {label}" for intention, label in scores["mapping"].items()]
    rivals = [
        [name, f"{each['accuracy']:.1%}", f"{each['weighted_f1']:.3f}"]
        for name, each in ({"model": scores} | scores["baselines"]).items()
    ]
    lines += [*aligned([["", "accuracy", "weighted F1"], *rivals]), f"  {FITTED_HERE}"]

    numbers = [str(number) for number in range(1, len(scores["labels"]) + 1)]
    counts = [
        [f"{number} {label}", *(f"{count:,}" for count in row)]
        for number, label, row in zip(numbers, scores["labels"], scores["confusion"], strict=True)
    ]
    lines += ["", "Confusion: a row for each true label, a column for each estimate"]
    lines += aligned([["", *numbers], *counts])

    bins = [
        [
            f"{each['above']:.1f} to {each['above'] + 1 / _BINS:.1f}",
            f"{each['events']:,}",
            f"{each['confidence']:.1%}",
            f"{each['accuracy']:.1%}",
        ]
        for each in scores["calibration"]["bins"]
    ]
    lines += ["", f"Calibration: confidence is off by {scores['calibration']['error']:.1%} on average"]
    return lines + aligned([["confidence", "events", "mean", "right"], *bins])
