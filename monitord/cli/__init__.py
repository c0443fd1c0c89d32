"""The command line: one thin module for each command, which imports its work only when it runs."""

import atexit
import gc
import io
import os
import sys
from typing import Annotated

import typer

from monitord.cli import (
    alerts,
    check,
    demo,
    evaluate,
    explain,
    forecast,
    hindsight,
    init,
    inspect,
    label,
    models,
    patterns,
    plugins,
    publish,
    replay,
    reset,
    run,
    simulate,
    train,
)
from monitord.daemon.runtime.tuning import quieten_collector
from monitord.errors import InputError

DAEMON_COMMANDS, DAEMON_PLATFORMS = ("run", "check", "demo"), ("linux", "darwin")
"""The daemon relies on their file locks, signals, process groups and Unix sockets."""

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)
for command in (
    demo.demo,
    init.init,
    train.train,
    inspect.inspect,
    label.label,
    replay.replay,
    forecast.forecast,
    explain.explain,
    hindsight.hindsight,
    evaluate.evaluate,
    simulate.simulate,
    run.run,
    check.check,
    reset.reset,
    publish.publish,
    patterns.patterns,
    alerts.alerts,
    plugins.plugins,
):
    # Left to itself, the list of commands cuts each summary off at the terminal's edge.
    app.command(short_help=(command.__doc__ or "").partition("\n")[0])(command)
app.add_typer(models.app, name="models")


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"monitord {version('monitord')}")
        raise typer.Exit


@app.callback()
def _monitord(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Tells what each open case of a process is doing, how long it has left, and when it deviates.

    \b
    monitord demo
    monitord init orders.csv
    monitord train --help
    """
    if context.invoked_subcommand in DAEMON_COMMANDS and sys.platform not in DAEMON_PLATFORMS:
        raise InputError(
            f"`monitord {context.invoked_subcommand}` needs Linux or macOS, and this system is {sys.platform}; "
            "run it in a Linux container, or under WSL on Windows"
        )


def main() -> None:
    quieten_collector()
    atexit.register(gc.freeze)  # tracing all that was imported once more would only delay the exit
    if isinstance(sys.stdout, io.TextIOWrapper):  # names from a log may lie outside the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="monitord")
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (InputError, OSError) as error:
        named = isinstance(error, OSError) and error.filename
        print(f"monitord: {f'{error.filename}: {error.strerror}' if named else error}", file=sys.stderr)  # type: ignore[union-attr]
        sys.exit(2)
