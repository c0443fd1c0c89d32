"""The one exception that callers are meant to see, and the wording of common complaints."""

import difflib
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError

_MOST_LISTED = 30


class InputError(ValueError):
    """A file, setting or request is at fault. The message names the cause and, where known, the remedy."""


def explain(error: "ValidationError") -> str:
    """pydantic's complaints as `place: problem`, without the values, which may be secret or huge."""
    return "; ".join(
        ": ".join(filter(None, [".".join(map(str, item["loc"])), item["msg"].removeprefix("Value error, ")]))
        for item in error.errors(include_input=False)
    )


def suggestion(name: str, known: Iterable[str]) -> str | None:
    """The question that offers the nearest of those `known`, if one is near."""
    by_folded = {each.casefold(): each for each in known}
    near = difflib.get_close_matches(name.casefold(), by_folded, 1)
    return f"did you mean {by_folded[near[0]]!r}?" if near else None


def unknown(kind: str, name: str, known: Iterable[str]) -> str:
    """The complaint about a name that is not among those `known`."""
    by_folded = {each.casefold(): each for each in known}
    if near := suggestion(name, by_folded.values()):
        return f"unknown {kind} {name!r}; {near}"
    listed = ", ".join([*by_folded.values()][:_MOST_LISTED]) + ", ..." * (len(by_folded) > _MOST_LISTED)
    return f"unknown {kind} {name!r}; there are: {listed or 'none'}"
