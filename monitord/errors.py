"""The one exception that callers are meant to see."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class InputError(ValueError):
    """A file, setting or request is at fault. The message names the cause and, where known, the remedy."""


def explain(error: "ValidationError") -> str:
    """pydantic's complaints as `place: problem`, without the values, which may be secret or huge."""
    return "; ".join(
        ": ".join(filter(None, [".".join(map(str, item["loc"])), item["msg"].removeprefix("Value error, ")]))
        for item in error.errors(include_input=False)
    )
