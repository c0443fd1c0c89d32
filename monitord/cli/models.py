"""`monitord models`"""

import time
from typing import Annotated, Any

from typer import Argument, Option, Typer

from monitord.cli.patterns import _printable
from monitord.errors import InputError
from monitord.units import spell_count, spell_duration

app = Typer(no_args_is_help=True, rich_markup_mode=None)
Url = Annotated[str | None, Option(help="A running daemon.", show_default="http://127.0.0.1:9464")]
Process = Annotated[str | None, Option(help="Which, if the daemon has several.")]
Named = Annotated[str | None, Argument(help="An id, or the start of a hash.", show_default="the challenger")]


@app.callback()
def _models() -> None:
    """List, retrain and swap a daemon's models.

    \b
    monitord models list
    monitord models retrain
    monitord models promote
    """


@app.command("list")
def list_models(url: Url = None, process: Process = None) -> None:
    """Show the stored models, drifts, the state of retraining, and each change of champion.

    \b
    monitord models list --url http://127.0.0.1:9464
    """
    found = _call(url, process, "")
    for each in found["models"]:
        role = next((role for role in ("champion", "challenger", "previous") if each[role]), "")
        _say(f"{role:<11} {each['id']}  {each['states']} states")
    for each in found["drifts"]:
        _say(f"Drift at {each['at']} in partition {each['partition']}. {' '.join(each['changes'])}")
    _say(found["retraining"]["words"])
    _scores(found["retraining"]["comparison"], "challenger")
    for each in found["changes"]:
        _say(f"{each['at']}  {each['from'] or 'none'} -> {each['to']}  {each['why']}")


@app.command()
def retrain(url: Url = None, process: Process = None) -> None:
    """Train a challenger on recent cases, and wait for the verdict.

    \b
    monitord models retrain
    """
    _call(url, process, "/retrain", {})
    _await_verdict(url, process)


@app.command()
def compare(model: Named = None, url: Url = None, process: Process = None) -> None:
    """Score a stored model against the champion on the latest cases.

    \b
    monitord models compare
    monitord models compare 3f2a
    """
    _call(url, process, "/compare", {"model": model})
    _await_verdict(url, process)


@app.command()
def promote(model: Named = None, url: Url = None, process: Process = None) -> None:
    """Give a stored model to new cases.

    \b
    monitord models promote
    monitord models promote 3f2a
    """
    _say(f"The champion is now {_call(url, process, '/promote', {'model': model})['champion']}.")


@app.command()
def rollback(url: Url = None, process: Process = None) -> None:
    """Go back to the model that the champion replaced.

    \b
    monitord models rollback
    """
    _say(f"The champion is now {_call(url, process, '/rollback', {})['champion']}.")


def _await_verdict(url: str | None, process: str | None) -> None:
    while (status := _call(url, process, "")["retraining"])["requested"] or status["working"]:
        time.sleep(0.5)
    if not status["judged"]:
        raise InputError(_printable(f"no verdict. {status['words']}"))
    _say(status["words"])
    _scores(status["aside"] or status["comparison"], "this model" if status["aside"] else "challenger")


def _scores(comparison: dict[str, Any] | None, rival: str) -> None:
    if comparison:
        title = f"On {spell_count(comparison['cases'], 'case')}: {comparison['verdict']}"
        _say(f"{title:<30}{'champion':>14}{rival:>14}")
        for name, score in comparison["scores"].items():
            label = name.removesuffix("_seconds").replace("_", " ")
            _say(f"{label:<30}{_spell(name, score['champion']):>14}{_spell(name, score['challenger']):>14}")


def _spell(name: str, value: float) -> str:
    if name.endswith("_seconds"):
        return spell_duration(value)
    return f"{value:.1%}" if name.endswith("_share") else f"{value:.2f} nats"


def _say(line: str) -> None:
    print(_printable(line))


def _call(url: str | None, process: str | None, path: str, body: object = None) -> Any:
    import asyncio
    from urllib.parse import urlencode

    from monitord.daemon.client.api import call
    from monitord.daemon.settings import load_settings

    query = f"?{urlencode({'process': process})}" if process else ""
    settings = load_settings()
    token = settings.http.read_token()
    return asyncio.run(call(url or settings.listen, token, f"models{path}{query}", body))
