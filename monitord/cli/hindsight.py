from typing import Annotated, Any

import typer

from monitord.cli.options import LogFile, ModelFile, Output, reads_columns


@reads_columns
def hindsight(
    model: ModelFile,
    log: LogFile,
    output: Output = None,
    segments: Annotated[
        bool, typer.Option("--segments", help="A row for each visit to an intention, not for each event.")
    ] = False,
    ids: Annotated[
        list[str] | None, typer.Option("--id", metavar="CASE", help="Only this case; repeatable.")
    ] = None,
    **columns: Any,
) -> None:
    """Write the likeliest sequence of intentions for each case, given all of its events.

    \b
    monitord hindsight orders.model orders.csv -o intentions.csv
    monitord hindsight orders.model orders.csv --segments --id 1042
    """
    from monitord import api
    from monitord.events.output.writers import write_frames
    from monitord.files import check_writable

    if output:
        check_writable(output, log, model)
    write_frames([api.hindsight(api.load(model), log, segments=segments, ids=ids or None, **columns)], output)
