"""`monitord publish`"""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from monitord.cli.options import LogFile, reads_columns
from monitord.units import spell_count


@reads_columns
def publish(
    log: LogFile,
    kafka: Annotated[str | None, Option(metavar="HOST:PORT", help="Brokers to write to.")] = None,
    topic: Annotated[str | None, Option(help="Created if missing.", show_default="events")] = None,
    partitions: Annotated[int, Option(min=1, help="For a topic that has to be created.")] = 1,
    url: Annotated[str | None, Option(help="A running daemon.", show_default="http://127.0.0.1:9464")] = None,
    process: Annotated[str | None, Option(help="For a daemon that has several.")] = None,
    speed: Annotated[
        float | None, Option(help="A multiple of event time.", show_default="as fast as possible")
    ] = None,
    model: Annotated[Path | None, Option(help="Read the log with this model's columns.")] = None,
    config: Annotated[Path | None, Option("--config", "-c", help="The daemon's settings.")] = None,
    **columns: Any,
) -> None:
    """Play a log into a Kafka topic or a running daemon.

    \b
    monitord publish orders.csv --model orders.model --speed 3600
    monitord publish orders.csv --kafka 127.0.0.1:9092 --topic orders --partitions 4
    """
    import asyncio

    from monitord.daemon.client.playback import to_daemon, to_kafka
    from monitord.daemon.logs import configure_logs
    from monitord.daemon.settings import load_settings
    from monitord.errors import InputError
    from monitord.events.columns.choice import Wishes
    from monitord.events.messages.publishing import encode_log
    from monitord.model.model import Model

    settings = load_settings(config, kafka={"brokers": kafka, "topic": topic})
    if url and (kafka or topic):
        raise InputError("choose either --url, or --kafka and --topic")
    if topic and not settings.kafka.brokers:
        raise InputError("--topic needs --kafka HOST:PORT")
    if speed is not None and not speed > 0:
        raise InputError("--speed must be above 0; leave it out to go as fast as possible")
    configure_logs(settings.log)

    messages = encode_log(log, Wishes(**columns), Model.load(model).columns if model else None)
    for note in messages.notes:
        print(f"note: {note}", file=sys.stderr)
    if settings.kafka.brokers and not url:
        target = f"topic {settings.kafka.topic}"
        played = asyncio.run(to_kafka(messages, settings.kafka, partitions, speed))
    else:
        target = url or settings.listen
        target = target if "://" in target else f"http://{target}"
        played = asyncio.run(to_daemon(messages, target, settings.http.read_token(), speed, process))
    print(f"Published {spell_count(played.accepted, 'event')} to {target}")
    if played.rejected:
        raise InputError(
            f"the daemon rejected {spell_count(played.rejected, 'event')}: {'; '.join(played.examples)}"
        )
