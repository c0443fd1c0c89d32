"""A model in words."""

import shlex
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from monitord.events.column_spec import ACTIVITY_SEPARATOR
from monitord.events.files.log import Log
from monitord.hmm.chain import Path
from monitord.model import Columns, Model
from monitord.model.description import in_process_order, typical_in_words
from monitord.predictors.outcome.parameters import outcome_names
from monitord.training.attributes.report import Report
from monitord.units import DAY, spell_count, spell_duration, spell_size

_TIME_OF_DAY = r"(?i)^\s*\d\d?:\d\d(:[\d.,]+)?\s*([ap]m)?\s*$"


def in_words(model: Model, leaves: bool = True) -> str:
    hmm, facts = model.hmm, model.training
    lines, units = [f"Model {model.id}"], "cases" if model.limits.ends else "days"
    if reference := facts.get("reference"):
        lines.append(
            f"Built from {reference['runs']:,} simulated runs, with {hmm.size} states and phases in all."
        )
        if left_out := reference["left_out"]:
            lines.append(
                f"Left out the {left_out:,} rarest combinations of activities; --set max_states keeps more."
            )
    elif "cases" in facts:
        lines.append(f"Learned by {facts['method']} from {spell_size(facts['cases'], facts['events'])}.")
    lines.append(_columns_in_words(model.columns))
    lines.append(f"Intentions: {len(hmm.intentions)}, with {len(hmm.leaves)} leaves, at depth {hmm.depth}.\n")
    lines += _tree(model, (), hmm.depth if leaves else 1)
    if attributes := list(Report.of(facts).lines(in_full=leaves)):
        lines += ["", *attributes]
    lines += ["", *_findings(facts)]
    if outcomes := outcome_names(model):
        lines.append(f"Outcomes: {', '.join(outcomes)}.")
    asked = f"{model.limits.false_alarms * 100:g}% of normal {units}"
    if supported := facts.get("supported_false_alarms"):
        rate = (
            f"flag {supported:.0%} of normal cases"
            if model.limits.ends
            else f"give a false alarm in {spell_duration(DAY / supported)} of a machine's running"
        )
        lines.append(f"This log is too short for limits that flag {asked}. They are set to {rate}.")
    elif share := facts.get("contamination"):
        lines.append(
            f"Deviations are set to flag the oddest {share * 100:g}% of cases, as --contamination says. "
            "Normal cases that look as odd are flagged too."
        )
    else:
        lines.append(f"Deviations are set to flag {asked}.")
    if model.durations and hmm.activities:
        lines.append(
            f"A silent case closes after {spell_duration(model.durations.idle_seconds)} at the latest."
        )
    return printable("\n".join(lines))


def endings_in_words(model: Model) -> str | None:
    """How to ask for outcomes, where cases end in more than one way."""
    if len(endings := model.training.get("endings", {})) < 2:
        return None
    shares = ", ".join(f"{name} {share:.0%}" for name, share in endings.items())
    flags = shlex.join(word for name in [*endings][:2] for word in ("--outcome", name))
    return printable(
        f"Cases end in {shares}.\nTo foresee which a case will reach, train with flags such as {flags}"
    )


def log_in_words(log: Log) -> str:
    events = log.events
    if log.columns.time:
        events = events.with_columns(pl.col("time").dt.convert_time_zone(log.columns.timezone))
    lines = [
        f"{spell_size(events['case'].n_unique(), events.height)}.",
        _columns_in_words(log.columns),
    ]
    if log.columns.time:
        lines.append(f"From {events['time'][0]} to {events['time'][-1]}.")
    if log.columns.activity:
        counts = events["activity"].value_counts().sort("count", "activity", descending=True)
        lines.append(f"{counts.height:,} activities; the commonest are {', '.join(counts['activity'][:5])}.")
    first = events.filter(case=events["case"][0]).head(5).drop("case")
    lines += [f"Case {events['case'][0]} begins:", *("  " + "  ".join(map(str, row)) for row in first.rows())]
    return printable("\n".join(lines))


