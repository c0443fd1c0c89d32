"""The hooks that plugins implement, and the loading of plugins."""

import logging
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from importlib.metadata import entry_points
from typing import TYPE_CHECKING, Any, cast

import pluggy

from monitord.errors import InputError, explain

if TYPE_CHECKING:
    import polars as pl
    from pydantic import BaseModel

    from monitord.daemon.alerts.sink import AlertSink
    from monitord.daemon.settings import AlertSettings, Settings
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

    @hookspec
    def monitord_alert_sink(  # type: ignore[empty-body]
        self, alerts: "AlertSettings", configure: "Callable[[type[BaseModel]], Any]"
    ) -> "Sequence[AlertSink]":
        """Add places that alerts go to. `configure` reads `[plugins.NAME]` into the given pydantic model."""


def _configure(plugin: str, table: Mapping[str, Any], schema: "type[BaseModel]") -> "BaseModel":
    from pydantic import ValidationError

    try:
        return schema.model_validate(table)
    except ValidationError as error:
        raise InputError(f"bad settings in [plugins.{plugin}]: {explain(error)}") from None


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

    def sinks(self, settings: "Settings") -> "list[AlertSink]":
        """Bad settings are the operator's to mend, and are raised. A plugin's own failure is only logged."""
        sinks: list[AlertSink] = []
        for offer in self.manager.hook.monitord_alert_sink.get_hookimpls():
            name = offer.plugin_name
            configure = partial(_configure, name, settings.plugins.get(name, {}))
            arguments = {"alerts": settings.alerts, "configure": configure}
            try:
                offered = cast(
                    "list[AlertSink]", offer.function(*(arguments[each] for each in offer.argnames))
                )
                if not all(isinstance(sink.name, str) for sink in offered or ()):
                    raise TypeError("a sink's name must be text")
                sinks += offered or ()
            except InputError:
                raise
            except Exception as error:
                _log.error("plugin %s failed to offer its alert sinks: %r", name, error)
        return sinks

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
