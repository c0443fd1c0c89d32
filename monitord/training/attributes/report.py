"""What training found out about a log's further columns, as a model keeps it and in words."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import msgspec

from monitord.training.attributes.targets import NEXT, OUTCOME, TIME

NO_HELP = "does not help on later cases"
_KEY = "attributes"
_TARGETS = {TIME: "time left", NEXT: "next activity", OUTCOME: "outcome"}
_MOST_LISTED = 12


@dataclass(frozen=True)
class Finding:
    column: str
    gains: dict[str, float] = field(default_factory=dict)
    """By target, the share of the squared error on later cases that it takes away beside the columns before it."""
    why: str | None = None
    """What speaks against it, as the rest of a sentence that begins with its name."""

    @property
    def gains_in_words(self) -> str:
        gains = ", ".join(f"{_TARGETS[name]} {share:.1%}" for name, share in self.gains.items())
        return gains or "no clear gain"


@dataclass(frozen=True)
class Report:
    taken: list[Finding] = field(default_factory=list)
    left_out: list[Finding] = field(default_factory=list)
    suggested: list[Finding] = field(default_factory=list)
    """Columns that would help, where the choice was not left to training. A model does not keep these."""

    @classmethod
    def of(cls, facts: Mapping[str, Any]) -> "Report":
        """From `Model.training`."""
        return msgspec.convert(facts.get(_KEY, {}), cls)

    def facts(self) -> dict[str, Any]:
        """For `Model.training`."""
        kept = {"taken": self.taken, "left_out": self.left_out}
        return {_KEY: msgspec.to_builtins(kept)} if self.taken or self.left_out else {}

    def notes(self) -> Iterator[str]:
        for each in self.taken:
            if each.why:
                yield (
                    f"warning: {each.column!r} {each.why}. It is taken because it was named, "
                    "but live estimates will be worse than those on this log"
                )
        if self.suggested:
            listed = ", ".join(repr(each.column) for each in self.suggested)
            yield f"note: {listed} would help on later cases; --attributes auto takes the columns that do"

    def lines(self, in_full: bool) -> Iterator[str]:
        """Unless `in_full`, a long list of useless columns is cut short."""
        if self.taken:
            yield "Attributes taken, each with the share of the squared error that it removed on later cases:"
        elif self.left_out:
            yield "No column was taken as an attribute."
        for each in self.taken:
            yield f"  {each.column}: {each.gains_in_words}" + (f"; but it {each.why}" if each.why else "")
        if self.left_out:
            yield "Columns left out:"
        for why in sorted({str(each.why) for each in self.left_out}, key=lambda why: (why == NO_HELP, why)):
            names = [each.column for each in self.left_out if each.why == why]
            if why == NO_HELP and not in_full and len(names) > _MOST_LISTED:
                names[_MOST_LISTED:] = [f"{len(names) - _MOST_LISTED:,} more"]
            yield f"  {', '.join(names)}: {why}"
