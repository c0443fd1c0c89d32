"""Every name that a plugin needs. See docs/guides/plugins.md."""

from monitord.daemon.alerts.sink import Alert, AlertSink
from monitord.engine.checks import DeviationCheck
from monitord.events.messages.translation import EventDecoder
from monitord.hooks import Configure, hookimpl
from monitord.training.trainer import Task, Trainer

__all__ = ["Alert", "AlertSink", "Configure", "DeviationCheck", "EventDecoder", "Task", "Trainer", "hookimpl"]
