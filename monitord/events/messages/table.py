"""Messages as the table that a file of the same content would give, for choosing columns and training."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from typing import Any, NamedTuple, TypeVar

import polars as pl

from monitord.errors import InputError
from monitord.events.batch import STREAM
from monitord.events.columns.choice import Choice, Wishes
from monitord.events.columns.names import Names, find_parts, find_usual
from monitord.events.failures import Failure, isolate
from monitord.events.messages.decoder import Decoder
from monitord.events.messages.mapping import ROLES, Fields, mapped
from monitord.events.messages.objects import case_of, object_of
from monitord.events.messages.rejections import Refused, unexpected
from monitord.events.notation import FileForm, Notation
from monitord.events.values.column import Column
from monitord.events.values.json_objects import text_table
from monitord.events.values.marks import spelt_beyond_doubt
from monitord.events.values.time_columns import settle_notation

T = TypeVar("T")
_MOST_RARE_COLUMNS = 200
_COMMON_SHARE = 0.1


class MessageTable(NamedTuple):
    table: pl.DataFrame
    wishes: Wishes
    """Those given, and the roles that `fields` fills."""
    notes: list[str]


def table_of(
    values: Sequence[bytes | None], keys: Sequence[bytes | None], fields: Fields, wishes: Wishes
) -> MessageTable:
    """Leaves out what the daemon would park."""
    wishes = replace(wishes, **dict(FileForm()))  # settings may have them from a file of the same events
    table, kept, refusals = _read(values, keys, fields, wishes)
    if not kept:
        raise InputError("; ".join(["there are no events", *_notes(refusals)]))
    values, keys = [values[position] for position in kept], [keys[position] for position in kept]
    for target, source in fields.items():
        if target not in table.columns:
            raise InputError(f"no message has {source!r}, which messages.fields names for {target}")
    roles = {role: (role,) if role == "activity" else role for role in ROLES if role in fields}
    wishes = replace(wishes, **{role: name for role, name in roles.items() if not getattr(wishes, role)})  # type: ignore[arg-type]
    table = _with_keys(table, pl.Series(values=list(map(_case, keys)), dtype=pl.String), wishes.case)
    columns = Choice(table, wishes, None).columns
    times = [table[name] for name in (columns.time, columns.start, columns.deadline) if name in table.columns]
    with suppress(InputError):  # a doubt is raised again once the parked messages are left out
        columns = columns.replace(
            notation=settle_notation(list(map(Column.of, times)), wishes.notation, Notation())[0]
        )
    if columns.activity or columns.sensors:
        rejected = Decoder(columns, fields=fields).decode(values, keys).rejected
        refusals += [each[1:] for each in rejected]
        table = table.filter(~pl.int_range(pl.len()).is_in([each.position for each in rejected]))
    if table.is_empty():
        raise InputError("; ".join(["there are no events", *_notes(refusals)]))
    return MessageTable(table, wishes, _notes(refusals))


def _read(
    values: Sequence[bytes | None], keys: Sequence[bytes | None], fields: Fields, wishes: Wishes
) -> tuple[pl.DataFrame, list[int], list[tuple[str, str]]]:
    """The table, the position of each row's message, and why the others were refused."""
    refused: dict[int, tuple[str, str]] = {}
    kept: set[int] = set()
    has_commas = wishes.decimal == "comma"

    def rows(part: slice) -> Iterator[dict[str, Any]]:
        for position in range(part.start, part.stop):
            try:
                if (
                    position not in refused
                    and (body := object_of(values[position], keys[position])) is not None
                ):
                    kept.add(position)
                    row = mapped(body, fields)
                    yield {k: spelt_beyond_doubt(v) for k, v in row.items()} if has_commas else row
            except Refused as refusal:
                refused[position] = refusal.args

    def sound(work: Callable[[slice], T]) -> Iterator[T]:
        for part, result in isolate(work, len(values)):
            if isinstance(result, Failure):
                refused[part.start] = unexpected(result)
            else:
                yield result

    counts = sum(sound(lambda part: Counter(chain.from_iterable(rows(part)))), Counter[str]())
    names = _columns(counts, len(kept), [*fields, *wishes.names])
    # A row with no fields would be no row of a frame.
    filler = dict.fromkeys(islice(counts, 1))
    tables = list(
        sound(
            lambda part: text_table(
                filler | {k: v for k, v in row.items() if k in names} for row in rows(part)
            )
        )
    )
    table = pl.concat([pl.DataFrame(), *tables], how="diagonal")
    return table, sorted(kept - refused.keys()) if counts else [], [refused[each] for each in sorted(refused)]


def _columns(counts: Counter[str], height: int, wanted: list[str]) -> set[str]:
    """Every field is a cell in every row, so a few messages must not bring thousands of their own."""
    common = {name for name, count in counts.items() if count > max(1, _COMMON_SHARE * height)}
    rare = Counter({name: count for name, count in counts.items() if name not in common})
    names = Names(counts)
    named = {part for wish in wanted for part in find_parts(names, wish)}
    return common | named | {name for name, _ in rare.most_common(_MOST_RARE_COLUMNS)}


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
