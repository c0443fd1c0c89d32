"""Which columns of a log, or fields of a message, a model reads."""

from operator import not_
from typing import Annotated, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import AfterValidator, Field, model_validator

from monitord.events.notation import FileForm, Notation
from monitord.parameters import Part, require

ACTIVITY_SEPARATOR = "+"


def names_of(activity: str) -> list[str]:
    """What it goes by: its first part, its first two, and so on."""
    parts = activity.split(ACTIVITY_SEPARATOR)
    return [ACTIVITY_SEPARATOR.join(parts[:count]) for count in range(1, len(parts) + 1)]


def known_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError) as error:
        raise ValueError(f"unknown time zone {name!r}; use a name such as Europe/Amsterdam") from error
    return name


def without_lifecycle(activity: str) -> str:
    name, _, lifecycle = activity.rpartition(ACTIVITY_SEPARATOR)
    return name if name and lifecycle.casefold() in ("schedule", "start", "complete") else activity


class Columns(Part):
    case: str | None = None
    """None: all events belong to one stream."""
    activity: tuple[str, ...] = ()
    """The parts of an activity's name, joined by `ACTIVITY_SEPARATOR`. Empty for sensor tables."""
    ignored: tuple[str, ...] = ()
    """Activities that are passed over, in files and messages alike."""
    included: tuple[str, ...] = ()
    """If any are named, all other activities are passed over."""
    ends: tuple[str, ...] = ()
    """Activities that end a case for good, so that its id is free for a new one."""
    time: str | None = None
    """None: events come in order and carry no time."""
    start: str | None = None
    """If named, `time` is an activity's end, and its start and its end are an event each."""
    sensors: tuple[str, ...] = ()
    attributes: tuple[str, ...] = ()
    """Further inputs of the read-out. An event may leave them out."""
    numeric: tuple[str, ...] = ()
    """The sensors and attributes that are read as numbers. The others are text."""
    label: str | None = None
    """True intentions, read in training and scoring only."""
    event_id: str | None = None
    """Tells a sender's retry from a new event."""
    deadline: str | None = None
    """The time by which the case should end."""
    timezone: Annotated[str, AfterValidator(known_zone)] = "UTC"
    """The zone of times that name none, and of the calendar."""
    # The fields below are stored only when set, so that a model which does not use them keeps its hash.
    endless: bool = Field(default=False, exclude_if=not_)
    """The cases are machines, and never end."""
    sensor_name: str | None = Field(default=None, exclude_if=not_)
    """In long form, it names the one of `sensors` that an event reads, and `sensor_value` holds the reading."""
    sensor_value: str | None = Field(default=None, exclude_if=not_)
    notation: Notation = Field(default=Notation(), exclude_if=not_)
    file_form: FileForm = Field(default=FileForm(), exclude_if=not_)

    @model_validator(mode="after")
    def _both_or_neither(self) -> Self:
        require((self.sensor_name is None) == (self.sensor_value is None), "long form takes two columns")
        return self
