import sys
from typing import Annotated

import typer

from monitord.cli.options import duration_option, progress_line


def demo(
    plant: Annotated[
        bool, typer.Option("--plant", help="Show pumps with sensors, in place of orders.")
    ] = False,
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
    monitord demo --plant
    monitord demo --for 30s
    """
    subject = "pumps" if plant else "orders"
    print(
        f"Learning from simulated {subject}. The first run also compiles, and takes longer.", file=sys.stderr
    )
    from multiprocessing import get_context

    from monitord.engine.warming import warm_up_without_model
    from monitord.web.demo.orders import ORDERS
    from monitord.web.demo.plant import PLANT
    from monitord.web.demo.running import monitor

    chosen, view = (PLANT, "#/fleet") if plant else (ORDERS, "")
    get_context("spawn").Process(target=warm_up_without_model, args=[chosen.rules], daemon=True).start()
    with progress_line() as progress:
        model = chosen.learn(progress)
    monitor(chosen, model, listen, duration, lambda url: print(f"Live {subject} at {url}/{view}", flush=True))
