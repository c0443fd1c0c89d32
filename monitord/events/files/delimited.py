"""CSV and its relatives, as people save them."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice, takewhile

import polars as pl

from monitord.errors import InputError
from monitord.events.files import parts
from monitord.events.files.layout import Row, filled, find_layout, is_footer, usual_width
from monitord.events.files.table import Request, Table
from monitord.events.files.text import Text, UnclosedQuoteError
from monitord.events.notation import FileForm
from monitord.events.threads import in_threads

_SEPARATORS = ",;\t|"
_SAMPLE_BYTES = 100_000
_SAMPLE_ROWS = 200
_MOST_FOOTERS = 10
_SPACED_NUMBERS = re.compile(r"[-+.\deE]+([ \t]+[-+.\deE]+)+")
_COMMENT = r"#\s+\D"
_ESCAPED = re.compile(rb'\\([\\"])')
_UNQUOTED_BETWEEN_TABS = re.compile(rb'(?<![^\t\n])(?!"(?:[^"\n]|"")*+"(?![^\t\r\n]))"[^\t\r\n]*')
_MEND_QUOTES = 'close its quotes, and write a quote in a value as ""'


def read_delimited(content: bytes | Text, request: Request) -> Table:
    """`content` is UTF-8."""
    text = content if isinstance(content, Text) else Text.of(content)
    if b"\n" not in text.head(_SAMPLE_BYTES):
        text = text.map(lambda block: block.replace(b"\r", b"\n"))
    first_line = text.head(_SAMPLE_BYTES).decode(errors="ignore").lstrip().partition("\n")[0]
    if _SPACED_NUMBERS.fullmatch(first_line.strip()) and not request.given.header_row:
        return Table(_read_spaced(b"".join(text)), whole_cases="case")
    reader = _Reader(text, request)
    try:
        return reader.read()
    except InputError:
        # Only what is not valid CSV can be meant in one of the two other ways to write quotes.
        if b'\\"' in text:
            with suppress(InputError):
                return _Reader(text.map(_without_escapes), request).read()
        if reader.separator == "\t" and b'"' in text:
            with suppress(InputError):
                return _Reader(text.map(_quoted_between_tabs), request).read(whole_rows=True)
        raise


def _without_escapes(lines: bytes) -> bytes:
    return _ESCAPED.sub(lambda found: found[1].replace(b'"', b'""'), lines)


def _quoted_between_tabs(lines: bytes) -> bytes:
    return _UNQUOTED_BETWEEN_TABS.sub(lambda found: b'"%s"' % found[0].replace(b'"', b'""'), lines)


class _Reader:
    """Reads in batches, so that columns which are not needed never pile up."""

    def __init__(self, text: Text, request: Request) -> None:
        self._text, self._request, self._has_quotes = text, request, b'"' in text
        start = request.given.header_row or 0
        samples = {mark: _first_rows(text, mark, start) for mark in _SEPARATORS}
        self.separator = max(
            samples, key=lambda mark: _regularity([row for row in samples[mark] if row.number >= start])
        )
        self._layout = find_layout(samples[self.separator], request)
        self._data_starts = {row.cells[0] for row in samples[self.separator][:-_MOST_FOOTERS]} - {""}
        self._schema = {str(index): pl.String for index in range(len(self._layout.names))}
        """By position, since polars takes a name such as `^t$` for a pattern."""
        self._head_lines = max((row.lines.stop for row in self._layout.head), default=0)

    def read(self, whole_rows: bool = False) -> Table:
        """`whole_rows`: refuse rows with too few cells."""
        # polars is quick, but drops the quotes of \" and does not say which line it refuses.
        if not whole_rows and not (self._has_quotes and b'\\"' in self._text):
            with suppress(pl.exceptions.PolarsError, UnclosedQuoteError):
                return self._table(self._quick_batches())
        return self._table(self._strict_batches(whole_rows))

    def _quick_batches(self) -> Iterator[pl.DataFrame]:
        header = f"{self.separator.join(self._schema)}\n".encode()
        return in_threads(
            lambda rows: pl.read_csv(header + rows, separator=self.separator, schema=self._schema),
            self._text.records(self._head_lines),
        )

    def _strict_batches(self, whole_rows: bool) -> Iterator[pl.DataFrame]:
        rows = self._strict_rows(whole_rows)
        while batch := list(islice(rows, parts.ROWS)):
            yield pl.DataFrame(batch, schema=self._schema, orient="row")

    def _strict_rows(self, whole_rows: bool) -> Iterator[list[str | None]]:
        lines = islice(self._text.lines(), self._head_lines, None)
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True)
        width, line = len(self._schema), self._head_lines + 1
        try:
            for row in reader:
                if any(map(str.strip, row[width:])) or (whole_rows and 0 < len(row) < width):
                    raise InputError(
                        f"line {line} has {len(row)} cells but the header has {width}; put quotes around "
                        f"values that contain {self.separator!r}, or name the header with --header-row"
                    )
                yield [cell or None for cell in row[:width]] + [None] * (width - len(row))
                line = self._head_lines + reader.line_num + 1
        except csv.Error as error:
            raise InputError(f"line {line} is not valid CSV ({error}); {_MEND_QUOTES}") from error

    def _table(self, batches: Iterable[pl.DataFrame]) -> Table:
        layout = self._layout
        left_out = Counter(
            {"stood above the header": len(layout.above), "held units or the like": len(layout.units)}
        )
        needed = {index: name for index, name in enumerate(layout.names) if self._request.needs(name)}

        def named(rows: pl.DataFrame) -> pl.DataFrame:
            wanted = needed or {0: layout.names[0]}
            return pl.DataFrame({name: rows.to_series(index) for index, name in wanted.items()})

        last = pl.DataFrame(schema=self._schema)
        table = parts.Parts([named(last)], self._request.in_parts)
        for batch in batches:
            if self._has_quotes:
                self._check_quotes(batch)
            data = self._without_heads(_without_blank_rows(batch), left_out)
            last = pl.concat([last, data.tail(_MOST_FOOTERS)]).tail(_MOST_FOOTERS)
            table.append(named(data))
        footers = len(list(takewhile(self._is_footer, map(_cells, last.reverse().rows()))))
        if footers < len(last):  # or else the data itself looks like that
            table.drop_last(footers)
            left_out["held totals or remarks below the table"] = footers
        if layout.header:
            return Table.of(table, left_out=+left_out)
        note = "there is no header, so the columns are named 1, 2 and so on; --header-row changes that"
        notes = [] if self._request.given.header_row == 0 else [note]
        return Table.of(table, left_out=+left_out, notes=notes, form=FileForm(header_row=0))

    def _is_footer(self, cells: list[str]) -> bool:
        return cells[0] not in self._data_starts and is_footer(cells)

    def _check_quotes(self, batch: pl.DataFrame) -> None:
        """Two stray quotes make one valid cell of all the rows between them."""
        marks = len(self._schema) - 1
        # In prose a space follows a comma. That tells nothing if one does so in the first line too.
        spaced = f"{self.separator} " in next(islice(self._text.lines(), max(self._head_lines - 1, 0), None))
        separator = re.compile(re.escape(self.separator) + ("" if spaced else "(?! )"))
        for index, column in enumerate(batch):
            for cell in column.filter(column.str.contains("\n", literal=True)):
                first, *others = counts = [
                    len(separator.findall(line)) for line in re.split(r"[\r\n]+", cell)
                ]
                if (
                    marks
                    and first == marks - index
                    and (others[-1] == index or sum(counts) >= marks * len(others))
                ):
                    line = self._text.line_of(cell.partition('"')[0].encode())
                    raise InputError(f"a quote in line {line} takes in the rows after it; {_MEND_QUOTES}")

    def _without_heads(self, batch: pl.DataFrame, left_out: Counter[str]) -> pl.DataFrame:
        """Joined files and printed pages repeat what stands before the data."""
        starts = {row.cells[0] for row in self._layout.head}
        starts.update(self._layout.header.cells if self._layout.header else ())
        starts |= {spell(start) for start in starts for spell in (str.lower, str.upper, str.title)}
        first = batch[:, 0].str.strip_chars()
        suspect = first.is_in(filled(list(starts))) | first.str.starts_with("#")
        for row in self._layout.head:
            if not row.cells[0] and (index := row.cells.index(filled(row.cells)[0])) < batch.width:
                suspect |= batch[:, index].str.strip_chars() == row.cells[index]
        rows = suspect.arg_true()
        found = zip(rows, map(self._why_no_data, map(_cells, batch[rows].iter_rows())), strict=True)
        reasons = {row: reason for row, reason in found if reason}
        left_out.update(reasons.values())
        return batch.filter(~pl.int_range(pl.len()).is_in(list(reasons))) if reasons else batch

    def _why_no_data(self, cells: list[str]) -> str | None:
        header, words = self._layout.header, filled(cells)
        if any(_folded(cells) == _folded(row.cells) for row in self._layout.head):
            return "repeated the header"
        if header and len(words) > 1 and 2 * len(set(words) & set(header.cells)) > len(words) + 1:
            raise InputError(
                f"a second header, {self.separator.join(cells)[:80]!r}, differs from the first; "
                "save each table as a file of its own"
            )
        annotates = cells[0].startswith("#") and any(cells[0] == row.cells[0] for row in self._layout.above)
        return "held comments" if annotates or re.match(_COMMENT, cells[0]) else None


def _first_rows(text: Text, separator: str, header_row: int) -> list[Row]:
    sample = Text.of(text.head(_SAMPLE_BYTES, after_lines=header_row))
    reader = csv.reader(sample.lines(), delimiter=separator, skipinitialspace=True)
    rows, line = [], 0
    try:
        for number, row in enumerate(islice(reader, header_row + _SAMPLE_ROWS), 1):
            if filled(cells := _cells(row)):
                rows.append(Row(cells, number, range(line, reader.line_num)))
            line = reader.line_num
    except csv.Error as error:
        raise InputError(f"this is not a table ({error}); save it as CSV") from error
    if not rows:
        raise InputError("the file is empty")
    return rows


def _regularity(rows: list[Row]) -> tuple[float, int]:
    """The share of rows that split into the usual number of cells, and that number."""
    width = usual_width(rows)
    return sum(len(row.cells) == width > 1 for row in rows) / max(len(rows), 1), width


def _cells(row: Iterable[str | None]) -> list[str]:
    return [(cell or "").strip() for cell in row]


def _folded(cells: list[str]) -> list[str]:
    return [cell.casefold() for cell in filled(cells)]


def _without_blank_rows(table: pl.DataFrame) -> pl.DataFrame:
    if table[:, 0].str.contains(r"\S").fill_null(False).all():
        return table
    return table.filter(pl.any_horizontal(pl.all().str.contains(r"\S")))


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
