"""CSV and its relatives, as people save them."""

import csv
import io
import re
from collections import Counter
from itertools import islice
from typing import NamedTuple

import polars as pl

from monitord.errors import InputError
from monitord.events.files.table import Request, Table

_SEPARATORS = ",;\t|"
_SAMPLE_BYTES = 100_000
_SAMPLE_ROWS = 200
_SPACED_NUMBERS = re.compile(r"[-+.\deE]+([ \t]+[-+.\deE]+)+")


class _Layout(NamedTuple):
    regularity: float
    """The share of sampled rows that split into the commonest number of cells."""
    width: int
    separator: str
    header: list[str]
    header_lines: int
    """Lines up to the first row of data, titles included."""


def read_delimited(text: bytes, request: Request) -> Table:
    """`text` is UTF-8."""
    if b"\n" not in text[:_SAMPLE_BYTES]:
        text = text.replace(b"\r", b"\n")
    sample = text[:_SAMPLE_BYTES].decode(errors="ignore")
    if _SPACED_NUMBERS.fullmatch(sample.lstrip().partition("\n")[0].strip()):
        return Table(_read_spaced(text))
    try:
        layout = max((_layout(sample, mark) for mark in _SEPARATORS), key=lambda layout: layout[:2])
    except csv.Error as error:
        raise InputError(f"this is not a table ({error}); save it as CSV") from error
    schema = dict.fromkeys(_distinct(layout.header), pl.String)
    try:
        table = pl.read_csv(
            text, has_header=False, separator=layout.separator, skip_lines=layout.header_lines, schema=schema
        )
    except pl.exceptions.PolarsError:
        table = pl.DataFrame(_irregular_rows(text, layout), schema=schema, orient="row")
    return Table(_without_blank_rows(table))


def _layout(sample: str, separator: str) -> _Layout:
    reader = csv.reader(io.StringIO(sample, newline=""), delimiter=separator, skipinitialspace=True)
    rows = [(row, reader.line_num) for row in islice(reader, _SAMPLE_ROWS) if _filled(row)]
    if not rows:
        raise InputError("the file is empty")
    widths = Counter(len(row) for row, _ in rows if len(row) > 1)
    width = max(widths, key=lambda width: (widths[width], width), default=1)
    header, lines = _header(rows, width)
    return _Layout(widths[width] / len(rows), width, separator, header, lines)


def _header(rows: list[tuple[list[str], int]], width: int) -> tuple[list[str], int]:
    """The first row that is no title. A title is shorter than the data, or padded with empty cells."""
    data = [row for row, _ in rows if len(row) == width]
    spare_separator = not any(row[-1].strip() for row in data)
    fullest = max(map(_filled, data))
    return next(
        (row, line)
        for row, line in rows
        if len(row) >= width - spare_separator and _filled(row) > fullest // 2
    )


def _filled(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _distinct(header: list[str]) -> list[str]:
    """Unnamed columns take their number; a repeated name takes a count, as in `Variant (2)`."""
    names: dict[str, None] = {}
    counts: Counter[str] = Counter()
    for number, cell in enumerate(header, 1):
        name = stem = cell.strip() or str(number)
        while name in names:
            counts[stem] += 1
            name = f"{stem} ({counts[stem] + 1})"
        names[name] = None
    return list(names)


def _irregular_rows(text: bytes, layout: _Layout) -> list[list[str | None]]:
    """Reads what polars refuses, such as stray quotes and spare separators, or finds the line at fault."""
    lines = islice(io.StringIO(text.decode(), newline=""), layout.header_lines, None)
    reader = csv.reader(lines, delimiter=layout.separator, skipinitialspace=True, strict=True)
    width = len(layout.header)
    rows: list[list[str | None]] = []
    line = layout.header_lines + 1
    try:
        for row in reader:
            if _filled(row[width:]):
                raise InputError(
                    f"line {line} has {len(row)} cells but the header has {width}; "
                    f"put quotes around values that contain {layout.separator!r}"
                )
            rows.append([cell or None for cell in row[:width]] + [None] * (width - len(row)))
            line = layout.header_lines + reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f'line {line} is not valid CSV ({error}); close its quotes, and write a quote in a value as ""'
        ) from error
    return rows


def _read_spaced(text: bytes) -> pl.DataFrame:
    """Numbers between spaces with no header. Columns are named 1, 2, and so on."""
    cells = pl.Series(text.decode().splitlines()).str.extract_all(r"\S+")
    lengths = cells.list.len()
    width = lengths.filter(lengths > 0)[0]
    if len(uneven := ((lengths > 0) & (lengths != width)).arg_true()):
        if re.fullmatch(rb"[\d\s]+", text):
            return _sequences(cells)
        raise InputError(
            f"line {uneven[0] + 1} has {lengths[uneven[0]]} values but the first has {width}; "
            "a log needs one event a row, the same columns in each"
        )
    cells = cells.filter(lengths > 0)
    return pl.DataFrame({str(column + 1): cells.list.get(column) for column in range(width)})


def _sequences(lines: pl.Series) -> pl.DataFrame:
    """A line a case, of numbered activities, as log parsers write them."""
    cases = lines.to_frame("activity").with_row_index("case", offset=1).cast({"case": pl.String})
    return cases.explode("activity").drop_nulls()


def _without_blank_rows(table: pl.DataFrame) -> pl.DataFrame:
    if not table[:, -1].has_nulls():
        return table
    return table.filter(pl.any_horizontal(pl.all().str.contains(r"\S")))
