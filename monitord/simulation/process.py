"""An expert's description of a process. See docs/reference/process-toml.md."""

import re
import tomllib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Self, TypeGuard

from pydantic import Field, ValidationError, model_validator

from monitord.errors import InputError, explain
from monitord.model import Columns
from monitord.simulation.observing import TRUTH
from monitord.simulation.parts import (
    Activity,
    Chance,
    Count,
    Fault,
    Interruption,
    Sensor,
    Together,
    TomlTable,
    Visible,
    require_known,
)
from monitord.simulation.routing import Routing

OBSERVATION = "observation"
"""The sensor that shows the resources in use, or what `shows` states."""
_MOST_INTERRUPTIONS = 1000


class Process(TomlTable):
    activities: dict[str, Activity] = Field(default_factory=dict)
    resources: dict[str, Count] = Field(default_factory=dict)
    """Capacities."""
    interruptions: dict[str, Interruption] = Field(default_factory=dict)
    sensors: dict[str, Sensor] = Field(default_factory=dict)
    together: tuple[Together, ...] = ()
    repeat: bool = False
    """Whether the process begins again as soon as it ends."""
    midway: Chance = 1.0
    """The share of cases that are first seen after they began."""

    @classmethod
    def load(cls, path: str | Path) -> Self:
        try:
            text = Path(path).read_text(encoding="utf-8-sig")
            return cls.model_validate(tomllib.loads(text))
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from error
        except UnicodeDecodeError as error:
            raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from error
        except tomllib.TOMLDecodeError as error:
            hint = "; it holds no-break spaces, as pasted text may" if "\N{NO-BREAK SPACE}" in text else ""
            raise InputError(f"{path} is not valid TOML: {error}{hint}") from error
        except ValidationError as error:
            first = error.errors()[0]
            place = (*first["loc"], *getattr(first.get("ctx", {}).get("error"), "place", ()))
            keys = ".".join([key for key in place if isinstance(key, str)][:3])
            complaint = first["msg"].removeprefix("Value error, ")
            raise InputError(f"{path}, line {_line_of(text, place)}, {keys}: {complaint}") from error

    @property
    def observed(self) -> dict[str, Sensor]:
        """The named sensors, with `observation` if there are none or anything `shows` one."""
        if self.sensors and not any(part.shows for _, part in self._visible()):
            return self.sensors
        return {OBSERVATION: Sensor()} | self.sensors

    @property
    def columns(self) -> Columns:
        numeric = tuple(name for name, each in self.sensors.items() if each.kinds in (["on"], ["mean"]))
        return Columns(case="case", time="time", sensors=tuple(self.observed), numeric=numeric)

    def _visible(self) -> Iterator[tuple[tuple[str, str | int], Visible]]:
        yield from ((("activities", name), each) for name, each in self.activities.items())
        yield from ((("interruptions", name), each) for name, each in self.interruptions.items())
        yield from ((("together", number), each) for number, each in enumerate(self.together))

    @model_validator(mode="after")
    def _can_run(self) -> Self:
        if not self.activities:
            raise Fault(
                'a process needs an activity, such as [activities.Dig] with mean = "5d"', "activities"
            )
        Routing(self.activities)
        for name, activity in self.activities.items():
            require_known("resource", activity.needs, self.resources, "activities", name, "needs")
            for resource, need in activity.needs.items():
                if need > self.resources[resource]:
                    complaint = (
                        f"it needs {need} of {resource!r}, whose capacity is {self.resources[resource]}"
                    )
                    raise Fault(complaint, "activities", name, "needs")
        work = sum(each.average for each in self.activities.values())
        for name, interruption in self.interruptions.items():
            require_known(
                "activity", interruption.stops or (), self.activities, "interruptions", name, "stops"
            )
            if work > _MOST_INTERRUPTIONS * interruption.every:
                complaint = f"it would strike over {_MOST_INTERRUPTIONS:,} times a run; lengthen the activities instead"
                raise Fault(complaint, "interruptions", name, "every")
        for number, together in enumerate(self.together):
            require_known("activity", together.activities, self.activities, "together", number, "activities")
        return self

    @model_validator(mode="after")
    def _can_be_seen(self) -> Self:
        for name, sensor in self.sensors.items():
            if name in ("case", "time", *TRUTH):
                raise Fault("a simulation writes a column of this name; choose another", "sensors", name)
            if name == OBSERVATION:
                if sensor.kinds:
                    raise Fault(
                        "this sensor takes only `missing`; activities state its `shows`", "sensors", name
                    )
            elif len(sensor.kinds) != 1 or (sensor.mean is None) != (sensor.spread is None):
                raise Fault("a sensor needs either `on`, or `shows`, or `mean` and `spread`", "sensors", name)
        named = [name for name in self.sensors if name != OBSERVATION]
        for place, part in self._visible():
            require_known("sensor", part.readings, named, *place, "readings")
            for name, stated in part.readings.items():
                try:
                    self.sensors[name].reading(stated)
                except ValueError as error:
                    complaint = explain(error) if isinstance(error, ValidationError) else str(error)
                    raise Fault(complaint, *place, "readings", name) from error
        return self


def describes_process(source: object) -> TypeGuard[str | Path]:
    return isinstance(source, str | Path) and Path(source).suffix.lower() == ".toml"


def _line_of(text: str, place: Sequence[str | int]) -> int:
    """tomllib keeps no positions, so each key is looked for in turn, from where the last was found."""
    text, position = re.sub(r"#.*", "", text), 0
    for key in place:
        if isinstance(key, int):
            found = (
                list(re.compile(r"^[ \t]*\[\[", re.MULTILINE).finditer(text))[key:]
                if place[0] == "together"
                else []
            )
        else:
            name = rf"""(?<![\w-])["']?{re.escape(key)}["']?"""
            as_key = rf"^[ \t]*(\[+([\w \t]*\.)?)?[ \t]*{name}\s*[].=]"
            found = list(re.compile(as_key, re.MULTILINE).finditer(text, position))
            # Deeper keys, and the names in a list, may stand anywhere on a line.
            if (len(place) > 3 and key == place[-1]) or not found:
                found = list(re.compile(rf"{name}(?![\w-])").finditer(text, position))
        position = found[0].start() if found else position
    return text.count("\n", 0, position) + 1
