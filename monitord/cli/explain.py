import json
from collections.abc import Callable, Iterator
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
from monitord.units import spell_duration

Spelling = Callable[[float], str]


@reads_columns
def explain(
    model: ModelFile,
    log: LogFile,
    case_id: Annotated[str, typer.Argument(metavar="CASE", help="The id of one of the log's cases.")],
    at: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="Read the log up to this time. Default: its last event."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the explanation as JSON.")] = False,
    end: EndActivities = None,
    idle: Idle = None,
    deadline_after: DeadlineAfter = None,
    config: Config = None,
    process: Process = None,
    **columns: Any,
) -> None:
    """Tell where one case is heading, and why its estimates are what they are.

    \b
    monitord explain orders.model orders.csv A-17
    monitord explain orders.model orders.csv A-17 --at 2024-03-01 --json
    """
    from monitord import api
    from monitord.cli.words import printable

    found = api.explain(
        api.load(model),
        log,
        case_id,
        at,
        rules=rules_of(config, process, end, idle, deadline_after),
        **columns,
    )
    print(json.dumps(found) if as_json else printable("\n".join(_lines(found))))


def _lines(found: dict[str, Any]) -> Iterator[str]:
    estimate = found["estimate"]
    where = "closed" if estimate["trigger"] == "close" else "is"
    when = f" at {estimate['time']}" if estimate["time"] else ""
    yield f"Case {estimate['case']} {where} in {estimate['intention']}{when}, after event {estimate['index']:,}."
    if found["deadlines"]:
        yield "\nDeadlines, with the chance of missing each"
        yield from map(_deadline, found["deadlines"])
    if found["next_steps"]:
        yield "\nNext, if it goes on"
        yield from (f"  {each['probability']:4.0%}  {_step(each)}" for each in found["next_steps"])
    if path := found["path"]:
        yield f"\nThe likeliest way to the end, with a chance of {path['probability'] * 100:.2g}%"
        yield from (f"  {_step(each)}" for each in path["steps"])
    if found["remaining"]:
        yield from _account("Time left", found["remaining"], "seconds", spell_duration, spell_duration)
    for each in found["outcomes"][:-1]:
        yield from _account(f"The chance of {each['name']}", each, "probability", "{:.1%}".format, _points)


def _deadline(deadline: dict[str, Any]) -> str:
    chance = "" if deadline["risk"] is None else f"{deadline['risk']:.0%}"
    name = deadline["service_level"] or "Its own"
    return f"  {chance:>4}  {name}, {'overdue since' if deadline['overdue'] else 'by'} {deadline['deadline'][:19]}Z"


def _step(step: dict[str, Any]) -> str:
    seconds = step["seconds"]
    wait = (
        "" if seconds is None else f", after about {spell_duration(seconds)}" if seconds >= 1 else ", at once"
    )
    return f"{step['activity']}{wait}"


def _points(chance: float) -> str:
    return f"{100 * chance:.1f} points"


def _account(
    title: str, account: dict[str, Any], unit: str, spell: Spelling, spell_change: Spelling
) -> Iterator[str]:
    usual = account[f"usual_{unit}"]
    yield f"\n{title}: {spell(account[unit])}" + ("" if usual is None else f", where {spell(usual)} is usual")
    for each in account["factors"]:
        yield f"  {'+-'[each[unit] < 0] + spell_change(abs(each[unit])):>13}  {each['reason']}"
