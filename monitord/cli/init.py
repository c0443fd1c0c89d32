import re
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from monitord.cli.options import reads_columns
from monitord.cli.toml import toml_lines, toml_value
from monitord.errors import InputError
from monitord.files import replacing

if TYPE_CHECKING:
    from monitord.events.files.log import Log

SAMPLED = 20_000
_COLUMNS_TABLE = "\n[retrain.columns]\n"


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
    from monitord.cli.words import table_in_words, time_of_day_hint
    from monitord.daemon.settings import load_settings
    from monitord.events.files.log import Wishes, request_for
    from monitord.events.files.tables import read_table

    request = request_for(Wishes(**columns), None)
    try:
        understood = api.read(log, **columns)
    except InputError:
        if log.is_file():  # standard input and pipes cannot be read twice
            print(table_in_words(read_table(log, request).frame), flush=True)
        raise
    print(_in_words(understood))
    if log.is_file() and (hint := time_of_day_hint(understood, read_table(log, request).frame)):
        print(hint)
    model = output.with_suffix(".model")
    tables = {"kafka": {"brokers": kafka, "topic": topic}} if kafka else {}
    load_settings(None, **tables)
    _write(output, {"model": model.name}, tables, _kept(columns, understood))
    where = ["--kafka", kafka, "--topic", topic] if kafka else []
    return [
        ["train", log, *_flags(columns), "-o", model],
        ["run", "-c", output],
        ["publish", log, "--model", model, *unremembered(columns), *where],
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
    from monitord.cli.topic import outside_flags, over_settings, settings_for, topic_table

    fields = outside_flags(columns)
    columns = {role: wish for role, wish in columns.items() if role not in fields}
    settings = settings_for([topic], kafka, config, fields=fields or None, schema_registry=registry)
    table, wishes = topic_table(settings, SAMPLED, **columns)
    understood = api.read(table, **wishes)
    print(f"From the newest records of {topic}:\n{_in_words(understood)}")
    tables = {f"plugins.{toml_value(name)}": own for name, own in settings.plugins.items()}
    for name, given in ("kafka", settings.kafka), ("messages", settings.messages):
        kept = given.model_dump(exclude_unset=True, exclude={"password"})
        tables[name] = {key: value for key, value in kept.items() if value not in (None, (), {})}
        if given.password:
            print(
                f"The password is not written: set MONITORD_{name.upper()}__PASSWORD, or add password_file."
            )
    model = output.with_suffix(".model")
    top = {"model": model.name} | ({"decoder": settings.decoder} if settings.decoder else {})
    _write(output, top, tables, _kept(over_settings(columns, settings), understood))
    return [["train", topic, "-c", output, *_flags(columns), "-o", model], ["run", "-c", output]]


def _in_words(log: "Log") -> str:
    from monitord.cli.words import log_in_words, printable

    account = str(log.account)
    lines = [printable(f"{account[0].upper()}{account[1:]}."), log_in_words(log)]
    if settled := _given(dict(log.columns.notation) | dict(log.columns.file_form)):
        lines.append(printable(f"It is read as with {shlex.join(_flags(settled))}, which a model remembers."))
    return "\n".join(lines)


def _kept(columns: dict[str, Any], log: "Log") -> dict[str, Any]:
    """The flags, and how the data showed its values to be written, which a few messages may not show."""
    return _given(dict(log.columns.notation)) | _given(columns | {"allow_loss": None})


def _given(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _write(output: Path, top: dict[str, Any], tables: dict[str, Any], columns: dict[str, Any]) -> None:
    lines = ["# config.example.toml lists every setting.", *toml_lines(top)]
    for name, table in tables.items():
        lines += ["", f"[{name}]", *toml_lines(table)] if table else []
    text = "\n".join(lines) + "\n"
    if output.exists() and not (output.is_file() and _differs_only_in_columns(output, text)):
        raise InputError(f"{output} exists already; move it away, or name another file with -o")
    if columns:
        text += _COLUMNS_TABLE + "\n".join(toml_lines(columns)) + "\n"
    with replacing(output) as draft:
        draft.write_text(text, encoding="utf-8")


def _differs_only_in_columns(output: Path, text: str) -> bool:
    """So that other column flags can be tried, one run after another."""
    before, _, columns = output.read_text("utf-8", errors="replace").partition(_COLUMNS_TABLE)
    return before == text and not re.search(r"(?m)^\s*[\[#]", columns)


def _flags(columns: dict[str, Any]) -> list[str]:
    return [word for name, value in columns.items() for word in _flag(name, value)]


def unremembered(columns: dict[str, Any]) -> list[str]:
    """The flags that a command needs although it has the model."""
    return ["--allow-loss"] if columns.get("allow_loss") else []


def _flag(name: str, value: Any) -> list[str]:
    if name == "day_first":
        return ["--day-first" if value else "--month-first"]
    if name == "allow_loss":
        return ["--allow-loss"]
    values = value if isinstance(value, tuple | list) else [value]
    return [word for each in values for word in (f"--{name.replace('_', '-')}", str(each))]
