"""Questions about a whole column, which may be too long for memory."""

from collections.abc import Callable, Iterator
from itertools import accumulate, pairwise
from typing import Any

import polars as pl

Test = str | Callable[[pl.Series], pl.Series]
"""A regular expression, or what gives a mask."""


class Column:
    """Each question goes through the parts anew, and only as far as it must. Nulls pass no test and fail none.

    >>> Column.of(pl.Series(["7", None, "1,5"])).where(",").first()
    '1,5'
    """

    def __init__(self, name: str, parts: pl.Series | Callable[[], Iterator[pl.Series]]) -> None:
        """All the values, or what gives at least one part of them."""
        self.name, self._parts = name, parts

    @classmethod
    def of(cls, values: pl.Series) -> "Column":
        return cls(values.name, values.alias(""))  # polars takes a name such as `^t$` for a pattern

    def __iter__(self) -> Iterator[pl.Series]:
        return iter([self._parts]) if isinstance(self._parts, pl.Series) else self._parts()

    def named(self, name: str) -> "Column":
        return Column(name, self._parts)

    def map(self, change: Callable[..., pl.Series], *others: "Column") -> "Column":
        """`change` gets each part, and those of `others` from the same table. What is in memory is changed once."""

        def changed() -> Iterator[pl.Series]:
            return map(change, self, *others)

        return Column(self.name, next(changed()) if isinstance(self._parts, pl.Series) else changed)

    def replaced(self, values: pl.Series) -> "Column":
        """Other values, in parts of the same lengths."""
        bounds = list(pairwise(accumulate(map(len, self), initial=0)))
        return Column(self.name, lambda: (values[start:stop] for start, stop in bounds))

    def where(self, test: Test) -> "Column":
        return self.map(lambda part: part.filter(_mask(part, test)))

    def any(self, test: Test) -> bool:
        return any(_mask(part, test).any() for part in self)

    def all(self, test: Test) -> bool:
        return all(_mask(part, test).all() for part in self)

    def count(self) -> int:
        return sum(part.count() for part in self)

    def first(self) -> Any:
        """The first value that is not null, or None."""
        return next((part.drop_nulls()[0] for part in self if part.count()), None)

    def head(self, count: int) -> pl.Series:
        parts = []
        for part in self:
            parts.append(part.head(count))
            if not (count := count - len(parts[-1])):
                break
        return pl.concat(parts)

    def whole(self) -> pl.Series:
        return pl.concat(self)

    @property
    def dtype(self) -> pl.DataType:
        return next(iter(self)).dtype


def _mask(values: pl.Series, test: Test) -> pl.Series:
    return values.str.contains(test) if isinstance(test, str) else test(values)
