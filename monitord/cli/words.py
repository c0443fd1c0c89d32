"""A model in words."""

from collections.abc import Iterator

import numpy as np

from monitord.model import Gaussian, Model
from monitord.model.columns import ACTIVITY_SEPARATOR
from monitord.model.description import typical
from monitord.model.hmm import Path
from monitord.units import spell_duration


def in_words(model: Model, leaves: bool = True) -> str:
    hmm, columns, facts = model.hmm, model.columns, model.training
    read = {
        "case": columns.case,
        "activity": ACTIVITY_SEPARATOR.join(columns.activity),
        "sensors": ", ".join(columns.sensors),
        "attributes": ", ".join(columns.attributes),
        "time": columns.time,
        "label": columns.label,
    }
    lines = [f"Model {model.id}"]
    if "cases" in facts:
        lines.append(
            f"Learned by {facts['method']} from {facts['cases']:,} cases with {facts['events']:,} events."
        )
    lines.append("Columns: " + "; ".join(f"{role} = {name}" for role, name in read.items() if name))
    lines.append(f"Intentions: {len(hmm.intentions)}, with {len(hmm.leaves)} leaves, at depth {hmm.depth}.\n")
    lines += _tree(model, (), hmm.depth if leaves else 1)
    lines.append(f"\nDeviations are set to flag {model.limits.false_alarms * 100:g}% of normal cases.")
    if model.clocks and hmm.activities:
        lines.append(f"A silent case closes after {spell_duration(model.clocks.idle_seconds)} at the latest.")
    return "".join(each if each.isprintable() or each == "\n" else "?" for each in "\n".join(lines))


def _tree(model: Model, parent: Path, depth: int) -> Iterator[str]:
    hmm, level = model.hmm, len(parent) + 1
    numeric = {emission.sensor for emission in hmm.emissions if isinstance(emission, Gaussian)}
    for node in dict.fromkeys(path[:level] for path in hmm.paths if path[:-1][: level - 1] == parent):
        states = np.array([path[:level] == node for path in hmm.paths])
        shown = [
            f"{name} {mean:.4g}" if name in numeric else f"{name} {mean:.0%}"
            for name, mean in typical(hmm, states)
        ]
        yield f"{hmm.occupancy[states].sum():5.0%}  {'    ' * len(parent)}{node[-1]}:  {', '.join(shown)}"
        if level < depth:
            yield from _tree(model, node, depth)
