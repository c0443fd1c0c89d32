"""Attributes that a case's estimates carry, for routing its alerts and for joining them downstream."""

from functools import partial
from typing import TYPE_CHECKING, Self

import numpy as np

from monitord.events.output.estimate_batch import TEXT, Words
from monitord.events.texts import Texts
from monitord.kernels.compiled import kernel
from monitord.parameters import Array
from monitord.predictors.base import Output, Predictor, Snapshots, State, Step
from monitord.predictors.commitments.selection import attribute

if TYPE_CHECKING:
    from monitord.model import Model

LONGEST_LABEL = 64
"""Bytes. A case has a fixed size."""
_CUT = np.frombuffer("…".encode(), np.uint8)


class Labels(Predictor):
    name = "labels"
    state = (
        State(
            "labels", "<i8", width=lambda setup: len(setup.rules.labels) * LONGEST_LABEL // 8, recalled=True
        ),
    )

    def fields(self) -> list[Output]:
        return [
            Output(name, TEXT, f"The case's latest {column}.", texts=partial(_texts, number))
            for number, (name, column) in enumerate(self.setup.rules.labels.items())
        ]

    def step(self, step: Step) -> None:
        for number, column in enumerate(self.setup.rules.labels.values()):
            texts = Texts.of(attribute(step.batch, column).fill_null(""))
            _keep_latest(_bytes(step.work, number), step.order.previous, step.order.late, texts)

    def adopt(self, cases: Snapshots, old: Self, stored: Snapshots) -> bool:
        kept, columns = list(old.setup.rules.labels.values()), self.setup.rules.labels.values()
        for number, column in enumerate(columns):
            if column in kept:
                _bytes(cases, number)[:] = _bytes(stored, kept.index(column))
        return not set(columns) <= set(kept)


def _bytes(cases: Snapshots, number: int) -> Array:
    """[row, byte] A view of one label, padded with zeros."""
    return np.asarray(
        cases["labels"].view(np.uint8)[:, number * LONGEST_LABEL : (number + 1) * LONGEST_LABEL]
    )


def _texts(number: int, _: "Model", cases: Snapshots) -> tuple[Array, Words]:
    codes: dict[bytes, int] = {}
    values = _bytes(cases, number).copy().view(f"S{LONGEST_LABEL}").ravel().tolist()
    coded = np.array([codes.setdefault(value, len(codes)) for value in values], np.int64)
    return coded, [value.decode(errors="ignore") or None for value in codes]


@kernel
def _keep_latest(labels: Array, previous: Array, late: Array, texts: Texts) -> None:
    first = len(labels) - len(previous)
    for event, last in enumerate(previous):
        start, length = texts.bounds[event], texts.bounds[event + 1] - texts.bounds[event]
        if last >= 0 and (length == 0 or (late[event] and labels[last, 0] != 0)):
            for place in range(LONGEST_LABEL):
                labels[first + event, place] = labels[last, place]
            continue
        for place in range(min(length, LONGEST_LABEL)):
            beyond = place - (LONGEST_LABEL - len(_CUT)) if length > LONGEST_LABEL else -1
            labels[first + event, place] = texts.data[start + place] if beyond < 0 else _CUT[beyond]
