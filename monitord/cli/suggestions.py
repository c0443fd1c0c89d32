"""A model's suggested rules, in brief and as settings."""

import shlex
from pathlib import Path

from monitord.cli.toml import toml_lines
from monitord.cli.words import printable
from monitord.model import Model
from monitord.training.suggestions.facts import suggestions_of

_BRIEF = 5


def rules_in_brief(model: Model, file: Path) -> str | None:
    if not (found := suggestions_of(model.training)):
        return None
    lines = [f"  {' '.join(each.rule['name'].split())} ({each.cases:,} cases)" for each in found[:_BRIEF]]
    command = shlex.join(["monitord", "inspect", str(file), "--rules"])
    last = f"To have them checked, paste from the {len(found)} that this prints: {command}"
    return printable("\n".join(["Rules that held throughout the log:", *lines, last]))


def rules_as_toml(model: Model) -> str:
    tables = []
    for each in suggestions_of(model.training):
        cut = f" It is not known for {each.excused:,} more, which the log cuts off." if each.excused else ""
        lines = [f"# Held in all {each.cases:,} cases that it applied to.{cut}", "[[cases.rules]]"]
        tables.append("\n".join([*lines, *toml_lines(each.rule)]))
    return (
        "\n\n".join(tables)
        or "# This model suggests no rules. They take a log of activities, and a recent training."
    )
