"""Open cases, their order, silence and deviations: a batch of events in, estimates out."""

from monitord.engine.engine import Engine, Outcome, warm_up
from monitord.engine.rules import Rules
from monitord.engine.snapshots import DEVIATIONS
from monitord.engine.updates import Updates

__all__ = ["DEVIATIONS", "Engine", "Outcome", "Rules", "Updates", "warm_up"]
