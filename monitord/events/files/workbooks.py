"""Excel and OpenDocument workbooks. A sheet is read like CSV, whose reader knows about titles and blank rows."""

import subprocess
import sys
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import msgspec
import polars as pl

from monitord.errors import InputError
from monitord.events.columns.long_form import listed
from monitord.events.files.delimited import read_delimited
from monitord.events.files.sheets import choose_sheets, named_sheets, passed_over
from monitord.events.files.table import Request, Table
from monitord.events.notation import FileForm


class _Sheet(msgspec.Struct):
    name: str
    csv: str = ""
    """Empty for a hidden sheet, unless a flag may name it."""
    is_table: bool = False
    """Whether it has more than one row and column."""
    text_numbers: list[str] = []
    """An example from each column that has fractions as text, whose decimal mark may be in doubt."""
    half_converted: list[str] = []
    """An example from each column of such dates."""


def read_workbook(content: bytes, request: Request) -> Table:
    sheets = {each.name: each for each in _sheets(content, hidden=bool(request.given.sheet))}
    if request.given.sheet:
        chosen = named_sheets(sheets, request.given.sheet, "sheet")
    else:
        filled = [each for each in sheets.values() if each.csv.strip()]
        if not filled:
            raise InputError(f"no visible sheet has any cells; --sheet takes one of {listed(list(sheets))}")
        possible = [each for each in filled if each.is_table] or filled
        columns = {each.name: _columns(each, request) if len(possible) > 1 else [] for each in possible}
        chosen = choose_sheets(columns, request, "sheet")
    tables = [_table(sheets[name], request) for name in chosen]
    if any({*each.frame.columns} != {*tables[0].frame.columns} for each in tables):
        raise InputError(f"the sheets {listed(list(chosen))} differ in their columns; give them the same")
    others = [each.name for each in sheets.values() if each.is_table]
    return Table(
        pl.concat([each.frame for each in tables], how="diagonal"),
        sum((each.left_out for each in tables), Counter()),
        passed_over(chosen, others, "sheet") + [note for each in tables for note in each.notes],
        FileForm(sheet="+".join(chosen) if len(others) > 1 else None).over(tables[0].form),
        frozenset.intersection(*(each.typed for each in tables)),
    )


def _columns(sheet: _Sheet, request: Request) -> list[str]:
    with suppress(InputError):  # notes need not be a sound table
        return read_delimited(sheet.csv.encode(), request).frame.columns
    return []


def _table(sheet: _Sheet, request: Request) -> Table:
    try:
        table = read_delimited(sheet.csv.encode(), request)
    except InputError as error:
        raise InputError(f"sheet {sheet.name!r}: {error}") from error
    for text in sheet.half_converted:
        for column in table.frame:
            if request.asks_for(column.name) and text in column:
                raise InputError(
                    f"{column.name!r} has date cells only for days up to 12, and text such as {text[:60]!r} for "
                    "others, so Excel seems to have swapped day and month in the cells; "
                    "give the file that it imported, or import that again with the right order of dates"
                )
    typed = (column.name for column in table.frame if not column.is_in(sheet.text_numbers).any())
    return replace(table, typed=frozenset(typed))


def _sheets(content: bytes, hidden: bool) -> list[_Sheet]:
    program = [sys.executable, "-P", str(Path(__file__).with_name("workbook.py")), *["hidden"] * hidden]
    done = subprocess.run(program, input=content, capture_output=True, check=False)
    if done.returncode < 0 or b"Cell limit exceeded" in done.stderr:
        raise InputError(
            "this workbook does not fit in memory; delete any cells far from its table, or save it as CSV"
        )
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise InputError(f"this is no workbook that can be read ({cause:.200}); save it as CSV")
    return msgspec.json.decode(done.stdout, type=list[_Sheet])
