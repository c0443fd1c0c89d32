"""Where the table is among the rows of a sheet or text: its header, and what stands above and below the data."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple

from monitord.errors import InputError
from monitord.events.columns.names import USUAL, find
from monitord.events.files.table import Request

_NUMBER = re.compile(r"[-+(]?[$€£]?\.?\d[\d\s.,:/+\-eETZ%)$€£]*")
_DATE = re.compile(r"([A-Za-z]{3,9},? +){0,2}\d{1,4}[-/.:, ]+\w+[-/.: ]\d.*")
_NO_VALUE = re.compile(r"|nan?|n/a|null|none|[-+]?inf|#.*|[-?]", re.IGNORECASE)
_TOTAL = re.compile(
    r"((grand|sub) ?)?(totals?|totale|totaal|sum|summe|suma|somme|gesamt\w*|average|avg|mean|median|mittelwert"
    r"|min(imum)?|max(imum)?|count|std\.?( ?dev)?|Σ)( [^\d]*)?:?",
    re.IGNORECASE,
)
_SMALL_WHOLE = re.compile(r"\d{1,5}")
_TYPE_OR_RULE = re.compile(
    r"[-=+]{2,}|str(ing)?|text|(var)?char.*|int(eger)?|long|float|double|number|date(time)?|time(stamp)?",
    re.IGNORECASE,
)
_REMARK = re.compile(r"[\d:] | \d| \S+ ")
_SETTLE_IT = "--header-row N names the row of column names, and --header-row 0 says that there is none"


class Row(NamedTuple):
    cells: list[str]
    """Without surrounding spaces."""
    number: int
    """From 1, blank rows included."""
    lines: range
    """Its lines of the text, from 0."""


@dataclass(frozen=True)
class Layout:
    above: list[Row]
    header: Row | None
    units: list[Row]
    names: list[str]

    @property
    def head(self) -> list[Row]:
        return [*self.above, *([self.header] if self.header else []), *self.units]


def find_layout(rows: list[Row], request: Request) -> Layout:
    """`rows` are the first that are not blank."""
    sample = _Sample([row for row in rows if row.number >= (request.given.header_row or 0)])
    if (number := request.given.header_row) is None:
        number = sample.header_row(request.remembered.header_row)
    if number == 0:
        above = [] if request.given.header_row == 0 else rows[: rows.index(sample.full[0])]
        return Layout(above, None, [], _distinct([""] * sample.width))
    header = next((row for row in rows if row.number == number), None)
    if header is None:
        raise InputError(f"--header-row names row {number}, which is empty")
    at = rows.index(header)
    units = list(takewhile(sample.holds_units, rows[at + 1 : at + 4]))
    return Layout(rows[:at], header, units, _distinct(header.cells))


def usual_width(rows: list[Row]) -> int:
    """The width of the rows that hold the most cells."""
    widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
    return max(widths, key=lambda width: (widths[width] * width, width), default=1)


def filled(cells: list[str]) -> list[str]:
    return [cell for cell in cells if cell]


def is_footer(cells: list[str]) -> bool:
    """A total, or a remark such as `(4 rows)`, if it stands last."""
    label, *rest = filled(cells)
    if len(cells) == 1 or _is_value(label):
        return False
    if not rest and _REMARK.search(label) and label == cells[0]:
        return True
    return bool(_TOTAL.fullmatch(label)) and all(
        (_is_value(cell) or cell[0].isdigit()) and not _DATE.fullmatch(cell) for cell in rest
    )


class _Sample:
    """A header shows by its usual names, or by its words in columns that otherwise hold numbers or times."""

    def __init__(self, rows: list[Row]) -> None:
        if not rows:
            raise InputError("--header-row names a row past the end of the file")
        self.rows, self.width = rows, usual_width(rows)
        data = [row.cells for row in rows if len(row.cells) == self.width]
        spare_separator = not any(cells[-1] for cells in data)
        fullest = max(len(filled(cells)) for cells in data)
        self.full = [
            row
            for row in rows
            if len(row.cells) >= self.width - spare_separator and len(filled(row.cells)) > fullest // 2
        ]
        """Without titles, which are shorter than the data or padded with empty cells."""
        data = [cells for cells in data if not is_footer(cells)] or data
        self._typed = {
            column
            for column, cells in enumerate(zip(*data[len(data) // 2 :], strict=True))
            if sum(map(_is_value, cells)) >= max(1, sum(map(_is_word, cells)))
        }

    def header_row(self, remembered: int | None) -> int:
        """0 if there is none."""
        first = self.full[0]
        headers = self._possible_headers()
        best = max(headers, key=self._likeness, default=first)
        if named := next((row for row in self.rows if self._has_usual_names(row, best)), None):
            return named.number
        if self._words(best) or (headers and not self._recurs(best)):
            return best.number
        # Columns may be named by rising numbers, as channels are.
        values = [cell for cell in first.cells if _is_value(cell)]
        numbers = list(map(int, values)) if all(map(_SMALL_WHOLE.fullmatch, values)) else []
        rising = len(numbers) > 1 and numbers == sorted(set(numbers)) and not self._recurs(first)
        counts_columns = rising and numbers[0] <= 1 and numbers[-1] - numbers[0] == len(numbers) - 1
        if counts_columns and not all(cell.isdecimal() for cell in self.rows[-1].cells if _is_value(cell)):
            return first.number
        in_doubt = rising or not self._typed
        above = self.rows[: self.rows.index(first)]
        if not (in_doubt or any(len(filled(row.cells)) > 1 for row in above)):
            return 0
        if remembered in (0, first.number):
            return remembered
        raise InputError(f"row {first.number} may hold names or data; {_SETTLE_IT}")

    def holds_units(self, row: Row) -> bool:
        if all(map(_TYPE_OR_RULE.fullmatch, filled(row.cells))):
            return True
        words = self._words(row)
        if not words or self._values(row) or self._recurs(row):
            return False
        others = [cell for column, cell in enumerate(row.cells) if column not in self._typed]
        return words > 1 or not any(cell[:1].isalnum() for cell in others)

    def _possible_headers(self) -> list[Row]:
        """The rows of words before the data, or else after a summary that a blank row ends."""
        if not self._typed:
            return [next((row for row in self.full if not row.cells[0].startswith("#")), self.full[0])]
        head = takewhile(lambda row: self._words(row) or not self._values(row), self.full)
        if headers := [row for row in head if not self._values(row)]:
            return headers
        return [
            row for row in self.full[:-1] if self._follows_blank(row) and self._words(row) == len(self._typed)
        ][:1]

    def _likeness(self, row: Row) -> tuple[bool, ...]:
        """To a header, by the weightiest sign first."""
        ends_summary = self._follows_blank(row) and self.rows.index(row) > 1
        names_time = find(filled(row.cells), *USUAL["time"]) is not None
        is_comment, has_gaps = row.cells[0].startswith("#"), not all(row.cells[1:])
        return not is_comment, len(row.cells) == self.width, ends_summary, names_time, not has_gaps

    def _has_usual_names(self, row: Row, likeliest: Row) -> bool:
        """Below the likeliest header, a row of data may hold such words too."""
        names = filled(row.cells)
        if row.number > likeliest.number:
            set_apart = self._follows_blank(row) or find(names[:1], *USUAL["case"])
            if not set_apart or self._words(likeliest) or self._values(row) or self._recurs(row):
                return False
        roles = sum(bool(find(names, *USUAL[role])) for role in ("case", "activity", "time"))
        return roles > 1 or (roles == 1 and row is likeliest and not any(map(_DATE.fullmatch, names)))

    def _follows_blank(self, row: Row) -> bool:
        return all(other.number != row.number - 1 for other in self.rows)

    def _values(self, row: Row) -> int:
        return sum(_is_value(cell) for column, cell in enumerate(row.cells) if column in self._typed)

    def _words(self, row: Row) -> int:
        return sum(_is_word(cell) for column, cell in enumerate(row.cells) if column in self._typed)

    def _recurs(self, row: Row) -> bool:
        """Whether a word of it comes again further down its column, as data does."""
        return any(
            cell == again and column not in self._typed and _is_word(cell)
            for later in self.rows
            if later.number > row.number and sorted(later.cells) != sorted(row.cells)
            for column, (cell, again) in enumerate(zip(row.cells, later.cells, strict=False))
        )


def _is_value(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell) or _DATE.fullmatch(cell))


def _is_word(cell: str) -> bool:
    return not (_is_value(cell) or _NO_VALUE.fullmatch(cell))


def _distinct(header: list[str]) -> list[str]:
    """Unnamed columns take their number; a repeated name takes a count, as in `Variant (2)`."""
    names: dict[str, None] = {}
    counts: Counter[str] = Counter()
    for number, cell in enumerate(header, 1):
        name = stem = cell or str(number)
        while name in names:
            counts[stem] += 1
            name = f"{stem} ({counts[stem] + 1})"
        names[name] = None
    return list(names)
