import json
import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

from monitord.cli.options import LogFile, reads_columns
from monitord.errors import InputError
from monitord.files import replacing


@reads_columns
def init(
    log: LogFile,
    output: Annotated[Path, typer.Option("-o", "--output", help="The configuration to write.")] = Path(
        "monitord.toml"
    ),
    kafka: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Default: events come over HTTP.")
    ] = None,
    topic: Annotated[str, typer.Option(help="The topic that will carry such events.")] = "events",
    **columns: Any,
) -> None:
    """Show how a log is understood, and write a configuration for monitoring such events.

    \b
    monitord init orders.csv
    monitord init orders.csv --case Order --kafka 127.0.0.1:9092 --topic orders
    """
    if output.exists():
        raise InputError(f"{output} exists already; move it away, or name another file with -o")
    from monitord import api
    from monitord.cli.words import log_in_words
    from monitord.daemon.settings import load_settings

    print(log_in_words(api.read(log, **columns)))
    model = output.with_suffix(".model")
    lines = ["# config.example.toml lists every setting.", f"model = {_quoted(model.name)}"]
    if kafka:
        lines += ["", "[kafka]", f"brokers = {_quoted(kafka)}", f"topic = {_quoted(topic)}"]
    with replacing(output) as draft:
        draft.write_text("\n".join(lines) + "\n", encoding="utf-8")
        load_settings(draft)
    flags = [word for name, value in columns.items() for word in _flag(name, value)]
    where = ["--kafka", kafka, "--topic", topic] if kafka else []
    print(f"\nWrote {output}. Next:")
    for command in (
        ["train", log, *flags, "-o", model],
        ["run", "-c", output],
        ["publish", log, "--model", model, *where],
    ):
        print(" ", shlex.join(["monitord", *map(str, command)]))


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _flag(name: str, value: Any) -> list[str]:
    if name == "day_first":
        return ["--day-first" if value else "--month-first"]
    values = value if isinstance(value, tuple | list) else [value]
    return [word for each in values for word in (f"--{name.replace('_', '-')}", each)]
