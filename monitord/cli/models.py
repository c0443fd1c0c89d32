"""`monitord models`"""

import time
from typing import Annotated, Any

from typer import Argument, Option, Typer

from monitord.cli.patterns import _printable

app = Typer(no_args_is_help=True, rich_markup_mode=None, help="List, retrain and swap a daemon's models.")
Url = Annotated[str | None, Option(help="A running daemon.", show_default="http://127.0.0.1:9464")]
Process = Annotated[str | None, Option(help="Which, if the daemon has several.")]
Named = Annotated[str | None, Argument(help="An id, or the start of a hash.", show_default="the challenger")]


@app.command("list")
def list_models(url: Url = None, process: Process = None) -> None:
    """Show the stored models, drifts, the state of retraining, and each change of champion."""
    found = _call(url, process, "")
    for each in found["models"]:
        role = "champion" if each["champion"] else "challenger" if each["challenger"] else ""
        _say(f"{role:<11} {each['id']}  {each['states']} states")
    for each in found["drifts"]:
        _say(f"Drift at {each['at']} in partition {each['partition']}. {' '.join(each['changes'])}")
    _report(found["retraining"])
    for each in found["changes"]:
        _say(f"{each['at']}  {each['from'] or 'none'} -> {each['to']}  {each['why']}")


@app.command()
def retrain(url: Url = None, process: Process = None) -> None:
    """Train a challenger on recent cases, and wait for the verdict."""
    _call(url, process, "/retrain", {})
    _await_verdict(url, process)


@app.command()
def compare(model: Named = None, url: Url = None, process: Process = None) -> None:
    """Score a stored model against the champion on the latest cases."""
    _call(url, process, "/compare", {"model": model})
    _await_verdict(url, process)


@app.command()
def promote(model: Named = None, url: Url = None, process: Process = None) -> None:
    """Give a stored model to new cases."""
    _say(f"The champion is now {_call(url, process, '/promote', {'model': model})['champion']}.")


@app.command()
def rollback(url: Url = None, process: Process = None) -> None:
    """Go back to the model that the champion replaced."""
    _say(f"The champion is now {_call(url, process, '/rollback', {})['champion']}.")


def _await_verdict(url: str | None, process: str | None) -> None:
    while (status := _call(url, process, "")["retraining"])["requested"] or status["working"]:
        time.sleep(0.5)
    _report(status)


def _report(status: dict[str, Any]) -> None:
    _say(status["words"])
    if comparison := status["comparison"]:
        title = f"On {comparison['cases']:,} cases: {comparison['verdict']}"
        _say(f"{title:<30}{'champion':>12}{'challenger':>12}")
        for name, score in comparison["scores"].items():
            _say(f"{name:<30}{score['champion']:>12.4g}{score['challenger']:>12.4g}")


def _say(line: str) -> None:
    print(_printable(line))


def _call(url: str | None, process: str | None, path: str, body: object = None) -> Any:
    import asyncio
    from urllib.parse import urlencode

    from monitord.daemon.client import call
    from monitord.daemon.settings import DEFAULT_LISTEN, load_settings

    query = f"?{urlencode({'process': process})}" if process else ""
    token = load_settings().http.read_token()
    return asyncio.run(call(url or DEFAULT_LISTEN, token, f"models{path}{query}", body))
