"""Which of a file's several tables is the log: the sheets of a workbook, or the lists of a JSON document."""

from collections.abc import Collection, Mapping

from monitord.errors import InputError
from monitord.events.columns.long_form import listed
from monitord.events.columns.names import find_parts, find_usual
from monitord.events.files.table import Request


def named_sheets(names: Collection[str], wish: str, kind: str) -> tuple[str, ...]:
    if found := find_parts(names, wish):
        return found
    raise InputError(f"there is no {kind} {wish!r} for --sheet; the {kind}s are {listed(list(names))}")


def choose_sheets(columns: Mapping[str, Collection[str]], request: Request, kind: str) -> tuple[str, ...]:
    """The only table whose `columns` are a log's, or else those that the model was trained on."""
    logs = [name for name in columns if _is_log(columns[name], request)]
    possible = logs or [name for name in columns if any(map(request.asks_for, columns[name]))] or [*columns]
    if len(possible) == 1:
        return tuple(possible)
    if request.remembered.sheet and (found := find_parts(possible, request.remembered.sheet)):
        return found
    raise InputError(
        f"the {kind}s {listed(possible)} could each be the log; "
        f"name one with --sheet, or several as in --sheet {'+'.join(possible[:2])!r}"
    )


def passed_over(chosen: Collection[str], names: Collection[str], kind: str) -> list[str]:
    others = [name for name in names if name not in chosen]
    note = f"the log is the {kind} {'+'.join(chosen)!r}, and not {listed(others, 5)}; --sheet changes that"
    return [note] if others else []


def _is_log(columns: Collection[str], request: Request) -> bool:
    named = [name for name in columns if request.names(name)]
    return bool(named or find_usual(columns, "activity")) and sum(map(request.asks_for, columns)) > 1
