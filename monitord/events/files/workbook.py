"""A program that turns the workbook on its standard input into a JSON list of sheets, each with its cells as CSV.

It runs apart because the library allocates up to 100 million empty cells, and aborts its process if that fails.
"""

import csv
import io
import json
import re
import sys
from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from typing import Any

from python_calamine import CalamineWorkbook, MergedCellsNotSupported, SheetTypeEnum, SheetVisibleEnum

_TEXT_DATE = re.compile(r"\s*(\d\d?)[-/.](\d\d?)[-/.]\d\d")
_TEXT_NUMBER = re.compile(r"\W*\d[\d\s']*[.,]\d")
_EXACT = 2**53
"""Whole numbers from here on have lost digits."""


def main() -> None:
    """Hidden sheets are read only with the argument `hidden`."""
    book = CalamineWorkbook.from_filelike(io.BytesIO(sys.stdin.buffer.read()))
    sheets = [
        {"name": each.name} | _read(book.get_sheet_by_name(each.name))
        if each.visible == SheetVisibleEnum.Visible or "hidden" in sys.argv
        else {"name": each.name}
        for each in book.sheets_metadata
        if each.typ == SheetTypeEnum.WorkSheet
    ]
    json.dump(sheets, sys.stdout)


def _read(sheet: Any) -> dict[str, Any]:
    """Empty rows at the top stay, so that a line's number is its row's."""
    top, left = sheet.start or (0, 0)
    columns = [list(column) for column in zip(*sheet.to_python(), strict=True)]
    for (first, column), (last, _) in _merged(sheet):
        if 0 <= column - left < len(columns) and 0 <= first - top < sheet.height:
            cells = columns[column - left]
            for row in range(first - top, min(last - top + 1, len(cells))):
                cells[row] = cells[first - top]
    texts = list(map(_texts, columns))
    stream = io.StringIO()
    csv.writer(stream, lineterminator="\n").writerows([[""] * len(texts)] * top + [*zip(*texts, strict=True)])
    return {
        "csv": stream.getvalue(),
        "is_table": min(sheet.width, sheet.height) > 1,
        "text_numbers": list(filter(None, map(_text_number, columns))),
        "half_converted": list(filter(None, map(_half_converted, columns))),
    }


def _merged(sheet: Any) -> Any:
    """A cell that is merged downwards holds for each of its rows. One merged sideways is still one value."""
    try:
        return sheet.merged_cell_ranges or ()
    except MergedCellsNotSupported:  # in OpenDocument
        return ()


def _texts(cells: Sequence[Any]) -> list[str]:
    """The library gives midnight as a date, which among times is still a time."""
    midnight = " 00:00:00" * (datetime in map(type, cells))
    return [cell if type(cell) is str else _text(cell) + midnight * (type(cell) is date) for cell in cells]


def _text(cell: float | date | time | timedelta) -> str:
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() and abs(cell) < _EXACT else repr(cell).upper()
    if isinstance(cell, timedelta):
        hours, rest = divmod(abs(cell), timedelta(hours=1))
        return f"{'-' * (cell.days < 0)}{hours:02}{str(rest)[1:]}"
    return str(cell)


def _text_number(cells: Sequence[Any]) -> str | None:
    """The last, since titles are at the top."""
    return next((cell for cell in reversed(cells) if type(cell) is str and _TEXT_NUMBER.match(cell)), None)


def _half_converted(cells: Sequence[Any]) -> str | None:
    """A date left as text, if the column shows that Excel read the day as the month wherever that was possible."""
    dates = [cell for cell in cells if isinstance(cell, date)]
    if any(each.day > 12 for each in dates) or all(each.day == each.month for each in dates):
        return None
    texts = (_TEXT_DATE.match(cell) for cell in cells if type(cell) is str)
    return next((each.string for each in texts if each and max(map(int, each.groups())) > 12), None)


if __name__ == "__main__":
    main()
