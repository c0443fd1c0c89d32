"""`monitord run`"""

from pathlib import Path
from typing import Annotated

from typer import Option


def run(
    config: Annotated[
        Path | None, Option("--config", "-c", help="A TOML file; flags and MONITORD_ variables override it.")
    ] = None,
    model: Annotated[Path | None, Option(help="The model file.", show_default="monitord.model")] = None,
    listen: Annotated[
        str | None,
        Option(metavar="HOST:PORT", help="For API, page and metrics.", show_default="127.0.0.1:9464"),
    ] = None,
    state_dir: Annotated[
        Path | None, Option(help="Where state lives without a broker.", show_default="monitord-state")
    ] = None,
    kafka: Annotated[
        str | None, Option(metavar="HOST:PORT", help="Brokers. Without them, events come over HTTP.")
    ] = None,
    topic: Annotated[str | None, Option(help="The input.", show_default="events")] = None,
    output_topic: Annotated[str | None, Option(help="For estimates.", show_default="TOPIC.estimates")] = None,
    group: Annotated[
        str | None, Option(help="Its workers share the partitions.", show_default="monitord")
    ] = None,
    workers: Annotated[int | None, Option(help="How many to run here, with Kafka.", show_default="1")] = None,
) -> None:
    """Monitor live events, from Kafka or over HTTP."""
    import asyncio

    from monitord.daemon.logs import configure_logs
    from monitord.daemon.settings import load_settings
    from monitord.daemon.startup import stop_on_signals
    from monitord.errors import InputError
    from monitord.web import serve

    settings = load_settings(
        config,
        model=model,
        listen=listen,
        workers=workers,
        state_dir=state_dir,
        kafka={"brokers": kafka, "topic": topic, "output_topic": output_topic, "group": group},
    )
    if (topic or output_topic or group) and not settings.kafka.brokers:
        raise InputError("--topic, --output-topic and --group need --kafka HOST:PORT")
    if (topic or output_topic) and settings.processes:
        raise InputError("with [[processes]], set the topics in each process's table")
    configure_logs(settings.log)

    async def until_signalled() -> None:
        await serve(settings, stop_on_signals())

    asyncio.run(until_signalled())
