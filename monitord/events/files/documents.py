"""JSON: events one after another, in arrays, or in a list inside a document; and several pages of any of these."""

import io
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

from monitord.errors import InputError
from monitord.events.columns.names import find_usual
from monitord.events.files.ocel import is_ocel, read_ocel
from monitord.events.files.sheets import choose_sheets, named_sheets, passed_over
from monitord.events.files.sparse import table_of
from monitord.events.files.table import Request, Table
from monitord.events.notation import FileForm
from monitord.events.values.connect import row_of
from monitord.events.values.flattening import flattened
from monitord.events.values.json_objects import JSON_ERRORS, decode_json

Record = dict[str, Any]
_NOT_SPACE = re.compile(r"\S")
_SAMPLE = 100


def read_document(text: bytes, request: Request) -> Table:
    values = _values(text)
    first, more = next(values), next(values, ...)
    alone = more is ...
    values = chain([first], [] if alone else [more], values)
    if type(first) is not dict:
        return _table(values, request)
    if is_ocel(first):
        if not alone:
            raise InputError("more JSON follows this OCEL log; keep each log in a file of its own")
        return read_ocel(first, request)
    if not (lists := _lists(first, alone, request)):
        return _table(values, request)
    if request.given.sheet:
        chosen = named_sheets(lists, request.given.sheet, "list")
    else:
        chosen = choose_sheets(lists, request, "list")
    left_out: Counter[str] = Counter()
    table = _table(_events(values, chosen, left_out), request)
    rivals = [path for path, names in lists.items() if path in chosen or any(map(request.asks_for, names))]
    return replace(
        table,
        left_out=table.left_out + left_out,
        notes=passed_over(chosen, rivals, "list") + table.notes,
        form=FileForm(sheet="+".join(chosen) if len(lists) > 1 else None),
    )


def _table(values: Iterable[Any], request: Request) -> Table:
    left_out: Counter[str] = Counter()

    def rows() -> Iterator[Record]:
        for value in values:
            for record in value if type(value) is list else (value,):
                if record is None or (row := row_of(record)) is None:
                    left_out["held deletes or tombstones"] += 1
                else:
                    yield flattened(row)

    return replace(table_of(rows(), request), left_out=left_out)


def _lists(document: Record, alone: bool, request: Request) -> dict[str, set[str]]:
    """The lists that may be the log, by path, with their fields. An event has none, whatever lists it holds."""
    if row_of(document) is not document:  # a schema's list of fields is no log
        return {}
    fields = flattened(document)
    lists = {
        path: {
            name
            for record in value[:_SAMPLE]
            for event in _of_case(record)
            for name in flattened(event or {})
        }
        for path, value in fields.items()
        if value and _lists_objects(value)
    }
    if request.given.sheet:
        return lists
    if find_usual(fields, "case") or find_usual(fields, "activity"):
        return {}
    in_lists = set().union(*lists.values())
    if any(request.names(name) and not (alone and name in in_lists) for name in fields):
        return {}
    return {
        path: names
        for path, names in lists.items()
        if _shows_events(names, request) or (alone and len(fields[path]) > 1)
    }


def _shows_events(names: Iterable[str], request: Request) -> bool:
    return bool(find_usual([*names], "activity")) or any(map(request.names, names))


def _events(pages: Iterable[Any], paths: tuple[str, ...], left_out: Counter[str]) -> Iterator[Record]:
    for number, page in enumerate(pages, 1):
        fields = flattened(page) if type(page) is dict else {}
        for path in paths:
            if not _lists_objects(fields.get(path)):
                raise InputError(f"page {number} has no list {path!r}, as the first has; fetch it again")
            for record in fields[path]:
                if not (events := _of_case(record)):
                    left_out["held cases without events"] += 1
                yield from events


def _of_case(record: Record | None) -> list[Any]:
    """The record itself, unless it is a case with its `events`."""
    if record is None or not _lists_objects(record.get("events")):
        return [record]
    of_case = {f"case:{name}": value for name, value in record.items() if name != "events"}
    return [None if event is None else of_case | event for event in record["events"]]


def _lists_objects(value: Any) -> bool:
    return type(value) is list and set(map(type, value)) <= {dict, type(None)}


def _values(text: bytes) -> Iterator[Any]:
    """The objects, arrays of objects and nulls that follow one another in `text`."""
    for line, value in _numbered_values(text if b"\n" in text else text.replace(b"\r", b"\n")):
        if not (type(value) is dict or value is None or _lists_objects(value)):
            raise _refusal(line, "nor an array of objects")
        yield value


def _numbered_values(text: bytes) -> Iterator[tuple[int, Any]]:
    """The fast decoder needs to be told where a value ends: with the text, or with its line."""
    try:
        whole = decode_json(text)
    except JSON_ERRORS:
        pass
    else:
        yield 1, whole
        return
    lines = io.BytesIO(text)
    for number, line in enumerate(lines, 1):
        try:
            if not line.isspace():
                yield number, decode_json(line)
        except JSON_ERRORS:
            yield from _concatenated((line + lines.read()).decode(), number)


def _concatenated(text: str, line: int) -> Iterator[tuple[int, Any]]:
    decoder, start, end, first_line = json.JSONDecoder(), 0, 0, line
    while found := _NOT_SPACE.search(text, end):
        line += text.count("\n", start, found.start())
        start = found.start()
        try:
            _, end = decoder.raw_decode(text, start)
            yield line, decode_json(text[start:end].encode())
        except json.JSONDecodeError as error:
            place = f"line {first_line + error.lineno - 1}, column {error.colno}"
            raise _refusal(line, f"{error.msg}: {place}") from error
        except JSON_ERRORS as error:
            raise _refusal(line, str(error)) from error


def _refusal(line: int, cause: str) -> InputError:
    return InputError(f"line {line} is not a JSON object ({cause}); write one whole object a line")