def table_in_words(table: pl.DataFrame) -> str:
    """For choosing among columns whose names say little."""
    lines = [f"The file has {spell_count(table.height, 'row')}. Its columns begin:"]
    for column in table.head(100).get_columns()[:60]:
        if values := column.drop_nulls().head(3).to_list():
            lines.append(f"  {column.name:24.60}  " + " | ".join(f"{value!s:.24}" for value in values))
    return printable(
        "\n".join([*lines, "An event log needs --case, --activity and --time, unless the names are usual.\n"])
    )


def time_of_day_hint(log: Log, table: pl.DataFrame) -> str | None:
    """Exports often keep the date and the time of day in two columns."""
    if log.columns.time:
        local = log.events["time"].dt.convert_time_zone(log.columns.timezone)
        if (local != local.dt.truncate("1d")).any():
            return None
    columns = [each.drop_nulls() for each in table.head(100) if each.dtype == pl.String]
    clocks = [each.name for each in columns if len(each) and each.str.contains(_TIME_OF_DAY).all()]
    if not clocks or clocks[0] in (log.columns.time or ""):
        return None
    joined = shlex.quote(f"{log.columns.time or 'DATE'}+{clocks[0]}")
    return printable(f"{clocks[0]!r} looks like a time of day; --time {joined} joins it to the date.")


def _columns_in_words(columns: Columns) -> str:
    read = {
        "case": columns.case,
        "activity": ACTIVITY_SEPARATOR.join(columns.activity),
        "sensors": ", ".join(columns.sensors),
        "sensor name": columns.sensor_name,
        "sensor value": columns.sensor_value,
        "attributes": ", ".join(columns.attributes),
        "start": columns.start,
        "time": columns.time,
        "label": columns.label,
    }
    return "Columns: " + "; ".join(f"{role} = {name}" for role, name in read.items() if name)


def _findings(facts: dict[str, Any]) -> Iterator[str]:
    held_out = facts.get("held_out", {})
    if facts.get("open_cases") and facts["cases"] > 1:
        yield f"{facts['open_cases']:,} cases are still open where the log ends, and were not taken for short ones."
    if anomalous := facts.get("anomalous_cases"):
        yield f"{anomalous:,} cases look anomalous, and were not taken for normal ones."
    if seeming := facts.get("seeming_contamination"):
        yield (
            "This log looks contaminated: many cases go wrong, each in its own way, and the limits may miss such "
            f"faults. If they are anomalies, train with --contamination {seeming:g}, or the share that you know."
        )
    if "intention_accuracy" in held_out:
        yield f"On held-out cases, {held_out['intention_accuracy']:.1%} of intentions were right."
    if "interval_coverage" in held_out:
        yield (
            f"On held-out cases, time remaining was off by {spell_duration(held_out['remaining_error_seconds'])} "
            f"on average, and the 80% interval held {held_out['interval_coverage']:.0%}."
        )


def numbered_intentions(model: Model) -> str:
    lines = (f"{number:3}  {line}" for number, line in enumerate(_tree(model, (), 1), 1))
    return printable("\n".join(["  #  share  intention:  typical of it", *lines]))


def names_kept(model: Model, old: Model, origin: str) -> str:
    if model.columns.label:
        return f"The intentions are named by their labels, not as in {origin}."
    lost = [name for name in old.hmm.intentions if name not in model.hmm.intentions]
    count = len(old.hmm.intentions)
    kept = f"Kept {count - len(lost)} of the {count} names in {origin}."
    return printable(f"{kept} Nothing matches {', '.join(map(repr, lost))}." if lost else kept)


def printable(text: str) -> str:
    """Names come from logs, and must not steer the terminal."""
    return "".join(each if each.isprintable() or each == "\n" else "?" for each in text)


def _tree(model: Model, parent: Path, depth: int) -> Iterator[str]:
    hmm, level = model.hmm, len(parent) + 1
    below = dict.fromkeys(path[:level] for path in hmm.paths if path[:-1][: level - 1] == parent)
    for node in below if parent else [(name,) for name in in_process_order(hmm)]:
        states = np.array([path[:level] == node for path in hmm.paths])
        shown = typical_in_words(hmm, states)
        yield f"{hmm.occupancy[states].sum():5.0%}  {'    ' * len(parent)}{node[-1]}:  {', '.join(shown)}"
        if level < depth:
            yield from _tree(model, node, depth)
