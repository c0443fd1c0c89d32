import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from monitord.cli.options import Output, Seed, duration_option
from monitord.errors import InputError
from monitord.files import check_writable

if TYPE_CHECKING:
    import polars as pl


def simulate(
    source: Annotated[
        Path,
        typer.Argument(metavar="PROCESS_OR_MODEL", help="A process.toml, a model, or `demo` for a web shop."),
    ],
    output: Output = None,
    cases: Annotated[int, typer.Option("-n", "--cases", min=1, help="How many cases.")] = 100,
    every: Annotated[
        float | None, duration_option(help="Observe at regular times, such as 20h apart.")
    ] = None,
    observations: Annotated[
        str | None,
        typer.Option(metavar="N", help="Observe each case at N random moments. Default for a process: 3-10."),
    ] = None,
    joined: Annotated[
        bool, typer.Option("--joined", help="Lay a process's runs end to end, as one case.")
    ] = False,
    longest: Annotated[int, typer.Option(min=1, help="The most events in a model's case.")] = 10_000,
    seed: Seed = 0,
) -> None:
    """Write made-up cases, with their true hidden states.

    \b
    monitord simulate demo --cases 500 -o orders.csv
    monitord simulate orders.model --cases 1000 -o made-up.csv
    monitord simulate process.toml --observations 3-10 -o sparse.csv
    monitord simulate process.toml --every 20h -o regular.csv
    """
    if output:
        check_writable(output, source)
    per_case = None if observations is None else _range(observations)
    from monitord import api
    from monitord.events.output.writers import write_frames

    if str(source) == "demo" and not source.is_file():
        if every or observations or joined:
            raise InputError(
                "the demo's orders are an event log; leave out --every, --observations and --joined"
            )
        log = _web_shop(cases, seed)
    else:
        log = api.simulate(
            source, cases, every=every, observations=per_case, joined=joined, seed=seed, longest=longest
        )
    write_frames([log], output)


def _web_shop(cases: int, seed: int) -> "pl.DataFrame":
    """The orders of `monitord demo` at a real shop's pace, an hour for each of its seconds, from 2025 on."""
    import polars as pl

    from monitord.events.batch import TIME
    from monitord.simulation.orders import orders

    time = pl.col("time").dt.epoch("us") * 3600 + pl.datetime(2025, 1, 1).dt.epoch("us")
    log = orders(cases, start=0, per_second=0.5, faulty=0, seed=seed)
    return log.with_columns(time.cast(TIME).dt.truncate("1s"))


def _range(text: str) -> tuple[int, int]:
    if not (found := re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", text.strip())):
        raise InputError(f"--observations takes a number, or a range such as 3-10, not {text!r}")
    return int(found[1]), int(found[2] or found[1])
