"""What is asked of the reader of a format, and what it gives."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from monitord.events.columns.names import USUAL, Names, find
from monitord.events.files.parts import Parts
from monitord.events.notation import FileForm

_USUAL = Names([name for role in ("case", "activity", "time", "start", "lifecycle") for name in USUAL[role]])


@dataclass(frozen=True)
class Request:
    given: FileForm = field(default_factory=FileForm)
    """By flags. These hold, whatever the file looks like."""
    remembered: FileForm = field(default_factory=FileForm)
    """By a model, from another file. These only settle what this one leaves in doubt."""
    needs: Callable[[str], bool] = lambda _: True
    """Whether a column of this name may be used. A reader need not build the others."""
    names: Callable[[str], bool] = lambda _: False
    """Whether a flag or the model names this column."""
    in_parts: bool = False
    """Whether the rows may wait on disk, if the format allows. Only a trained model can read such a table."""

    def asks_for(self, column: str) -> bool:
        """Whether it is named, or has a usual name for a case, an activity or a time."""
        return self.names(column) or find(_USUAL, column) is not None


@dataclass(frozen=True)
class Table:
    frame: pl.DataFrame
    """The rows in file order, under the file's own column names. Text formats give text, and null for no value."""
    left_out: Counter[str] = field(default_factory=Counter)
    """The file's records that are not among them, by a reason such as "repeated the header"."""
    notes: list[str] = field(default_factory=list)
    form: FileForm = field(default_factory=FileForm)
    """What was in doubt and is settled, for a model to remember."""
    typed: frozenset[str] = frozenset()
    """The columns whose text spells the file's own numbers, as JSON's are. No decimal mark applies to them."""
    whole_cases: str | None = None
    """The column of cases, in a format that keeps each case together, as XES does."""
    all_rows: Parts | None = None
    """If they were read `in_parts`. `frame` is then only a sample of them."""

    @classmethod
    def of(cls, parts: Parts, **fields: Any) -> "Table":
        return cls(parts.sample(), all_rows=parts, **fields) if parts.spills else cls(parts.whole(), **fields)

    @property
    def parts(self) -> Parts:
        return self.all_rows or Parts([self.frame])

    @property
    def with_own_numbers(self) -> frozenset[str]:
        """The `typed` columns, and those that are not text at all."""
        return self.typed | {column.name for column in self.frame if column.dtype.is_numeric()}
