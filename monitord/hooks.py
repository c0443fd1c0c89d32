"""The hooks that plugins implement, and the loading of plugins."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import entry_points
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeVar, cast

import pluggy
from pydantic import BaseModel, ValidationError

from monitord.errors import InputError, explain
from monitord.guards import GuardedCheck, GuardedTrainer, cause

if TYPE_CHECKING:
    from monitord.daemon.alerts.sink import AlertSink
    from monitord.daemon.settings import AlertSettings
    from monitord.engine.checks import DeviationCheck
    from monitord.events.messages.translation import EventDecoder
    from monitord.training.trainer import Trainer

hookspec = pluggy.HookspecMarker("monitord")
hookimpl = pluggy.HookimplMarker("monitord")
_log = logging.getLogger("monitord")
Schema = TypeVar("Schema", bound=BaseModel)
Tables = Mapping[str, Mapping[str, Any]]
"""The settings of each plugin, by its name: the table `[plugins]`."""


class Configure(Protocol):
    def __call__(self, schema: type[Schema], /) -> Schema:
        """Reads the fields of `schema` from `[plugins.NAME]`."""


class Hooks:
    @hookspec
    def monitord_trainer(self) -> "Trainer":  # type: ignore[empty-body]
        """Offer a way to learn a model, for `monitord train --method`."""

    @hookspec
    def monitord_event_decoder(self, configure: Configure) -> "EventDecoder":  # type: ignore[empty-body]
        """Offer a message format, for the setting `decoder`."""

    @hookspec
    def monitord_deviation_check(self, configure: Configure) -> "DeviationCheck":  # type: ignore[empty-body]
        """Add a kind of deviation, for the daemon, `replay` and `evaluate`."""

    @hookspec
    def monitord_alert_sink(  # type: ignore[empty-body]
        self, alerts: "AlertSettings", configure: Configure
    ) -> "Sequence[AlertSink]":
        """Add places that alerts go to."""


class Role(NamedTuple):
    """What a hook returns: the attribute that names it, and the method that does its work."""

    noun: str
    hook: str
    label: str
    method: str

    def name_of(self, thing: Any) -> str:
        name = getattr(thing, self.label, None)
        if not (name and isinstance(name, str) and callable(getattr(thing, self.method, None))):
            raise TypeError(
                f"{type(thing).__name__} needs a text `{self.label}` and a method `{self.method}`"
            )
        return name


TRAINER = Role("trainer", "monitord_trainer", "name", "fit")
DECODER = Role("decoder", "monitord_event_decoder", "name", "decode")
CHECK = Role("check", "monitord_deviation_check", "kind", "check")
SINK = Role("sink", "monitord_alert_sink", "name", "send")
ROLES = (TRAINER, DECODER, CHECK, SINK)


class _BadSettings(InputError):
    pass


@dataclass
class Offer:
    """What came of calling one hook of one plugin."""

    plugin: str
    role: Role
    things: dict[str, Any] = field(default_factory=dict)
    schemas: list[type[BaseModel]] = field(default_factory=list)
    failure: str | None = None
    dormant: bool = False
    """It has a required setting, and the configuration has no table for the plugin."""

    @property
    def problem(self) -> str | None:
        if self.dormant:
            return f"the {self.role.noun} of plugin {self.plugin} needs [plugins.{self.plugin}]"
        return self.failure and f"plugin {self.plugin} failed to offer its {self.role.noun} ({self.failure})"


class Plugins:
    """The plugins in the entry point group `monitord`. One that fails to load is named in `broken`.

    Bad settings are the operator's to mend, and are raised. A plugin's own failure costs only what it offers.
    """

    def __init__(self, tables: Tables | None = None) -> None:
        self.manager = pluggy.PluginManager("monitord")
        self.manager.add_hookspecs(Hooks)
        self.broken: dict[str, str] = {}
        self.distributions: dict[str, str] = {}
        self._tables = tables or {}
        for entry in entry_points(group="monitord"):
            name = entry.name
            if name in self.distributions:
                self.broken[name := f"{name} ({entry.module})"] = "another plugin has this name"
            else:
                try:
                    self.manager.register(entry.load(), name)
                    self.manager.check_pending()
                except (Exception, SystemExit) as error:
                    self.manager.set_blocked(name)
                    self.broken[name] = cause(error)
            self.distributions[name] = f"{entry.dist.name} {entry.dist.version}" if entry.dist else "unknown"

    def trainer(self, name: str) -> "Trainer":
        return cast("Trainer", self._named(TRAINER, name))

    def decoder(self, name: str) -> "EventDecoder":
        return cast("EventDecoder", self._named(DECODER, name))

    def checks(self) -> "list[DeviationCheck]":
        for problem in self.load_failures():
            _log.error("%s", problem)
        return self._all(CHECK)

    def sinks(self, alerts: "AlertSettings") -> "list[AlertSink]":
        return self._all(SINK, alerts)

    def load_failures(self) -> list[str]:
        return [f"plugin {plugin} failed to load ({why})" for plugin, why in self.broken.items()]

    def survey(self, alerts: "AlertSettings") -> list[Offer]:
        """Calls every hook, and refuses a table or a setting that no plugin reads."""
        offers = [offer for role in ROLES for offer in self._offers(role, alerts)]
        for plugin, table in self._tables.items():
            if plugin not in self.distributions and not self.manager.has_plugin(plugin):
                there = ", ".join(sorted(self.distributions))
                raise InputError(f"[plugins.{plugin}]: no plugin is named {plugin!r}; there are: {there}")
            own = [each for each in offers if each.plugin == plugin and each.role != TRAINER]
            known = {name for each in own for schema in each.schemas for name in fields_of(schema)}
            # A plugin that failed may not have got as far as saying what it reads.
            failed = plugin in self.broken or any(each.failure for each in own)
            if (unknown := sorted(table.keys() - known)) and not failed:
                raise InputError(
                    f"bad settings in [plugins.{plugin}]: {unknown[0]}: no such setting; "
                    f"there are: {', '.join(sorted(known)) or 'none'}"
                )
        return offers

    def _named(self, role: Role, name: str) -> Any:
        offers = self._offers(role)
        match [each for each in offers if name in each.things]:
            case [only]:
                return only.things[name]
            case []:
                there = ", ".join(sorted(thing for each in offers for thing in each.things)) or "none"
                problems = [*self.load_failures(), *filter(None, (each.problem for each in offers))]
                raise InputError(
                    "; ".join([f"no {role.noun} is named {name!r}; there are: {there}", *problems])
                )
            case several:
                plugins = " and ".join(each.plugin for each in several)
                raise InputError(f"plugins {plugins} each offer a {role.noun} named {name!r}; uninstall one")

    def _all(self, role: Role, alerts: "AlertSettings | None" = None) -> list[Any]:
        offers = self._offers(role, alerts)
        for offer in offers:
            if offer.failure:
                _log.error("%s", offer.problem)
        return [thing for offer in offers for thing in offer.things.values()]

    def _offers(self, role: Role, alerts: "AlertSettings | None" = None) -> list[Offer]:
        """In the order of the plugins' names, so that every worker hears the same check first.

        Each is called on its own: in pluggy's call, one exception would end them all.
        """
        hooks = sorted(
            getattr(self.manager.hook, role.hook).get_hookimpls(), key=lambda each: each.plugin_name
        )
        return [self._call(hook, role, alerts) for hook in hooks]

    def _call(self, hook: pluggy.HookImpl, role: Role, alerts: "AlertSettings | None") -> Offer:
        offer, table = Offer(hook.plugin_name, role), self._tables.get(hook.plugin_name, {})

        def configure(schema: type[Schema]) -> Schema:
            offer.schemas.append(schema)
            try:
                return schema.model_validate({key: table[key] for key in fields_of(schema) if key in table})
            except ValidationError as error:
                raise _BadSettings(f"bad settings in [plugins.{offer.plugin}]: {explain(error)}") from None

        arguments = {"alerts": alerts, "configure": configure}
        try:
            given: Any = hook.function(*(arguments[each] for each in hook.argnames))
            things = [] if given is None else given if role == SINK else [given]
            offer.things = {role.name_of(each): _guarded(offer, each) for each in things}
        except _BadSettings:
            if offer.plugin in self._tables:
                raise
            offer.dormant = True
        except (Exception, SystemExit) as error:
            offer.failure = cause(error)
        return offer


def fields_of(schema: type[BaseModel]) -> dict[str, Any]:
    """By the names that the operator writes."""
    return {each.alias or name: each for name, each in schema.model_fields.items()}


def _guarded(offer: Offer, thing: Any) -> Any:
    """Decoders and sinks are guarded where they are called."""
    if offer.role == TRAINER:
        if not issubclass(thing.Settings, BaseModel):
            raise TypeError("a trainer's `Settings` must be a pydantic model")
        offer.schemas.append(thing.Settings)
        return GuardedTrainer(offer.plugin, thing)
    return GuardedCheck(offer.plugin, thing) if offer.role == CHECK else thing
