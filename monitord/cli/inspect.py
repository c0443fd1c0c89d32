import json
from typing import Annotated

import typer

from monitord.cli.options import ModelFile, duration_option


def inspect(
    model: ModelFile,
    as_json: Annotated[bool, typer.Option("--json", help="Print the states and matrices as JSON.")] = False,
    every: Annotated[
        float | None, duration_option(help="The step of `transition`, if time moves the model.")
    ] = None,
) -> None:
    """Describe a model.

    \b
    monitord inspect orders.model
    monitord inspect orders.model --json
    """
    from monitord.cli.words import in_words
    from monitord.model import Model
    from monitord.model.description import describe

    loaded = Model.load(model)
    print(json.dumps(describe(loaded, every)) if as_json else in_words(loaded))
