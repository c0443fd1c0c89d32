"""The hooks that plugins implement, and the loading of plugins."""

from importlib.metadata import entry_points
from typing import TYPE_CHECKING

import pluggy

from monitord.errors import InputError

if TYPE_CHECKING:
    from monitord.training.trainer import Trainer

hookspec = pluggy.HookspecMarker("monitord")
hookimpl = pluggy.HookimplMarker("monitord")


class Hooks:
    @hookspec
    def monitord_trainer(self) -> "Trainer":  # type: ignore[empty-body]
        """Offer a way to learn a model, for `monitord train --method`."""


class Plugins:
    """The plugins in the entry point group `monitord`. One that fails to load is named in `broken`."""

    def __init__(self) -> None:
        self.manager = pluggy.PluginManager("monitord")
        self.manager.add_hookspecs(Hooks)
        self.broken: dict[str, str] = {}
        for entry in entry_points(group="monitord"):
            try:
                self.manager.register(entry.load(), entry.name)
                self.manager.check_pending()
            except Exception as error:
                self.manager.set_blocked(entry.name)
                self.broken[entry.name] = f"{type(error).__name__}: {error}"

    def trainer(self, name: str) -> "Trainer":
        trainers: dict[str, Trainer] = {each.name: each for each in self.manager.hook.monitord_trainer()}
        if name not in trainers:
            failures = "".join(
                f"; plugin {plugin} failed to load ({why})" for plugin, why in self.broken.items()
            )
            raise InputError(
                f"no trainer is named {name!r}; there are: {', '.join(sorted(trainers))}{failures}"
            )
        return trainers[name]
