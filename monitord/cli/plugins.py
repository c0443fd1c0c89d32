from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from monitord.hooks import Offer


def plugins(
    config: Annotated[
        Path | None, typer.Option("--config", "-c", help="A TOML file whose [plugins.NAME] tables to apply.")
    ] = None,
) -> None:
    """List the installed plugins, what they offer, and their settings. Exits with 1 if one is broken.

    \b
    monitord plugins
    monitord plugins -c config.toml
    """
    from monitord.daemon.settings import load_settings
    from monitord.hooks import Plugins

    settings = load_settings(config)
    installed = Plugins(settings.plugins)
    offers = installed.survey(settings.alerts)
    for name, distribution in sorted(installed.distributions.items()):
        print(f"{name} ({distribution})")
        if name in installed.broken:
            print(f"  broken: {installed.broken[name]}")
        for offer in offers:
            if offer.plugin == name:
                print(*_lines(offer), sep="\n")
    if installed.broken or any(offer.failure for offer in offers):
        raise typer.Exit(1)


def _lines(offer: "Offer") -> Iterator[str]:
    """Defaults only: a configured value may be a secret."""
    from monitord.hooks import TRAINER, fields_of

    table = f"[plugins.{offer.plugin}]"
    if offer.failure:
        yield f"  {offer.role.noun} broken: {offer.failure}"
    elif offer.dormant:
        yield f"  {offer.role.noun} off until {table} is set"
    else:
        yield f"  {offer.role.noun} {', '.join(offer.things) or 'off'}"
    for schema in offer.schemas:
        for name, field in fields_of(schema).items():
            default = (
                "required"
                if field.is_required()
                else f"default {field.get_default(call_default_factory=True, validated_data={})}"
            )
            yield f"    {'--set' if offer.role == TRAINER else table} {name} ({default})"
