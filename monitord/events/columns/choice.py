"""Which column plays which part: the user's wish, else the model's memory, else the usual names."""

from collections.abc import Callable, Collection
from dataclasses import astuple, dataclass
from typing import TypeVar

import polars as pl
from pydantic import ValidationError

from monitord.errors import InputError, explain
from monitord.events.column_spec import Columns
from monitord.events.columns.long_form import listed, sensors_among
from monitord.events.columns.names import find, find_parts, find_remembered, find_usual
from monitord.events.columns.usual import check_usual, usual_in
from monitord.events.notation import DecimalMark, FileForm, Notation, TimeUnit
from monitord.events.values.cells import as_text
from monitord.events.values.spelling import normal_name
from monitord.events.values.times import check_zone

Some = TypeVar("Some", Notation, FileForm)


@dataclass(frozen=True)
class Wishes:
    """What the user said about a log. None leaves the choice open."""

    case: str | None = None
    activity: tuple[str, ...] | None = None
    ignore: tuple[str, ...] | None = None
    only: tuple[str, ...] | None = None
    end: tuple[str, ...] | None = None
    time: str | None = None
    start: str | None = None
    sensors: tuple[str, ...] | None = None
    sensor_name: str | None = None
    """With `sensor_value`, the columns of readings in long form. `sensors` then chooses among the names."""
    sensor_value: str | None = None
    attributes: tuple[str, ...] | None = None
    label: str | None = None
    event_id: str | None = None
    deadline: str | None = None
    timezone: str | None = None
    endless: bool | None = None
    """Whether the cases are machines, and never end."""
    allow_loss: bool | None = None
    """Whether to go on although many rows, or digits of the ids, are lost. No model remembers it."""
    # Those of `Notation`:
    day_first: bool | None = None
    time_unit: TimeUnit | None = None
    time_format: str | None = None
    decimal: DecimalMark | None = None
    missing: tuple[str, ...] | None = None
    # Those of `FileForm`:
    encoding: str | None = None
    sheet: str | None = None
    header_row: int | None = None
    object_type: str | None = None
    order: str | None = None

    @property
    def names(self) -> list[str]:
        """All that may name a column."""
        flat = (
            each for wish in astuple(self) for each in (wish if isinstance(wish, tuple | list) else [wish])
        )
        return [each for each in flat if isinstance(each, str)]

    @property
    def notation(self) -> Notation:
        return self._answers(Notation)

    @property
    def file_form(self) -> FileForm:
        return self._answers(FileForm)

    def _answers(self, kind: type[Some]) -> Some:
        try:
            return kind(**{name: getattr(self, name) for name in kind.model_fields})
        except ValidationError as error:
            raise InputError(explain(error)) from error

    @property
    def chooses_attributes(self) -> bool:
        return any(AUTO in wish.split(",") for wish in self.attributes or ())

    @property
    def named_attributes(self) -> tuple[str, ...]:
        named = (",".join(each for each in wish.split(",") if each != AUTO) for wish in self.attributes or ())
        return tuple(filter(None, named))


NO_WISHES = Wishes()
NO_TIME = "none"
"""As the wish for `time`, keeps the order of the file."""
WIDE = "none"
"""As the wish for `sensor_name`, says that each sensor has a column."""
_LONG_FORM = ("sensor_name", "sensor_value")
AUTO = "auto"
"""Among the `attributes`, has training choose further ones. `Auto` still finds a column of that name."""


def remembered_activity(names: Collection[str], parts: tuple[str, ...]) -> tuple[str | None, ...]:
    """The column for each part of a model's activity. A usual name may hold the whole activity."""
    found = [next(iter(find_remembered(names, part)), None) for part in parts]
    if parts and not any(found[:1]):
        found[0] = next(iter(find_usual(names, "activity")), None)
    return tuple(found)


def _normal(activities: tuple[str, ...] | None) -> tuple[str, ...]:
    return tuple(map(normal_name, activities or ()))


def separator_for(name: str, columns: Columns) -> str:
    """What joins a value that is spread over several columns, such as a date and a time of day."""
    return " " if name in (columns.time, columns.start, columns.deadline) else "+"


class NoColumnError(InputError):
    """Its message lists the table's columns."""


