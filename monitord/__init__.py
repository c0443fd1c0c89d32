"""Online process monitoring with hidden Markov models. See docs/guides/python.md."""

from typing import TYPE_CHECKING, Any

from monitord.errors import InputError

if TYPE_CHECKING:
    from monitord.api import (  # type: ignore[attr-defined]
        Engine,
        Model,
        Monitor,
        Rules,
        evaluate,
        explain,
        forecast,
        hindsight,
        label,
        load,
        read,
        rename,
        replay,
        simulate,
        train,
    )
    from monitord.daemon.alerts.dry_run import dry_run

__all__ = [
    "Engine",
    "InputError",
    "Model",
    "Monitor",
    "Rules",
    "dry_run",
    "evaluate",
    "explain",
    "forecast",
    "hindsight",
    "label",
    "load",
    "read",
    "rename",
    "replay",
    "simulate",
    "train",
]


def __getattr__(name: str) -> Any:
    """Imports the API on first use, which keeps numpy and numba out of `monitord --help`."""
    if name not in __all__:
        raise AttributeError(f"module 'monitord' has no attribute {name!r}")
    from importlib import import_module

    # A dry run is the daemon's own logic, which lies above the API.
    return getattr(
        import_module("monitord.daemon.alerts.dry_run" if name == "dry_run" else "monitord.api"), name
    )
