import sys
from typing import Annotated

import typer

from monitord.cli.options import duration_option, progress_line


def demo(
    duration: Annotated[
        float | None, duration_option("--for", help="Stop after this long. Default: Ctrl-C.")
    ] = None,
    listen: Annotated[
        str | None,
        typer.Option(metavar="HOST:PORT", help="Default: 127.0.0.1:9464, or a free port if that is taken."),
    ] = None,
) -> None:
    """Learn a web shop's process from simulated orders, and monitor live ones. Needs no broker.

    \b
    monitord demo
    monitord demo --for 30s
    """
    print("Learning from simulated orders. The first run also compiles, and takes longer.", file=sys.stderr)
    from monitord.web.demo.orders import ORDERS
    from monitord.web.demo.running import monitor

    with progress_line() as progress:
        model = ORDERS.learn(progress)
    monitor(ORDERS, model, listen, duration, lambda url: print(f"Live orders at {url}/", flush=True))
