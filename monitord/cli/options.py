"""Arguments and options that several commands share."""

import functools
import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from monitord.errors import InputError
from monitord.units import parse_duration

if TYPE_CHECKING:
    from monitord.engine import Rules

ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A file that `monitord train` wrote.")]
LogFile = Annotated[
    Path, typer.Argument(metavar="LOG", help="CSV, Excel, Parquet, JSON Lines or XES; - is stdin.")
]
Output = Annotated[
    Path | None,
    typer.Option("-o", "--output", help="A .jsonl, .csv or .parquet file. Default: JSON Lines on stdout."),
]
LogOption = Annotated[Path | None, typer.Option("--log", metavar="LOG", help="A log of the same process.")]
Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same result.")]
Config = Annotated[
    Path | None,
    typer.Option("-c", "--config", help="The daemon's settings. [cases] and [plugins] are used."),
]


Process = Annotated[str | None, typer.Option(help="Which, if those settings have several processes.")]


def plugin_tables(config: Path | None) -> dict[str, dict[str, Any]]:
    """Refuses what the daemon would."""
    if config is None:
        return {}
    from monitord.daemon.settings import load_settings
    from monitord.hooks import Plugins

    settings = load_settings(config)
    Plugins(settings.plugins).survey(settings.alerts)
    return settings.plugins


def duration_option(*flags: str, help: str) -> Any:
    def parse(text: str) -> float:
        try:
            return parse_duration(text)
        except InputError as error:
            raise typer.BadParameter(str(error)) from error

    return typer.Option(*flags, parser=parse, metavar="DURATION", help=help)


EndActivities = Annotated[
    list[str] | None, typer.Option("--end", metavar="ACTIVITY", help="It closes a case for good; repeatable.")
]
Idle = Annotated[float | None, duration_option(help="Silence that closes a case. Default: the model's.")]
DeadlineAfter = Annotated[float | None, duration_option(help="A deadline for every case, from its start.")]
Unwanted = Annotated[
    list[str] | None, typer.Option(metavar="OUTCOME", help="Warn when it becomes likely; repeatable.")
]


def rules_of(
    config: Path | None,
    process: str | None,
    end: list[str] | None = None,
    idle: float | None = None,
    deadline_after: float | None = None,
    unwanted: list[str] | None = None,
) -> "Rules":
    """Flags override the file."""
    from monitord.engine import Rules

    stored = Rules()
    if config:
        from monitord.daemon.settings import load_settings

        settings = load_settings(config)
        # With several processes, the table that they share serves until one is named.
        stored = (settings.of_process(process) if process or len(settings.processes) == 1 else settings).cases
    flags = {
        "end_activities": end,
        "idle_seconds": idle,
        "deadline_seconds": deadline_after,
        "unwanted_outcomes": unwanted,
    }
    return Rules(**dict(stored) | {name: value for name, value in flags.items() if value})


_COLUMNS: dict[str, tuple[Any, Any]] = {
    "case": (str, typer.Option(metavar="COLUMN", help="The case id.")),
    "activity": (str, typer.Option(metavar="COLUMN", help="The activity; A+B joins several columns.")),
    "ignore": (list[str], typer.Option(metavar="ACTIVITY", help="Pass over this activity; repeatable.")),
    "only": (list[str], typer.Option(metavar="ACTIVITY", help="Pass over all but these; repeatable.")),
    "time": (str, typer.Option(metavar="COLUMN", help="The event's time; `none` keeps the file's order.")),
    "start": (str, typer.Option(metavar="COLUMN", help="Makes each row two events: its start and its end.")),
    "sensors": (str, typer.Option(metavar="A,B,C", help="Sensor readings, in place of an activity.")),
    "sensor_name": (str, typer.Option(metavar="COLUMN", help="In long form, the sensor that a row reads.")),
    "sensor_value": (str, typer.Option(metavar="COLUMN", help="In long form, the reading.")),
    "label": (str, typer.Option(metavar="COLUMN", help="True intentions, for training and scoring.")),
    "event_id": (str, typer.Option(metavar="COLUMN", help="An id by which a repeated event is dropped.")),
    "deadline": (str, typer.Option(metavar="COLUMN", help="The time by which the case should end.")),
    "timezone": (str, typer.Option(metavar="ZONE", help="For times that name no zone. Default: UTC.")),
    "day_first": (bool, typer.Option("--day-first/--month-first", help="How to read 03/04/2021.")),
    "time_unit": (
        Literal[
            "seconds",
            "milliseconds",
            "microseconds",
            "nanoseconds",
            "minutes",
            "hours",
            "days",
            "spreadsheet",
        ],
        typer.Option(
            metavar="UNIT",
            help="What a time such as 45123.5 counts: seconds, milliseconds, microseconds, "
            "nanoseconds, minutes, hours, days, or spreadsheet for a spreadsheet's days.",
        ),
    ),
    "time_format": (str, typer.Option(metavar="FORMAT", help="How times are written, such as %Y%m%d%H.")),
    "decimal": (
        Literal["point", "comma"],
        typer.Option(help="The decimal mark, where 1.234 or 1,234 is in doubt."),
    ),
    "missing": (
        list[str],
        typer.Option(metavar="WORD", help="It stands for no value, as -9999 may; repeatable."),
    ),
    "encoding": (str, typer.Option(metavar="NAME", help="Of a text file, such as windows-1250.")),
    "sheet": (str, typer.Option(metavar="NAME", help="The sheet of a workbook.")),
    "header_row": (int, typer.Option(min=0, metavar="N", help="The row that names the columns; 0 for none.")),
    "object_type": (str, typer.Option(metavar="TYPE", help="In OCEL, the objects that are the cases.")),
    "order": (
        str,
        typer.Option(metavar="COLUMN", help="Orders events with the same time; or `file`, or `reversed`."),
    ),
    "allow_loss": (bool, typer.Option("--allow-loss", help="Go on although many rows are left out.")),
}


def reads_columns(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the column options. It receives those that were set as `**columns`, named as in `Wishes`."""

    @functools.wraps(command)
    def with_columns(**arguments: Any) -> None:
        for name in ("activity", "sensors"):
            if arguments[name] is not None:
                arguments[name] = (arguments[name],)
        command(
            **{name: value for name, value in arguments.items() if value is not None or name not in _COLUMNS}
        )

    own = [each for each in inspect.signature(command).parameters.values() if each.kind != each.VAR_KEYWORD]
    added = [
        inspect.Parameter(
            name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, option]
        )
        for name, (kind, option) in _COLUMNS.items()
    ]
    with_columns.__signature__ = inspect.Signature(own + added)  # type: ignore[attr-defined]
    with_columns.__annotations__ = {each.name: each.annotation for each in own + added}
    return with_columns


@contextmanager
def progress_line() -> Iterator[Callable[[str], None]]:
    """Shows what is under way, on a terminal only."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status("") as status:
        yield lambda words: status.update(Text(words))
