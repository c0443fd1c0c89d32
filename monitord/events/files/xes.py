"""XES, the XML format of process mining, as a flat table with one row an event."""

from collections import defaultdict
from xml.parsers import expat

import polars as pl

from monitord.errors import InputError
from monitord.events.files.table import Request, Table

CASE_KEY = "case:concept:name"
_Cells = defaultdict[str, dict[int, str]]
"""For each attribute key, its value by trace or event number."""


def read_xes(text: bytes, request: Request) -> Table:
    traces, events, trace_of_event = _collect(text)
    if not trace_of_event:
        raise InputError("this XML holds no events; XES has them in <log><trace><event>")
    trace_count = trace_of_event[-1] + 1
    names = traces.pop("concept:name", None) or {trace: str(trace + 1) for trace in range(trace_count)}
    of_traces = {CASE_KEY: names} | {f"case:{key}": cells for key, cells in traces.items()}
    table = _table(of_traces, trace_count)[trace_of_event]
    events.pop(CASE_KEY, None)
    return Table(table.with_columns(_table(events, len(trace_of_event)).get_columns()))


def _table(columns: dict[str, dict[int, str]], height: int) -> pl.DataFrame:
    return pl.DataFrame(
        [pl.Series(key, list(map(cells.get, range(height))), pl.String) for key, cells in columns.items()]
    )


def _collect(text: bytes) -> tuple[_Cells, _Cells, list[int]]:
    """Takes direct children only, so nested values and the placeholders in <global> are not data."""
    traces: _Cells = defaultdict(dict)
    events: _Cells = defaultdict(dict)
    trace_of_event: list[int] = []
    # Counting end tags with a list's own method spares a Python call for each.
    closed: list[str] = []
    opened, trace, event = 0, -1, -1
    in_trace = in_event = False

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal opened, trace, event, in_trace, in_event
        depth = opened - len(closed)
        opened += 1
        try:
            if depth == 3:
                if in_event:
                    events[attributes["key"]][event] = attributes["value"]
            elif depth == 2:
                in_event = in_trace and tag.endswith("event")
                if in_event:
                    event += 1
                    trace_of_event.append(trace)
                elif in_trace:
                    traces[attributes["key"]][trace] = attributes["value"]
            elif depth == 1:
                in_trace = tag.endswith("trace")
                trace += in_trace
        except KeyError:  # lists and containers have no value of their own
            pass

    parser = expat.ParserCreate()
    parser.StartElementHandler = start
    parser.EndElementHandler = closed.append
    parser.EntityDeclHandler = _refuse_entities
    try:
        parser.Parse(text.lstrip(), True)
    except expat.ExpatError as error:
        raise InputError(f"this is not well-formed XML ({error}); export the log again") from error
    return traces, events, trace_of_event


def _refuse_entities(*_: object) -> None:
    raise InputError("this XML declares entities, which XES never needs; remove its DOCTYPE")
