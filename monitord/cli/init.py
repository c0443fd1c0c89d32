import re
import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

from monitord.cli.options import reads_columns
from monitord.cli.toml import toml_lines, toml_value
from monitord.errors import InputError
from monitord.files import replacing

SAMPLED = 20_000


@reads_columns
def init(
    log: Annotated[Path, typer.Argument(metavar="INPUT", help="A log or, with --kafka or -c, a topic.")],
    output: Annotated[Path, typer.Option("-o", "--output", help="The configuration to write.")] = Path(
        "monitord.toml"
    ),
    kafka: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Default: events come over HTTP.")
    ] = None,
    topic: Annotated[str, typer.Option(help="The topic that will carry such events.")] = "events",
    config: Annotated[
        Path | None,
        typer.Option("-c", "--config", help="For a topic: security and message settings to start from."),
    ] = None,
    schema_registry: Annotated[str | None, typer.Option(metavar="URL", help="For a topic in Avro.")] = None,
    **columns: Any,
) -> None:
    """Show how a log or a topic is understood, and write a configuration for monitoring such events.

    \b
    monitord init orders.csv
    monitord init orders.csv --case Order --kafka 127.0.0.1:9092 --topic orders
    monitord init orders --kafka 127.0.0.1:9092 --activity header:ce_type --time record:timestamp
    """
    if config or (kafka and not (log.exists() and not log.is_dir()) and re.fullmatch(r"\w[\w.-]*", str(log))):
        commands = _from_topic(str(log), output, kafka, config, schema_registry, columns)
    elif schema_registry:
        raise InputError("--schema-registry is for a topic; name one, and pass --kafka HOST:PORT")
    else:
        commands = _from_log(log, output, kafka, topic, columns)
    print(f"\nWrote {output}. Next:")
    for command in commands:
        aside = "  # in another terminal" if command[0] == "publish" else ""
        print(" ", shlex.join(["monitord", *map(str, command)]) + aside)


def _from_log(
    log: Path, output: Path, kafka: str | None, topic: str, columns: dict[str, Any]
) -> list[list[Any]]:
    from monitord import api
    from monitord.cli.words import log_in_words, table_in_words, time_of_day_hint
    from monitord.daemon.settings import load_settings
    from monitord.events.files.tables import read_table

    try:
        understood = api.read(log, **columns)
    except InputError:
        if log.is_file():  # standard input and pipes cannot be read twice
            print(table_in_words(read_table(log).frame), flush=True)
        raise
    print(log_in_words(understood))
    if log.is_file() and (hint := time_of_day_hint(understood, log)):
        print(hint)
    model = output.with_suffix(".model")
    tables = {"kafka": {"brokers": kafka, "topic": topic}} if kafka else {}
    load_settings(None, **tables)
    _write(output, {"model": model.name}, tables)
    where = ["--kafka", kafka, "--topic", topic] if kafka else []
    return [
        ["train", log, *_flags(columns), "-o", model],
        ["run", "-c", output],
        ["publish", log, "--model", model, *where],
    ]


def _from_topic(
    topic: str,
    output: Path,
    kafka: str | None,
    config: Path | None,
    registry: str | None,
    columns: dict[str, Any],
) -> list[list[Any]]:
    from monitord import api
    from monitord.cli.topic import outside_flags, settings_for, topic_table
    from monitord.cli.words import log_in_words

    fields = outside_flags(columns)
    columns = {role: wish for role, wish in columns.items() if role not in fields}
    settings = settings_for([topic], kafka, config, fields=fields or None, schema_registry=registry)
    table, wishes = topic_table(settings, SAMPLED, **columns)
    print(f"From the newest records of {topic}:\n{log_in_words(api.read(table, **wishes))}")
    tables = {f"plugins.{toml_value(name)}": own for name, own in settings.plugins.items()}
    for name, given in ("kafka", settings.kafka), ("messages", settings.messages):
        kept = given.model_dump(exclude_unset=True, exclude={"password"})
        tables[name] = {key: value for key, value in kept.items() if value not in (None, (), {})}
        if given.password:
            print(
                f"The password is not written: set MONITORD_{name.upper()}__PASSWORD, or add password_file."
            )
    model = output.with_suffix(".model")
    _write(
        output, {"model": model.name} | ({"decoder": settings.decoder} if settings.decoder else {}), tables
    )
    return [["train", topic, "-c", output, *_flags(columns), "-o", model], ["run", "-c", output]]


def _write(output: Path, top: dict[str, Any], tables: dict[str, Any]) -> None:
    lines = ["# config.example.toml lists every setting.", *toml_lines(top)]
    for name, table in tables.items():
        lines += ["", f"[{name}]", *toml_lines(table)] if table else []
    text = "\n".join(lines) + "\n"
    # Trying other column flags gives the same file again, and that loses nothing.
    if output.exists() and not (output.is_file() and output.read_bytes() == text.encode()):
        raise InputError(f"{output} exists already; move it away, or name another file with -o")
    with replacing(output) as draft:
        draft.write_text(text, encoding="utf-8")


def _flags(columns: dict[str, Any]) -> list[str]:
    return [word for name, value in columns.items() for word in _flag(name, value)]


def _flag(name: str, value: Any) -> list[str]:
    if name == "day_first":
        return ["--day-first" if value else "--month-first"]
    values = value if isinstance(value, tuple | list) else [value]
    return [word for each in values for word in (f"--{name.replace('_', '-')}", str(each))]
