import json
from typing import Annotated, Any

import typer

from monitord.cli.options import (
    Config,
    DeadlineAfter,
    EndActivities,
    Idle,
    LogFile,
    ModelFile,
    Process,
    reads_columns,
    rules_of,
)
from monitord.units import parse_duration, spell_duration


@reads_columns
def forecast(
    model: ModelFile,
    log: LogFile,
    at: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="Read the log up to this time. Default: its last event."),
    ] = None,
    within: Annotated[str, typer.Option(metavar="DURATION", help="How far to look ahead.")] = "7d",
    as_json: Annotated[bool, typer.Option("--json", help="Print the forecast as JSON.")] = False,
    end: EndActivities = None,
    idle: Idle = None,
    deadline_after: DeadlineAfter = None,
    config: Config = None,
    process: Process = None,
    **columns: Any,
) -> None:
    """Forecast how many open cases will finish, miss their deadline, or be in each intention.

    \b
    monitord forecast orders.model orders.csv --within 3d --deadline-after 10d
    monitord forecast orders.model orders.csv --at 2024-03-01 --within 7d --json
    """
    from monitord import api
    from monitord.cli.words import printable

    rules = rules_of(config, process, end, idle, deadline_after)
    found = api.forecast(api.load(model), log, at, parse_duration(within), rules=rules, **columns)
    print(json.dumps(found) if as_json else printable(_text(found)))


def _text(found: dict[str, Any]) -> str:
    within = spell_duration(found["within_seconds"])
    rows = [("Under way", found, "open"), (f"Finishing within {within}", found, "finishing")]
    if found["missing_deadline_p90"]:
        rows.append(("Missing their deadline", found, "missing_deadline"))
    rows += [(f"After {within}, in {each['name']}", each, "open") for each in found["intentions"]]
    outcomes = {f"Heading for {each['name']}": each["cases"] for each in found["outcomes"]}
    width = max(map(len, [*(label for label, _, _ in rows), *outcomes]))
    lines = [
        f"{label:<{width}}  {counts[key]:>9,.1f}  {counts[f'{key}_p10']:,} to {counts[f'{key}_p90']:,}"
        for label, counts, key in rows
    ]
    lines += [f"{label:<{width}}  {cases:>9,.1f}" for label, cases in outcomes.items()]
    heading = f"At {found['at']}, the cases not yet closed number {found['unclosed']:,}."
    return "\n".join([heading, "", f"{'':<{width}}  {'Expected':>9}  80% interval", *lines])
