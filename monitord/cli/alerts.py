"""`monitord alerts`"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from monitord.cli.options import reads_columns
from monitord.errors import InputError
from monitord.units import spell_duration

_VERDICTS = {
    "stalled": ("Never went on", "went on"),
    "deadline_missed": ("Went on past the deadline", "had ended or been abandoned"),
}


@reads_columns
def alerts(
    url: Annotated[str | None, Option(help="A running daemon.", show_default="http://127.0.0.1:9464")] = None,
    process: Annotated[str | None, Option(help="Which, if the daemon has several.")] = None,
    acknowledge: Annotated[
        list[str] | None, Option(metavar="ID", help="Stop this alert from firing; repeatable.")
    ] = None,
    dry_run: Annotated[
        tuple[Path, Path] | None,
        Option(metavar="MODEL LOG", help="Count the alerts that a log would have raised, with no daemon."),
    ] = None,
    config: Annotated[Path | None, Option("-c", "--config", help="The daemon's settings.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
    **columns: Any,
) -> None:
    """List and acknowledge a daemon's alerts, or try settings out on a log.

    \b
    monitord alerts
    monitord alerts --acknowledge 3f9c2a71d0be
    monitord alerts --dry-run orders.model orders.csv -c monitord.toml
    """
    from monitord.cli.words import printable

    if dry_run and (acknowledge or url):
        raise InputError("--dry-run needs no daemon, so it takes neither --acknowledge nor --url")
    if columns and not dry_run:
        raise InputError(f"--{next(iter(columns)).replace('_', '-')} is for the log of --dry-run")
    if dry_run:
        import monitord

        found = monitord.dry_run(monitord.load(dry_run[0]), dry_run[1], config, process=process, **columns)
        lines = _report_in_words(found)
    else:
        found = _ask(url, config, process, acknowledge or [])
        lines = _alerts_in_words(found["alerts"])
    print(json.dumps(found) if as_json else printable("\n".join(lines)))


def _ask(url: str | None, config: Path | None, process: str | None, acknowledge: list[str]) -> Any:
    import asyncio
    from urllib.parse import urlencode

    from monitord.daemon.client.api import call
    from monitord.daemon.settings import load_settings

    settings = load_settings(config)
    address, token = url or settings.listen, settings.http.read_token()
    query = f"?{urlencode({'process': process})}" if process else ""
    for id in acknowledge:
        asyncio.run(call(address, token, f"alerts/acknowledge{query}", {"id": id}))
    return asyncio.run(call(address, token, f"alerts{query}"))


def _alerts_in_words(alerts: list[dict[str, Any]]) -> Iterator[str]:
    for each in alerts:
        state = "acknowledged" if each["acknowledged"] else each["labels"]["severity"]
        yield f"{each['id'] or '':<12}  {state:<12}  {each['annotations']['summary']}"
        yield f"{'':<28}Since {each['began'][:19]}Z. {each['annotations']['description']}"
    if not alerts:
        yield "No alert fires."


def _report_in_words(found: dict[str, Any]) -> Iterator[str]:
    yield "From {from} to {to}, the alerts number {alerts:,}: {per_day:,.2f} a day.".format_map(found)
    if busiest := found["busiest_day"]:
        yield f"The busiest day is {busiest['day']}, with {busiest['alerts']:,}."
    for each in found["kinds"]:
        yield ""
        yield _name(
            each
        ) + ", {severity}: {alerts:,} in all, {per_day:,.2f} a day; cases: {cases:,}".format_map(each)
        if each["summaries"]:
            yield f"  Summaries among them: {each['summaries']:,}, for {each['summarised']:,} deviations"
        if each["came_true"] is not None:
            true, false = _VERDICTS.get(each["kind"], ("Came true", "did not"))
            decided = f"{true}: {each['came_true']:,}; {false}: {each['did_not']:,}"
            yield f"  {decided}; cut short by the log: {each['cut_short']:,}"
        if warning := each["warning_seconds"]:
            median, least, most = map(spell_duration, warning.values())
            yield f"  Warning: {median} at the median, from {least} to {most}"
    if found["misses"]:
        yield ""
    for each in found["misses"]:
        yield f"Misses that {_name(each)} did not warn of: {each['without_warning']:,} of {each['misses']:,}"


def _name(found: dict[str, Any]) -> str:
    return f"{found['kind']} ({found['rule']})" if found["rule"] else str(found["kind"])
