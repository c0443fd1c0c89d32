"""The tables of a process.toml. Each checks itself; `process.py` checks them against each other."""

from collections.abc import Iterable
from typing import Annotated, Any, Self

import numpy as np
import scipy
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from monitord.errors import unknown
from monitord.model import Array
from monitord.parameters import Part, require
from monitord.units import YEAR, parse_duration, spell_duration

_PERT = 6.0
"""α + β of a duration that states no spread."""


class Fault(ValueError):
    """A complaint about what is at `place`, within the table being checked."""

    def __init__(self, complaint: str, *place: str | int) -> None:
        super().__init__(complaint)
        self.place = place


def require_known(kind: str, names: Iterable[str], known: Iterable[str], *place: str | int) -> None:
    for name in (name for name in names if name not in known):
        raise Fault(unknown(kind, name, known), *place, name)


def _seconds(text: Any) -> float:
    require(isinstance(text, str), f'write a duration in quotes and with a unit, such as "20h", not {text}')
    seconds = parse_duration(text)
    require(seconds <= 100 * YEAR, f"{text!r} is over 100 years")
    return seconds


def _whole(chances: dict[str, float]) -> dict[str, float]:
    total = sum(chances.values())
    require(abs(total - 1) < 0.011, f"the chances sum to {total:g}, not 1")  # thirds may be written 0.33
    return {symbol: chance / total for symbol, chance in chances.items()}


def _listed(names: Any) -> Any:
    return [names] if isinstance(names, str) else names


def _certain(choice: Any) -> Any:
    require(
        isinstance(choice, str | dict),
        "name one activity, or give each its chance, as in { Pack = 0.9, Rework = 0.1 }. "
        "Activities that run side by side each say what they come `after`",
    )
    return {choice: 1.0} if isinstance(choice, str) else choice


def _counted(needs: Any) -> Any:
    names = _listed(needs)
    return {str(name): names.count(name) for name in names} if isinstance(names, list) else needs


Seconds = Annotated[float, BeforeValidator(_seconds)]
Chance = Annotated[float, Field(ge=0, le=1)]
Chances = Annotated[dict[str, Chance], AfterValidator(_whole)]
Names = Annotated[tuple[str, ...], BeforeValidator(_listed)]
Count = Annotated[int, Field(ge=1)]


class TomlTable(Part):
    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        require(isinstance(given, dict), f"expected a table with some of: {', '.join(cls.model_fields)}")
        require_known("key", given, cls.model_fields)
        return given


class Sensor(TomlTable):
    """What it reads unless something under way says otherwise. The key given decides its kind."""

    on: Chance | None = None
    shows: Chances | None = None
    mean: float | None = None
    spread: float | None = Field(default=None, gt=0)
    missing: float = Field(default=0.0, ge=0, lt=1)

    @property
    def kinds(self) -> list[str]:
        return [key for key in ("on", "shows", "mean") if getattr(self, key) is not None]

    def reading(self, stated: Any) -> "Sensor":
        """This sensor as an entry of `readings` leaves it."""
        [kind] = self.kinds
        changes = stated if kind == "mean" and isinstance(stated, dict) else {kind: stated}
        require_known("key", changes, (kind, "spread"))
        return self.replace(**changes)


class Visible(TomlTable):
    shows: Chances | None = None
    """The chances of each `observation`, in place of the resources in use."""
    readings: dict[str, Any] = Field(default_factory=dict)
    """By sensor: a chance of being on, chances by symbol, a mean, or a mean and a spread."""


class Lasting(Visible):
    """A β distribution between `min` and `max`. Without `max` a gamma, which by default is exponential."""

    min: Seconds = 0.0
    mean: Seconds | None = None
    max: Seconds | None = None
    spread: Seconds | None = None
    """The standard deviation."""

    @property
    def average(self) -> float:
        return (self.min + (self.max or 0)) / 2 if self.mean is None else self.mean

    @model_validator(mode="after")
    def _possible(self) -> Self:
        require(self.mean is not None or self.max is not None, 'it needs a duration, such as mean = "3d"')
        low, mean, high = self.min, self.average, np.inf if self.max is None else self.max
        if low > high:
            raise Fault(f"max ({spell_duration(high)}) is below min ({spell_duration(low)})", "max")
        if mean < 1e-3:
            raise Fault("a duration must be at least 1ms on average", "mean")
        if not (low < mean < high or low == mean == high):
            limit = (
                f"above min ({spell_duration(low)})" if mean <= low else f"below max ({spell_duration(high)})"
            )
            raise Fault(f"the mean ({spell_duration(mean)}) must be {limit}", "mean")
        widest = np.sqrt((mean - low) * (high - mean))
        if self.spread and self.spread >= widest:
            raise Fault(
                f"between this min and max the spread must be below {spell_duration(widest)}", "spread"
            )
        return self

    def quantiles(self, levels: Array) -> Array:
        """Seconds."""
        above = self.average - self.min
        if above == 0 or self.spread == 0:
            return np.full(len(levels), self.average)
        if self.max is None:
            shape = (above / (self.spread or above)) ** 2
            return np.asarray(self.min + scipy.special.gammaincinv(shape, levels) * above / shape)
        width = self.max - self.min
        total = above * (width - above) / self.spread**2 - 1 if self.spread else _PERT
        alpha = total * above / width
        return np.asarray(self.min + width * scipy.special.betaincinv(alpha, total - alpha, levels))


class Activity(Lasting):
    after: Names = ()
    next: Annotated[Chances, BeforeValidator(_certain)] = Field(default_factory=dict)
    """One of these is chosen when it ends. An earlier activity makes a loop."""
    chance: float = Field(default=1.0, ge=0.001, le=1)
    """That it is done rather than skipped."""
    needs: Annotated[dict[str, Count], BeforeValidator(_counted)] = Field(default_factory=dict)


class Interruption(Lasting):
    every: Seconds = Field(gt=0)
    """The mean time from the end of one to the start of the next."""
    stops: Names | None = None
    """None: every activity."""


class Together(Visible):
    """What is seen while exactly these activities run."""

    activities: Names = Field(min_length=2)
