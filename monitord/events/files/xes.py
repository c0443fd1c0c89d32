"""XES, the XML format of process mining, as a flat table with one row an event."""

import zlib
from collections import Counter, defaultdict
from typing import NamedTuple
from xml.etree import ElementTree
from xml.parsers import expat

import polars as pl

from monitord.errors import InputError
from monitord.events.files.encodings import as_utf8
from monitord.events.files.objects import CASE
from monitord.events.files.ocel import read_ocel_xml
from monitord.events.files.sparse import Cells, affordable, column_of
from monitord.events.files.table import Request, Table

_NAME_IT = "name its encoding with --encoding"


class _Log(NamedTuple):
    traces: dict[str, Cells]
    """For each attribute key, its value by trace number."""
    events: dict[str, Cells]
    trace_of_event: list[int]
    trace_count: int
    strays: int
    """Events outside any trace."""
    floats: set[str]
    """The keys of such attributes."""


class _IsOcel(Exception):
    """Its root is <log> too."""


def read_xes(content: bytes, request: Request) -> Table:
    """The XML names its own encoding, unless a flag does."""
    document: bytes | str = content.lstrip()
    if request.given.encoding:
        document = as_utf8(content, request)[0].decode().lstrip()
    try:
        try:
            log = _collect(document)
        except _IsOcel:
            return read_ocel_xml(ElementTree.fromstring(document), request)
    except (expat.ExpatError, ElementTree.ParseError) as error:
        raise InputError(f"this is not well-formed XML ({error}); export it again, or {_NAME_IT}") from error
    if not log.trace_of_event:
        raise InputError("this XML holds no events in traces; XES has them in <log><trace><event>")
    return _table(log, content, request)


def _table(log: _Log, content: bytes, request: Request) -> Table:
    sizes, height = Counter(log.trace_of_event), len(log.trace_of_event)
    ids, notes = _case_ids(log.traces.pop("concept:name", {}), list(sizes), content)
    of_traces = {CASE: ids} | {f"case:{key}": cells for key, cells in log.traces.items()}
    of_events = {key: cells for key, cells in log.events.items() if key != CASE}
    counts = {name: sum(map(sizes.__getitem__, cells)) for name, cells in of_traces.items()}
    counts |= {name: len(cells) for name, cells in of_events.items()}
    names, too_rare = affordable(
        {name: counts[name] for name in filter(request.needs, counts)}, height, request
    )
    rows = pl.Series(log.trace_of_event)
    columns = {
        name: column_of(of_events[name], height)
        if name in of_events
        else column_of(of_traces[name], log.trace_count).gather(rows)
        for name in names
    }
    left_out = Counter(
        {
            "held events outside any trace": log.strays,
            "held traces without events": log.trace_count - len(sizes),
        }
    )
    typed = frozenset(name for name in names if name.removeprefix("case:") in log.floats)
    return Table(pl.DataFrame(columns), +left_out, notes + too_rare, typed=typed, whole_cases=CASE)


def _case_ids(given: Cells, traces: list[int], content: bytes) -> tuple[Cells, list[str]]:
    """Each trace is a case. An id that has to be made up holds the file's checksum, so no other file has it."""
    ids: Cells = {trace: (given.get(trace) or "").strip() for trace in traces}
    uses = Counter(ids.values())
    unclear = [trace for trace, name in ids.items() if not name or uses[name] > 1]
    if not unclear:
        return ids, []
    checksum = zlib.crc32(content)
    for trace in unclear:
        ids[trace] = f"{ids[trace] or 'trace'}-{trace + 1}-{checksum:08x}"
    return ids, [f"traces without a name of their own ({len(unclear):,}) get one such as {ids[unclear[0]]!r}"]


def _collect(document: bytes | str) -> _Log:
    """Takes direct children only, so nested values and the placeholders in <global> are not data."""
    traces: defaultdict[str, Cells] = defaultdict(dict)
    events: defaultdict[str, Cells] = defaultdict(dict)
    trace_of_event: list[int] = []
    # Counting end tags with a list's own method spares a Python call for each.
    closed: list[str] = []
    opened, trace, event, strays = 0, -1, -1, 0
    floats: set[str] = set()
    in_trace = in_event = False

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal opened, trace, event, in_trace, in_event, strays
        depth = opened - len(closed)
        opened += 1
        try:
            if tag == "float":
                floats.add(attributes["key"])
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
                strays += tag.endswith("event")
                if tag.endswith(("events", "object-types")):
                    raise _IsOcel
        except KeyError:  # lists and containers have no value of their own
            pass

    parser = expat.ParserCreate()
    parser.StartElementHandler = start
    parser.EndElementHandler = closed.append
    parser.EntityDeclHandler = _refuse_entities
    try:
        parser.Parse(document, True)
    except InputError:
        raise
    except (ValueError, LookupError) as error:
        raise InputError(f"this XML cannot be decoded as it declares ({error}); {_NAME_IT}") from error
    return _Log(traces, events, trace_of_event, trace + 1, strays, floats)


def _refuse_entities(*_: object) -> None:
    raise InputError("this XML declares entities, which XES never needs; remove its DOCTYPE")
