"""The columns that flags and a model name, for readers that must choose before they have a table."""

import re
from collections.abc import Callable

from monitord.events.column_spec import Columns
from monitord.events.columns.choice import Wishes
from monitord.events.columns.names import Names, find

_ROLES = (
    "case", "activity", "time", "start", "sensors", "sensor_name", "sensor_value", "attributes", "label",
    "event_id", "deadline", "order",
)  # fmt: skip


def named_by(wishes: Wishes, known: Columns | None) -> Callable[[str], bool]:
    """Whether a column is named, whole or as a part of `A+B` or `A,B`."""
    values = [getattr(source, role, None) for source in (wishes, known) if source for role in _ROLES]
    texts = [text for value in values if value for text in ([value] if isinstance(value, str) else value)]
    names = Names([*texts, *(part for text in texts for part in re.split("[+,]", text))])
    return lambda column: find(names, column) is not None
