"""The columns of a log that play no part yet, and may become attributes."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from monitord.events.batch import measured
from monitord.events.column_spec import Columns
from monitord.events.notation import Notation
from monitord.events.values.cells import as_text
from monitord.events.values.column import Column
from monitord.events.values.conversion import Conversion
from monitord.events.values.marks import shown_mark, with_mark
from monitord.events.values.missing import Missing
from monitord.events.values.numbers import mostly_numbers
from monitord.parameters import Array


@dataclass(frozen=True)
class Spare:
    table: pl.DataFrame
    rows: Array
    """[event] Its row of `table`."""
    wanted: bool
    """Whether the user left it to training to take some."""
    notation: Notation
    typed: frozenset[str]
    """Those to which no decimal mark applies."""

    def read(self, names: Sequence[str], events: Array) -> list[pl.Series]:
        """These columns at these events, as a batch holds attributes."""
        rows = pl.Series(self.rows[events])
        source = {name: as_text(self.table[name].alias("").gather(rows)) for name in names}
        missing = Missing(self.notation.missing or ())
        source = {name: missing.without_texts(texts) for name, texts in source.items()}
        numbers = {
            name: texts
            if name in self.typed
            else with_mark(texts, shown_mark(Column.of(texts)) or self.notation.decimal)
            for name, texts in source.items()
            if mostly_numbers(texts)
        }
        columns = Columns(attributes=tuple(names), numeric=tuple(numbers), notation=self.notation)
        batch = Conversion(source | numbers, len(rows), columns, marks_applied=True).batch
        return [batch[measured(name)] for name in names]
