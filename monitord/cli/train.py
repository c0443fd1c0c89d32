import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

from monitord.cli.options import Seed, progress_line, reads_columns
from monitord.errors import InputError


@reads_columns
def train(
    source: Annotated[Path, typer.Argument(metavar="INPUT", help="An event log or a sensor table.")],
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="MODEL", help="Where to write the model.")
    ],
    method: Annotated[str, typer.Option(help="The trainer: splitting, or a plugin's name.")] = "splitting",
    seed: Seed = 0,
    false_alarms: Annotated[
        float, typer.Option(metavar="RATE", help="The share of normal cases to flag.")
    ] = 0.01,
    name: Annotated[
        str | None, typer.Option(help="What estimates call the model. Default: the input's name.")
    ] = None,
    assignments: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="A setting of the trainer; repeatable."),
    ] = None,
    **columns: Any,
) -> None:
    """Learn a model from a log.

    \b
    monitord train orders.csv -o orders.model
    monitord train orders.csv -o orders.model --case Order --activity Step --time When
    """
    from monitord import api
    from monitord.cli.words import in_words
    from monitord.files import check_writable

    check_writable(output, source)
    if unassigned := [each for each in assignments or [] if "=" not in each]:
        raise InputError(f"--set takes NAME=VALUE, not {unassigned[0]!r}")
    settings = dict(each.split("=", 1) for each in assignments or [])
    with progress_line() as progress:
        model = api.train(
            source,
            method=method,
            seed=seed,
            false_alarms=false_alarms,
            name=name,
            settings=settings,
            progress=progress,
            **columns,
        )
    model.save(output)
    print(in_words(model, leaves=False))
    print(f"\nWrote {output}. Next: monitord run --model {shlex.quote(str(output))}")
