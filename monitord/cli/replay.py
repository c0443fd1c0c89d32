from pathlib import Path
from typing import Annotated, Any

import typer

from monitord.cli.options import (
    Config,
    DeadlineAfter,
    EndActivities,
    Idle,
    LogFile,
    ModelFile,
    Output,
    Process,
    Unwanted,
    plugin_tables,
    reads_columns,
    rules_of,
)


@reads_columns
def replay(
    model: ModelFile,
    log: LogFile,
    output: Output = None,
    close: Annotated[bool, typer.Option("--close", help="Close every case where the log ends.")] = False,
    at: Annotated[
        str | None, typer.Option(metavar="TIME", help="Stop at this time and project open cases.")
    ] = None,
    end: EndActivities = None,
    idle: Idle = None,
    deadline_after: DeadlineAfter = None,
    unwanted: Unwanted = None,
    updates: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A daemon's revision, as JSON from /api/v1/updates.")
    ] = None,
    midway: Annotated[
        bool, typer.Option("--midway", help="Cases may have begun before the log did.")
    ] = False,
    config: Config = None,
    process: Process = None,
    **columns: Any,
) -> None:
    """Run a log through the daemon's engine, in time order, and write the estimates.

    \b
    monitord replay orders.model orders.csv | head
    monitord replay orders.model orders.csv --close -o estimates.parquet
    """
    from monitord import api
    from monitord.daemon.runtime import tuning
    from monitord.engine import Updates
    from monitord.events.output.writers import write_frames
    from monitord.files import check_writable

    tuning.favour_loop()
    tuning.reuse_buffers()
    if output:
        check_writable(output, log, model, *([config] if config else []))
    rules = rules_of(config, process, end, idle, deadline_after, unwanted)
    revision = Updates.load(updates) if updates else None
    write_frames(
        api.replay_parts(
            api.load(model),
            log,
            close=close,
            at=at,
            rules=rules,
            updates=revision,
            midway=midway,
            plugins=plugin_tables(config),
            **columns,
        ),
        output,
    )
