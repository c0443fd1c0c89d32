"""Messages as the table that a file of the same content would give, for choosing columns and training."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import msgspec
import polars as pl

from monitord.errors import InputError
from monitord.events.batch import STREAM
from monitord.events.columns.choice import Choice, Wishes
from monitord.events.columns.names import find_parts, find_usual
from monitord.events.messages.decoder import Decoder, Refused, case_of, object_of
from monitord.events.messages.mapping import ROLES, Fields, mapped
from monitord.events.values.json_objects import read_json


class MessageTable(NamedTuple):
    table: pl.DataFrame
    wishes: Wishes
    """Those given, and the roles that `fields` fills."""
    notes: list[str]


def table_of(
    values: Sequence[bytes | None], keys: Sequence[bytes | None], fields: Fields, wishes: Wishes
) -> MessageTable:
    """Leaves out what the daemon would park."""
    lines, kept, refusals = [], [], []
    for key, value in zip(keys, values, strict=True):
        try:
            lines.append(msgspec.json.encode(mapped(object_of(value), fields)))
        except Refused as refusal:
            refusals.append(refusal.args)
        else:
            kept.append(key)
    if not lines:
        raise InputError("; ".join(["there are no events", *_notes(refusals)]))
    table = read_json(b"\n".join(lines))
    for target, source in fields.items():
        if target not in table.columns:
            raise InputError(f"no message has {source!r}, which messages.fields names for {target}")
    roles = {role: (role,) if role == "activity" else role for role in ROLES if role in fields}
    wishes = replace(wishes, **{role: name for role, name in roles.items() if not getattr(wishes, role)})  # type: ignore[arg-type]
    table = _with_keys(table, pl.Series(values=list(map(_case, kept)), dtype=pl.String), wishes.case)
    columns = Choice(table, wishes, None).columns
    if columns.activity or columns.sensors:
        rejected = Decoder(columns, wishes.day_first).decode(lines, kept).rejected
        refusals += [each[1:] for each in rejected]
        table = table.filter(~pl.int_range(pl.len()).is_in([each.position for each in rejected]))
    if table.is_empty():
        raise InputError("; ".join(["there are no events", *_notes(refusals)]))
    return MessageTable(table, wishes, _notes(refusals))


def _case(key: bytes | None) -> str | None:
    try:
        return case_of(key) if key else None
    except Refused:
        return None


def _with_keys(table: pl.DataFrame, keys: pl.Series, wish: str | None) -> pl.DataFrame:
    """The key is the case where the body has none. `publish` gives a log without cases one key throughout."""
    parts = find_parts(table.columns, wish) if wish else find_usual(table.columns, "case")
    if len(parts) == 1:
        return table.with_columns(table[parts[0]].fill_null(keys))
    return table if wish or not (keys != STREAM).any() else table.with_columns(case=keys)


def _notes(refusals: list[tuple[str, str]]) -> list[str]:
    details = dict(reversed(refusals))
    return [
        f"left out {count:,} as {reason}; the first: {details[reason]}"
        for reason, count in Counter(reason for reason, _ in refusals).items()
    ]