class Choice:
    """`columns` names the parts, and `sources` maps each of those names to the table's own columns."""

    def __init__(
        self,
        table: pl.DataFrame,
        wishes: Wishes,
        known: Columns | None,
        nulls: Callable[[str], int] | None = None,
    ) -> None:
        """With a `known` model, a sample does for `table`. `nulls` then counts a whole column's empty cells."""
        self._table, self._names, self._wishes = table, table.columns, wishes
        self._nulls = nulls or (lambda name: table[name].null_count())
        self._known = known or Columns()
        self.sources: dict[str, tuple[str, ...]] = {}
        self.notes: list[str] = []

        if known and wishes.end:
            raise InputError("`end` is for training; give a trained model `Rules(end_activities=...)`")
        if wishes.endless and wishes.end:
            raise InputError("--endless says that no case ends, and --end names an ending; leave one out")
        name, value = self._long_form(known) or (None, None)
        sensors = self._named_sensors(name) if name else self._measurements("sensors", known)
        attributes = self._measurements("attributes", known)
        self.columns = Columns(
            activity=self._activity(expected=bool(known.activity) if known else not sensors),
            ignored=_normal(wishes.ignore) or self._known.ignored,
            included=_normal(wishes.only) or self._known.included,
            ends=_normal(wishes.end) or self._known.ends,
            endless=wishes.endless or self._known.endless,
            sensors=sensors,
            sensor_name=name,
            sensor_value=value,
            attributes=attributes,
            numeric=self._known.numeric,
            notation=wishes.notation.over(self._known.notation),
            timezone=check_zone(wishes.timezone or self._known.timezone),
            time=self._time(timeless=known is not None and known.time is None),
            **{role: self._single(role) for role in ("case", "label", "event_id", "deadline")},
        )
        self.columns = self._with_start(self.columns)
        is_stream = known.case is None if known else sum(map(len, self.sources.values())) == table.width
        if self.columns.activity and self.columns.case is None and not is_stream:
            raise self.lacking("no case column", "case")
        if self._known.time is not None and self.columns.time is None:
            raise self.lacking(f"no time column, but the model was trained with {self._known.time!r}", "time")
        if self._known.activity and not self.columns.activity:
            raise self.lacking(f"no activity column; the model's is {self._known.activity[0]!r}", "activity")

    def check_usual(self) -> None:
        """Of the columns that nobody named."""
        used = {part for parts in self.sources.values() for part in parts}
        others = [name for name in self._names if name not in used]
        for role, names in ("activity", self.columns.activity[:1]), ("time", [self.columns.time]):
            for name in names:
                if name in self._names and not (getattr(self._wishes, role) or getattr(self._known, role)):
                    check_usual(self._table, name, role, others)

    def lacking(self, complaint: str, flag: str) -> InputError:
        flag = flag.replace("_", "-")
        return NoColumnError(
            f"there is {complaint}. Name one with --{flag}; the columns are {listed(self._names)}"
        )

    def _wished(self, wish: str, flag: str) -> tuple[str, ...]:
        if parts := find_parts(self._names, wish):
            return parts
        raise self.lacking(f"no column {wish!r}", flag)

    def _keep(self, parts: tuple[str, ...], name: str | None = None) -> str:
        name = name or "+".join(parts)
        self.sources[name] = parts
        return name

    def _single(self, role: str) -> str | None:
        wish, remembered = getattr(self._wishes, role), getattr(self._known, role)
        parts = self._wished(wish, role) if wish else ()
        if not parts and remembered:
            parts = find_parts(self._names, remembered)
        if not parts and role in ("case", "time"):
            parts = usual_in(self._table, role)
        return self._keep(parts) if parts else None

    def _time(self, timeless: bool) -> str | None:
        """A column that nobody asked for is passed over if it is empty, or would cost a `timeless` model rows."""
        if self._wishes.time == NO_TIME and NO_TIME not in self._names:
            return None
        name = self._single("time")
        if name is None or self._wishes.time or self._known.time:
            return name
        empty = self._nulls(first := self.sources[name][0])
        if empty and (timeless or self._table[first].null_count() == len(self._table)):
            self.notes.append(f"rows are taken in file order, as {empty:,} have nothing in {name!r}")
            del self.sources[name]
            return None
        return name

    def _with_start(self, columns: Columns) -> Columns:
        """A start is read only on request, or for want of any other time."""
        usual = find_usual(self._names, "start")
        if self._wishes.start or self._known.start:
            return columns.replace(start=self._start(columns, usual))
        if not usual or usual[0] in self.sources or self._wishes.time == NO_TIME:
            return columns
        if columns.time is None:
            self.notes.append(
                f"{usual[0]!r} is taken as the events' time; --time names another, such as an end"
            )
            return columns.replace(time=self._keep(usual))
        if columns.activity and self._known.time is None:
            self.notes.append(
                f"each row is one event, at {columns.time!r}; "
                f"--start {usual[0]!r} makes its start an event too"
            )
        return columns

    def _start(self, columns: Columns, usual: tuple[str, ...]) -> str:
        if self._known.time and not self._known.start:
            raise InputError("the model knows no start events; leave out --start, or train with it")
        if not columns.activity:
            raise self.lacking("no activity column, which --start needs", "activity")
        name = self._single("start") or (self._keep(usual) if usual else None)
        if columns.time in (None, name):
            raise self.lacking("no column for the end of each row", "time")
        if name is None:
            self.notes.append(f"there is no column {self._known.start!r}, so no row is split in two")
        return name or self._keep((), self._known.start)

    def _activity(self, expected: bool) -> tuple[str, ...]:
        remembered = self._known.activity
        if self._wishes.activity:
            parts = [part for wish in self._wishes.activity for part in self._wished(wish, "activity")]
        elif remembered:
            found = remembered_activity(self._names, remembered)
            parts = [part for part in found if part is not None] if found[0] else []
            if parts and len(parts) < len(remembered):
                self.notes.append(
                    f"the model's activities are {'+'.join(remembered)}, but here only {'+'.join(parts)}"
                )
        else:
            parts = list(usual_in(self._table, "activity")) if expected else []
            for lifecycle in usual_in(self._table, "lifecycle") if parts and not self._wishes.start else ():
                if lifecycle not in parts and self._varies(lifecycle):
                    parts.append(lifecycle)
        return tuple(self._keep((part,)) for part in parts)

    def _varies(self, name: str) -> bool:
        values = self._table[name].alias("").drop_nulls().unique().cast(pl.String)
        return len({value.strip().casefold() for value in values} - {""}) > 1

    def _long_form(self, known: Columns | None) -> tuple[str, str] | None:
        """The columns of the sensor's name and of its value, if the table has that form."""
        wishes = self._wishes
        if wishes.sensor_name == WIDE and WIDE not in self._names:
            return None
        name, value = map(self._parts_of, _LONG_FORM)
        if wishes.sensor_name or wishes.sensor_value:
            if known and not known.sensors:
                raise InputError("the model reads no sensors; leave out --sensor-name and --sensor-value")
        elif not (self._wants_long_form(known) if known else self._suggests_long_form(name, value)):
            return None
        if not name:
            raise self.lacking("no column that names each reading's sensor", "sensor_name")
        if not value:
            raise self.lacking("no column of readings", "sensor_value")
        if len(value) > 1 or value[0] in name:
            raise InputError("--sensor-value takes one column, and another than --sensor-name")
        if not (wishes.sensor_name or wishes.sensor_value or self._known.sensor_name):
            self.notes.append(
                f"each row is one reading, in {value[0]!r}, of the sensor named in {name[0]!r}; "
                "--sensor-name none changes that"
            )
        return self._keep(name), self._keep(value)

    def _parts_of(self, role: str) -> tuple[str, ...]:
        if wish := getattr(self._wishes, role):
            return self._wished(wish, role)
        remembered = getattr(self._known, role)
        return (find_parts(self._names, remembered) if remembered else ()) or find_usual(self._names, role)

    def _wants_long_form(self, known: Columns) -> bool:
        """A model reads either form, whichever it was trained on."""
        if known.sensor_name and find_parts(self._names, known.sensor_name):
            return True
        if all(find(self._names, sensor) for sensor in known.sensors):
            return False
        return bool(known.sensor_name) or all(map(self._parts_of, _LONG_FORM))

    def _suggests_long_form(self, name: tuple[str, ...], value: tuple[str, ...]) -> bool:
        """Both have usual names, and no wish gives them another part or names another column as a sensor."""
        wishes = self._wishes
        if not (name and value) or wishes.activity or name[0] in find_parts(self._names, wishes.case or ""):
            return False
        if not wishes.sensors:
            return not find_usual(self._names, "activity")
        return self._wished_columns() in (set(), {*name, *value}) or (
            self._wished_columns() == set(value) and self._varies(name[0])
        )

    def _wished_columns(self) -> set[str]:
        return {part for wish in self._wishes.sensors or () for part in find_parts(self._names, wish)}

    def _named_sensors(self, name: str) -> tuple[str, ...]:
        if self._known.sensors:
            return self._known.sensors
        parts = [as_text(self._table[part]) for part in self.sources[name]]
        names = pl.select(pl.concat_str(parts, separator="+").alias(name)).to_series()
        own = {part for parts in self.sources.values() for part in parts}
        names_the_columns = bool(self._wished_columns()) and self._wished_columns() <= own
        return sensors_among(names, () if names_the_columns else self._wishes.sensors or ())

    def _measurements(self, role: str, known: Columns | None) -> tuple[str, ...]:
        if known is None:
            wishes = self._wishes.named_attributes if role == "attributes" else self._wishes.sensors or ()
            parts = dict.fromkeys(part for wish in wishes for part in self._wished(wish, role))
            return tuple(self._keep((part,)) for part in parts)
        # These keep the model's spelling, by which the engine looks them up.
        names: tuple[str, ...] = getattr(known, role)
        for name in names:
            found = find(self._names, name)
            if found is None and role == "sensors":
                raise InputError(
                    f"there is no column for the model's sensor {name!r}; add it, empty if not measured"
                )
            if found is None:
                self.notes.append(f"there is no column {name!r}, so the model does without it")
            self._keep(() if found is None else (found,), name)
        return names
