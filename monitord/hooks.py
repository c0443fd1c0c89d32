"""The hooks that plugins implement, and the loading of plugins."""

import logging
from importlib.metadata import entry_points
from typing import TYPE_CHECKING, cast

import pluggy

from monitord.errors import InputError

if TYPE_CHECKING:
    import polars as pl

    from monitord.engine.checks import DeviationCheck
    from monitord.training.trainer import Trainer

hookspec = pluggy.HookspecMarker("monitord")
hookimpl = pluggy.HookimplMarker("monitord")
_log = logging.getLogger("monitord")


class Hooks:
    @hookspec
    def monitord_trainer(self) -> "Trainer":  # type: ignore[empty-body]
        """Offer a way to learn a model, for `monitord train --method`."""

    @hookspec
    def monitord_deviation_check(self) -> "DeviationCheck":  # type: ignore[empty-body]
        """Add a kind of deviation, for the daemon, `replay` and `evaluate`."""


class _GuardedCheck:
    """A plugin's check, which is disabled by its first failure."""

    def __init__(self, plugin: str, check: "DeviationCheck") -> None:
        self.kind = str(check.kind)
        self._plugin, self._check, self._disabled = plugin, check, False

    def check(self, events: "pl.DataFrame", estimates: "pl.DataFrame") -> "pl.Series":
        silent = events["case"].clear(events.height)
        if self._disabled:
            return silent
        try:
            reasons = self._check.check(events, estimates)
            if reasons.shape != silent.shape or not (
                reasons.dtype == silent.dtype or reasons.is_null().all()
            ):
                raise TypeError("it must return a text or null for each event")
        except Exception as error:
            self._disabled = True
            _log.error("check %s of plugin %s failed and is disabled: %r", self.kind, self._plugin, error)
            return silent
        return reasons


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

    def checks(self) -> "list[DeviationCheck]":
        """In the order of the plugins' names, so that every worker hears the same one first."""
        for plugin, why in self.broken.items():
            _log.error("plugin %s failed to load: %s", plugin, why)
        checks: list[DeviationCheck] = []
        offers = self.manager.hook.monitord_deviation_check.get_hookimpls()
        for offer in sorted(offers, key=lambda each: each.plugin_name):
            try:
                if check := offer.function():
                    checks.append(_GuardedCheck(offer.plugin_name, cast("DeviationCheck", check)))
            except Exception as error:
                _log.error("plugin %s failed to offer its check: %r", offer.plugin_name, error)
        return checks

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
