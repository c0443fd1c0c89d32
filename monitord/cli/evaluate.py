import json
from typing import Annotated, Any

import typer

from monitord.cli.options import (
    Config,
    LogFile,
    ModelFile,
    Process,
    duration_option,
    plugin_tables,
    reads_columns,
    rules_of,
)


@reads_columns
def evaluate(
    model: ModelFile,
    log: LogFile,
    as_json: Annotated[bool, typer.Option("--json", help="Print the scores as JSON.")] = False,
    deadline_after: Annotated[
        float | None, duration_option(help="Score the risk of this deadline, from each case's start.")
    ] = None,
    within: Annotated[float | None, duration_option(help="Score forecasts that look this far ahead.")] = None,
    faults: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="Score conditions against the true faults that it marks."),
    ] = None,
    config: Config = None,
    process: Process = None,
    **columns: Any,
) -> None:
    """Score a model's online estimates on a log, beside simple baselines.

    \b
    monitord evaluate orders.model later-orders.csv
    monitord evaluate orders.model labelled.csv --label Phase --json
    """
    from monitord import api
    from monitord.cli.words import printable
    from monitord.training.evaluation import text

    scores = api.evaluate(
        api.load(model),
        log,
        deadline_after=deadline_after,
        within=within,
        faults=faults,
        rules=rules_of(config, process),
        plugins=plugin_tables(config),
        **columns,
    )
    print(json.dumps(scores) if as_json else printable(text(scores)))
