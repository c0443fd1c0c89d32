import json
from pathlib import Path
from typing import Annotated, Any

import typer

from monitord.cli.options import LogOption, ModelFile, duration_option, reads_columns
from monitord.errors import InputError


@reads_columns
def inspect(
    model: ModelFile,
    as_json: Annotated[bool, typer.Option("--json", help="Print the states and matrices as JSON.")] = False,
    rules: Annotated[
        bool, typer.Option("--rules", help="Print the rules that held in the log, as TOML.")
    ] = False,
    every: Annotated[
        float | None, duration_option(help="The step of `transition`, if time moves the model.")
    ] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Draw the model in one offline page.")
    ] = None,
    log: LogOption = None,
    **columns: Any,
) -> None:
    """Describe a model.

    \b
    monitord inspect orders.model
    monitord inspect orders.model --json
    monitord inspect orders.model --rules
    monitord inspect orders.model --report orders.html --log orders.csv
    """
    from monitord.cli.suggestions import rules_as_toml
    from monitord.cli.words import in_words
    from monitord.model import Model
    from monitord.model.description import describe

    if log and not report:
        raise InputError("--log gives a report its example cases; add --report FILE.html")
    if rules and as_json:
        raise InputError("--rules prints TOML; --json alone has them too, under training")
    loaded = Model.load(model)
    if report:
        from monitord import api
        from monitord.files import check_writable, replacing
        from monitord.web.report import render
        from monitord.web.report.log import seen_in

        check_writable(report, model, log or model)
        seen = seen_in(loaded, api.read(log, loaded.columns, **columns).events) if log else None
        with replacing(report) as draft:
            draft.write_text(render(loaded, seen), encoding="utf-8")
    if as_json:
        print(json.dumps(describe(loaded, every)))
    elif rules:
        print(rules_as_toml(loaded))
    else:
        print(f"Wrote {report}." if report else in_words(loaded))
