"""`[messages] fields`: where in a message a role or a model's column is found."""

from collections.abc import Mapping
from typing import Any

from monitord.events.column_spec import Columns

Fields = Mapping[str, str]
ROLES = ("case", "activity", "time", "start", "label", "event_id", "deadline", "sensor_name", "sensor_value")


def column_for(target: str, columns: Columns) -> str | None:
    """A column of that very name wins over a role."""
    roles = {role: getattr(columns, role) for role in ROLES} | {
        "activity": next(iter(columns.activity), None)
    }
    own = target in (*roles.values(), *columns.activity, *columns.sensors, *columns.attributes)
    return target if own else roles.get(target)


def by_column(fields: Fields, columns: Columns) -> dict[str, str]:
    return {name: source for target, source in fields.items() if (name := column_for(target, columns))}


def mapped(body: dict[str, Any], fields: Fields) -> dict[str, Any]:
    """A message that lacks a source keeps what it has under the target's own name, as a posted event does."""
    return body | {target: body[source] for target, source in fields.items() if body.get(source) is not None}
