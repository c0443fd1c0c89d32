from typing import Annotated

import typer

from monitord.cli.options import ModelFile, Output, Seed


def simulate(
    model: ModelFile,
    output: Output = None,
    cases: Annotated[int, typer.Option("-n", "--cases", min=1, help="How many cases.")] = 100,
    longest: Annotated[int, typer.Option(min=1, help="The most events in a case.")] = 10_000,
    seed: Seed = 0,
) -> None:
    """Write made-up cases, with their true hidden states.

    \b
    monitord simulate orders.model --cases 1000 -o made-up.csv
    """
    from monitord import api
    from monitord.events.writers import write_frames

    write_frames([api.simulate(api.load(model), cases, seed=seed, longest=longest)], output)
