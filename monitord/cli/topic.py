"""A topic in place of a log, for `train` and `init`."""

import asyncio
import logging
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

import polars as pl

from monitord.daemon.messages.opening import Opener
from monitord.daemon.settings import Settings, load_settings
from monitord.daemon.stores.kafka.listing import read_latest
from monitord.daemon.waiting import Unavailable
from monitord.errors import InputError
from monitord.events.columns.choice import Wishes
from monitord.events.messages.envelopes import is_outside
from monitord.events.messages.mapping import ROLES
from monitord.events.messages.table import table_of
from monitord.hooks import Plugins


def settings_for(topics: list[str], brokers: str | None, config: Path | None, **messages: Any) -> Settings:
    """Those of the process that reads these topics, if the file has one."""
    kafka = {"brokers": brokers, "topic": topics[0], "topics": topics if len(topics) > 1 else []}
    settings = load_settings(config, kafka=kafka, messages=messages)
    if not settings.kafka.brokers:
        raise InputError(f"{config} names no kafka.brokers; add them, or pass --kafka HOST:PORT")
    own = next((each for each in settings.each_process() if topics[0] in each.kafka.sources), settings)
    return settings.model_copy(update={"messages": own.messages})


def outside_flags(columns: dict[str, Any]) -> dict[str, str]:
    """The roles whose flag names a header, the key or the timestamp."""
    flags = {role: columns.get(role) for role in ROLES}
    flags["activity"] = next(iter(columns.get("activity", ())), None)
    return {role: source for role, source in flags.items() if source and is_outside(source)}


def over_settings(columns: dict[str, Any], settings: Settings) -> dict[str, Any]:
    """The flags, and `[retrain.columns]` for those that were not given."""
    both = [*asdict(settings.retrain.columns).items(), *columns.items()]
    return {name: value for name, value in both if value is not None}


def topic_table(settings: Settings, most: int | None, **columns: Any) -> tuple[pl.DataFrame, dict[str, Any]]:
    """The topic's newest records, and the column options with which to read them."""
    for role, source in outside_flags(columns).items():
        raise InputError(
            f'the daemon must know of {source} too: put {role} = "{source}" in [messages] fields and pass -c, '
            "or give this flag to `monitord init`, which writes that"
        )
    columns = over_settings(columns, settings)
    # Its failures reach the user as our own errors.
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
    plugin = Plugins(settings.plugins).decoder(settings.decoder) if settings.decoder else None
    try:
        keys, values = asyncio.run(
            read_latest(settings.kafka, most or sys.maxsize, Opener(settings).open, plugin)
        )
        table, wishes, notes = table_of(values, keys, settings.messages.fields, Wishes(**columns))
    except Unavailable as error:
        raise InputError(str(error)) from error
    except InputError as error:
        raise InputError(f"{' and '.join(settings.kafka.sources)}: {error}") from error
    for note in notes:
        print(f"note: {note}", file=sys.stderr)
    return table, asdict(wishes)
