"""Intentions that a person gives as groups of activities.

They reach the trainer as its setting `intentions`, so the model keeps them and retraining passes them on.
"""

import tomllib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from monitord.errors import InputError, suggestion
from monitord.events.cases import Cases
from monitord.events.column_spec import names_of
from monitord.model import Array

Groups = Mapping[str, Sequence[str]]
"""The activities of each intention. A name without a lifecycle stands for any."""
UNGROUPED = -1

_EXAMPLE = 'Ordering = ["Create order", "Pay"]'


def read_groups(source: Groups | str | Path) -> Groups:
    """From a TOML file or a mapping, with or without the heading `[intentions]`."""
    table, origin = (_toml(source), source) if isinstance(source, str | Path) else (source, "intentions")
    if (
        isinstance(table, Mapping)
        and list(table) == ["intentions"]
        and isinstance(table["intentions"], Mapping)
    ):
        table = table["intentions"]
    if not isinstance(table, Mapping) or not table:
        raise InputError(f"{origin} names no intention; give each a list of activities, as in {_EXAMPLE}")
    for name, members in table.items():
        if not isinstance(name, str) or not name.strip():
            raise InputError(f"{origin}: an intention needs a name, as in {_EXAMPLE}")
        if not isinstance(members, list | tuple) or not all(type(each) in (str, int) for each in members):
            raise InputError(f"{origin}: {name!r} must be a list of activities, as in {_EXAMPLE}")
        if not members:
            raise InputError(f"{origin}: {name!r} has no activities; list some, or leave it out")
    return {name: list(map(str, members)) for name, members in table.items()}


def check_groups(groups: Groups, cases: Cases) -> None:
    """Only for the log that they were written for. Later ones may well lack a rare activity."""
    if not cases.columns.activity:
        raise InputError(
            "--intentions groups activities, and this log has sensors; --label can name its intentions"
        )
    if cases.columns.label:
        raise InputError("--intentions and --label both say what the intentions are; pass one of them")
    known = dict.fromkeys(name for activity in cases.activities for name in names_of(activity))
    for name, members in groups.items():
        if unknown := [each for each in members if each not in known]:
            raise InputError(
                f"the intention {name!r} lists {unknown[0]!r}, which is not in the log; {_hint(unknown[0], known)}"
            )


def numbered_groups(groups: Groups, activities: Sequence[str]) -> tuple[tuple[str, ...], Array]:
    """The groups that hold any of `activities`, and [activity] the number of its group, or `UNGROUPED`."""
    numbers: dict[str, int] = {}
    group = np.full(len(activities), UNGROUPED)
    members = {name: set(listed) for name, listed in groups.items()}
    for row, activity in enumerate(activities):
        owners = [name for name in groups if not members[name].isdisjoint(names_of(activity))]
        if len(owners) > 1:
            raise InputError(
                f"{activity!r} is in both {owners[0]!r} and {owners[1]!r}; keep it in one intention"
            )
        if owners:
            group[row] = numbers.setdefault(owners[0], len(numbers))
    return tuple(numbers), group


def _hint(name: str, known: Iterable[str]) -> str:
    if near := suggestion(name, known):
        return near
    return f"its activities include {', '.join(map(repr, list(known)[:10]))}"


def _toml(path: str | Path) -> dict[str, Any]:
    try:
        return tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from error
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f'{path} is not valid TOML: {error}. Write a line for each intention, as in "Paying out" = ["Pay", "Book"]'
        ) from error
