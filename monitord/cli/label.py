from pathlib import Path
from typing import Annotated, Any

import typer

from monitord.cli.options import LogOption, ModelFile, reads_columns
from monitord.errors import InputError


@reads_columns
def label(
    model: ModelFile,
    labelled: Annotated[Path | None, typer.Argument(metavar="[LOG]", help="The same as --log.")] = None,
    renamings: Annotated[
        list[str] | None,
        typer.Option(
            "--rename",
            metavar="OLD=NEW",
            help="OLD is a name, its number, or a path such as A/B; repeatable.",
        ),
    ] = None,
    log: LogOption = None,
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", metavar="MODEL", help="Default: change the model in place."),
    ] = None,
    **columns: Any,
) -> None:
    """List the intentions, or name them by hand or from a labelled log. Those of one name merge.

    \b
    monitord label orders.model
    monitord label orders.model --rename 1=Ordering --rename "Pack, Ship=Delivery"
    monitord label orders.model --log labelled.csv --label Phase
    """
    from monitord import api
    from monitord.cli.words import numbered_intentions
    from monitord.files import check_writable

    logs = [each for each in (labelled, log) if each]
    if len(logs) + bool(renamings) > 1:
        raise InputError("take names from one log or from --rename, one at a time")
    if columns and not logs:
        raise InputError("--label and the other column options need a log; add --log FILE")
    if output and not (logs or renamings):
        raise InputError("there is nothing to write; add --rename OLD=NEW or --log FILE")
    named, output = api.load(model), output or model
    if not (logs or renamings):
        print(numbered_intentions(named))
        return
    check_writable(output, *logs)
    named = api.rename(named, *renamings) if renamings else api.label(named, logs[0], **columns)
    named.save(output)
    print(f"{numbered_intentions(named)}\n\nWrote {output}.")
