"""Rows as users see them: the declared fields of the estimate, in an `EstimateBatch`."""

import numpy as np

from monitord.engine.estimator import Estimator
from monitord.engine.state.layout import CONDITIONS, OUTPUTS, ROW, offset_of
from monitord.events.output.estimate_batch import (
    LAST_MOMENT,
    MILLION,
    MOMENT,
    NULL,
    TEXT,
    EstimateBatch,
    Words,
)
from monitord.kernels.compiled import kernel
from monitord.model import Array
from monitord.predictors.base import Note, Output, Snapshots
from monitord.predictors.base.snapshots import words_of

FIELDS = {each.name: each.kind for each in OUTPUTS}
NO_ESTIMATES = EstimateBatch(FIELDS, np.zeros((len(FIELDS), 0), np.int64), dict.fromkeys(FIELDS, ()))
_LARGEST = 1e12
"""Its millionths still fit a cell."""
_TYPES = ("i1", "i4", "i8", "f4", "f8")
"""Those of the state that an output can show."""
_INT8, _INT32, _INT64, _FLOAT32, _FLOAT64 = range(len(_TYPES))
_BLOCK = 128
"""Rows that stay in the nearest cache while each of their fields is read."""


class Presenter:
    def __init__(self, estimator: Estimator) -> None:
        self._model = model = estimator.model
        self._holding = estimator.holding
        outputs = self._outputs = (*OUTPUTS, *estimator.fields())
        self._fields = {each.name: each.kind for each in outputs}
        self._words = {each.name: each.words(model) for each in outputs if each.kind == TEXT}
        self._plan = np.array(
            [
                self._reading(column, each, each.source)
                for column, each in enumerate(outputs)
                if isinstance(each.source, str)
            ]
        )
        self._derived = [(at, each.source) for at, each in enumerate(outputs) if callable(each.source)]
        self._texts = [(at, each.name, each.texts) for at, each in enumerate(outputs) if each.texts]
        self._nullable = [
            (at, each.null_where, 0 if each.kind == TEXT else NULL)
            for at, each in enumerate(outputs)
            if each.null_where
        ]
        self._column = {name: at for at, name in enumerate(self._fields)}
        self.nothing = EstimateBatch(self._fields, np.zeros((len(outputs), 0), np.int64), self._words)

    def present(self, rows: Snapshots, cases: Words, notes: dict[int, Note], revision: int) -> EstimateBatch:
        """`notes` holds the text of those rows, by position, that deviate."""
        records, at = rows.records, self._column
        if not len(records):
            return self.nothing
        cells, words = np.zeros((len(at), len(records)), np.int64), self._words | {"case": cases}
        _fill(words_of(records), self._plan, cells)
        for column, derive in self._derived:
            cells[column] = derive(records)
        for column, name, texts in self._texts:
            cells[column], words[name] = texts(self._model, rows)
        for column, null_where, null in self._nullable:
            if (meaningless := null_where(self._model, records)) is not False:
                cells[column][meaningless] = null
        cells[at["case"]], cells[at["revision"]] = np.arange(len(records)), revision
        for condition, holds in self._holding(rows).items():
            if np.count_nonzero(holds):
                gravest = cells[at["condition"]]
                np.maximum(gravest, CONDITIONS.index(condition.kind) + 1, out=gravest, where=holds)
        if notes:
            noted, numbers = np.array(list(notes)), np.arange(len(notes))
            for name, said in zip(Note._fields, zip(*notes.values(), strict=True), strict=True):
                cells[at[name]][noted] = numbers + len(words[name])
                words[name] = (*words[name], *said)
        return EstimateBatch(self._fields, cells, words)

    def _reading(self, column: int, output: Output, field: str) -> tuple[int, ...]:
        """One line of the plan that `_fill` follows."""
        dtype = ROW[field].base
        shift = output.kind == TEXT and self._words[output.name][0] is None
        place = offset_of(field) // dtype.itemsize + output.element
        return column, output.kind, _TYPES.index(dtype.str[1:]), place, 10**output.digits, shift


@kernel
def _fill(words: Array, plan: Array, cells: Array) -> None:
    """Copies fields of the rows `words` to their columns of `cells`. Each line of `plan` says how, for one field."""
    int8, int32, int64 = words.view(np.int8), words.view(np.int32), words.view(np.int64)
    float32 = words.view(np.float32)
    for first in range(0, len(words), _BLOCK):
        for line in range(len(plan)):
            column, kind, dtype, place, parts, shift = plan[line]
            unit = MILLION // parts
            for row in range(first, min(first + _BLOCK, len(words))):
                if dtype >= _FLOAT32:
                    value = np.float64(float32[row, place]) if dtype == _FLOAT32 else words[row, place]
                    rounded = np.rint(max(min(value, _LARGEST), -_LARGEST) * parts)
                    cell = NULL if np.isnan(value) else int(rounded) * unit
                elif dtype == _INT64:
                    cell = min(int64[row, place], LAST_MOMENT) if kind == MOMENT else int64[row, place]
                else:
                    cell = int8[row, place] if dtype == _INT8 else int32[row, place]
                cells[column, row] = max(cell + shift, 0) if kind == TEXT else cell
