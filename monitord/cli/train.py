import shlex
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from monitord.cli.init import unremembered
from monitord.cli.options import Seed, duration_option, progress_line, reads_columns
from monitord.errors import InputError
from monitord.files import check_writable

if TYPE_CHECKING:
    from monitord.api import Source
    from monitord.model import Model


@reads_columns
def train(
    sources: Annotated[
        list[Path],
        typer.Argument(metavar="INPUT", help="An event log, a sensor table, a process.toml or a topic."),
    ],
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="MODEL", help="Where to write the model.")
    ],
    method: Annotated[
        str | None,
        typer.Option(
            help="splitting (default for logs), reference (for a process), tensor, or a plugin's name."
        ),
    ] = None,
    every: Annotated[float | None, duration_option(help="The time between samples, such as 20h.")] = None,
    seed: Seed = 0,
    false_alarms: Annotated[
        float, typer.Option(metavar="RATE", help="The share of normal cases to flag.")
    ] = 0.01,
    contamination: Annotated[
        float | None, typer.Option(metavar="SHARE", help="The share of the log's cases that are anomalous.")
    ] = None,
    name: Annotated[
        str | None, typer.Option(help="What estimates call the model. Default: the input's name.")
    ] = None,
    assignments: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="A setting of the trainer; repeatable."),
    ] = None,
    attributes: Annotated[
        str | None,
        typer.Option(metavar="A,B", help="Further columns that estimates may draw on; auto finds them."),
    ] = None,
    end: Annotated[
        list[str] | None,
        typer.Option("--end", metavar="ACTIVITY", help="It ends a case and frees its id; repeatable."),
    ] = None,
    endless: Annotated[
        bool | None,
        typer.Option(help="Cases are machines, and never end. Default: if each spans nearly the whole log."),
    ] = None,
    outcomes: Annotated[
        list[str] | None,
        typer.Option("--outcome", metavar="ACTIVITY", help="Foresee whether a case reaches it; repeatable."),
    ] = None,
    holidays: Annotated[
        str | None,
        typer.Option(metavar="DATES", help="Days off, past and future: 2027-12-25,... or a file of them."),
    ] = None,
    intentions: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE.toml", help="Groups of activities to keep as intentions; the rest is learned."
        ),
    ] = None,
    names_from: Annotated[
        Path | None,
        typer.Option(
            metavar="OLD",
            help="A model whose names matching intentions take. Default: the one overwritten, if you named it.",
        ),
    ] = None,
    kafka: Annotated[str | None, typer.Option(metavar="HOST:PORT", help="INPUT is a topic there.")] = None,
    config: Annotated[
        Path | None,
        typer.Option("-c", "--config", help="The daemon's settings. INPUT is a topic, unless it is a file."),
    ] = None,
    newest: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Of a topic, only about this many records.")
    ] = None,
    **columns: Any,
) -> None:
    """Learn a model from a log, a topic or a description of the process.

    \b
    monitord train orders.csv -o orders.model
    monitord train orders.csv -o orders.model --case Order --activity Step --time When
    monitord train this-year.csv -o new.model --names-from orders.model
    monitord train orders --kafka 127.0.0.1:9092 -o orders.model
    monitord train process.toml -o process.model
    """
    check_writable(output, *sources, *filter(None, [config, intentions]))
    is_log = not kafka and (not config or all(each.is_file() for each in sources))
    if newest and is_log:
        raise InputError("--newest is for a topic; pass --kafka HOST:PORT")
    source: Source = sources if len(sources) > 1 else sources[0]
    if unassigned := [each for each in assignments or [] if "=" not in each]:
        raise InputError(f"--set takes NAME=VALUE, not {unassigned[0]!r}")
    settings = dict(each.split("=", 1) for each in assignments or [])
    with progress_line() as progress:
        progress("starting")  # the imports take seconds
        from monitord import api
        from monitord.cli.suggestions import rules_in_brief
        from monitord.cli.words import endings_in_words, in_words, names_kept

        old = api.load(names_from) if names_from else _named_model_at(output)
        columns["end"] = tuple(end) if end else None
        columns["endless"] = endless
        columns["attributes"] = (attributes,) if attributes else None
        if config and is_log:
            from monitord.cli.topic import over_settings
            from monitord.daemon.settings import load_settings

            columns = over_settings(columns, load_settings(config))
        elif not is_log:
            from monitord.cli.topic import settings_for, topic_table

            progress("reading the topic")
            topics = list(map(str, sources))
            source, columns = topic_table(settings_for(topics, kafka, config), newest, **columns)
            name = name or topics[0]
        model = api.train(
            source,
            method=method,
            every=every,
            seed=seed,
            false_alarms=false_alarms,
            contamination=contamination,
            name=name,
            settings=settings,
            intentions=intentions,
            names_from=old,
            holidays=_dates(holidays or ""),
            outcomes=outcomes or (),
            progress=progress,
            **columns,
        )
    model.save(output)
    print(in_words(model, leaves=False))
    if old:
        print(names_kept(model, old, str(names_from or output)))
    where = [
        *(["-c", config] if config else []),
        *(["--kafka", kafka, "--topic", sources[0]] if kafka else []),
    ]
    commands: list[list[Any]] = [["inspect", output], ["run", "--model", output, *where]]
    if not where and sources[0].is_file() and sources[0].suffix != ".toml":
        commands.insert(1, ["replay", output, sources[0], *unremembered(columns), "-o", "estimates.csv"])
    for hint in filter(None, [endings_in_words(model), rules_in_brief(model, output)]):
        print(f"\n{hint}")
    print(f"\nWrote {output}. Next:")
    for command in commands:
        print(" ", shlex.join(["monitord", *map(str, command)]))


def _dates(given: str) -> list[date]:
    is_file = len(given) < 255 and Path(given).is_file()
    words = (
        (Path(given).read_text("utf-8-sig", errors="replace") if is_file else given).replace(",", " ").split()
    )
    try:
        return [date.fromisoformat(word) for word in words]
    except ValueError as error:
        raise InputError(f"--holidays takes dates such as 2027-12-25, or a file of them: {error}") from error


def _named_model_at(path: Path) -> "Model | None":
    from monitord.model import Model

    try:
        model = Model.load(path) if path.is_file() else None
    except InputError:  # whatever else is there holds no names to keep
        return None
    return model if model and model.training.get("named") else None
