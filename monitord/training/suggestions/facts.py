"""Suggested rules as a model keeps them."""

from collections.abc import Mapping
from typing import Any

import msgspec

_KEY = "suggested_rules"


class Suggestion(msgspec.Struct, omit_defaults=True):
    rule: dict[str, Any]
    """A table of `[[cases.rules]]`."""
    cases: int
    """Those in which it applied, and held."""
    excused: int = 0
    """Those that it may not have held in, but of which the log lacks the beginning or the end."""


def as_facts(suggestions: list[Suggestion]) -> dict[str, Any]:
    """For `Model.training`."""
    return {_KEY: msgspec.to_builtins(suggestions)} if suggestions else {}


def suggestions_of(facts: Mapping[str, Any]) -> list[Suggestion]:
    """From `Model.training`, best first."""
    return msgspec.convert(facts.get(_KEY, []), list[Suggestion])
