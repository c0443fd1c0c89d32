"""Online process monitoring with hidden Markov models. See docs/python.md."""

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

__all__ = [
    "Engine",
    "InputError",
    "Model",
    "Monitor",
    "Rules",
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

    return getattr(import_module("monitord.api"), name)
