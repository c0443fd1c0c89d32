"""Checkpoints of a partition's cases and position, as a few keyed records for a compacted topic or a table."""

from collections.abc import Mapping

import msgspec
import numpy as np

from monitord.engine.checkpoint.block_log import BlockLog, Span
from monitord.engine.checkpoint.blocks import LAYOUT, LAYOUT_KEY
from monitord.engine.grace import Grace
from monitord.engine.model_cases import ModelCases
from monitord.engine.partition import Partition
from monitord.engine.reconfiguring import SHAPING, reconfigure
from monitord.engine.state.fingerprints import Fingerprints
from monitord.engine.state.pieces import Changes, join, split
from monitord.engine.state.retries import RecentIds
from monitord.engine.watermark import Watermark
from monitord.errors import InputError
from monitord.model import Model
from monitord.predictors.base.patterns import Pattern
from monitord.predictors.base.rules import Rules
from monitord.predictors.base.snapshots import FREE
from monitord.predictors.base.updates import Updates

FORMAT = 2
_SETTINGS = "settings"


class _Head(msgspec.Struct):
    format: int
    watermark: Watermark = msgspec.field(name="clock")
    serial: int
    groups: list[Span] = msgspec.field(name="cohorts")


class _Version(msgspec.Struct):
    format: int


class Checkpoints:
    """Remembers what is stored of a partition, so that each checkpoint holds only what changed."""

    def __init__(self, partition: Partition) -> None:
        self._partition = partition
        self._logs: dict[ModelCases, BlockLog] = {}
        self._settings = partition.rules.model_dump_json(include=SHAPING).encode()
        self._saved: dict[str, object] = {}
        """The head, layout, settings, updates and patterns as last written."""

    def changes(self) -> Changes:
        partition, changes = self._partition, Changes()
        for group in self._logs.keys() - partition.groups:
            changes.update(dict.fromkeys(self._logs.pop(group).keys))
        for group in partition.groups:
            if group not in self._logs:
                pieces = split(f"model/{group.model.hash}", group.model.to_bytes())
                changes.update(pieces)
                self._logs[group] = BlockLog(group, list(pieces))
                group.table.changed.append(np.arange(group.table.names.rows))
            self._logs[group].write(changes)
        spans = [self._logs[each].span for each in partition.groups]
        head = msgspec.json.encode(_Head(FORMAT, partition.watermark, partition.serial, spans))
        if head != self._saved.get("head"):
            changes["head"] = head
        if self._saved.get("layout") != LAYOUT:
            changes[LAYOUT_KEY] = LAYOUT
        if self._saved.get(_SETTINGS) != self._settings:
            changes[_SETTINGS] = self._settings
        if partition.updates is not self._saved.get("updates"):
            changes["updates"] = partition.updates.model_dump_json().encode()
        if partition.patterns is not self._saved.get("patterns"):
            changes["patterns"] = msgspec.json.encode(partition.patterns)
        self._note_saved(head, LAYOUT, self._settings)
        return (
            changes
            | partition.recent.spool.changes()
            | partition.grace.changes()
            | partition.forgotten.changes()
        )

    def purge(self, group: ModelCases, row: int) -> None:
        """Has the next checkpoint rewrite every block that holds `row`."""
        if group in self._logs:
            self._logs[group].purge(row)

    def restore(self, records: Mapping[str, bytes]) -> bool:
        """Fills a new partition from the sum of all earlier `changes`. Returns whether it has cases to `recall`."""
        partition = self._partition
        partition.recent, partition.forgotten = RecentIds(records), Fingerprints(records)
        partition.grace = Grace(records, partition.rules.grace_seconds)
        if "head" not in records:
            return False
        if not 1 <= (found := msgspec.json.decode(records["head"], type=_Version).format) <= FORMAT:
            raise InputError(
                f"the stored state has format {found}, and this monitord reads up to {FORMAT}; upgrade it"
            )
        head = msgspec.json.decode(records["head"], type=_Head)
        rules, stored = partition.rules, records.get(_SETTINGS)
        if stored:
            shaping = Rules.model_validate_json(stored)
            rules = rules.model_copy(update={name: getattr(shaping, name) for name in SHAPING})
        else:  # format 1 had deadlines alone
            rules = rules.model_copy(update={"service_levels": (), "rules": (), "labels": {}})
        partition.groups = [self._restore_cases(records, span, rules) for span in head.groups]
        partition.watermark, partition.serial = head.watermark, head.serial
        partition.updates = Updates.model_validate_json(records["updates"])
        partition.patterns = msgspec.json.decode(records["patterns"], type=list[Pattern])
        self._note_saved(records["head"], records.get(LAYOUT_KEY), stored)
        outdated = partition.groups if stored != self._settings else []
        for group in outdated:
            group.update(partition.updates)
        return sum(reconfigure(group, partition.rules, partition.watermark.now) for group in outdated) > 0

    def _restore_cases(self, records: Mapping[str, bytes], span: Span, rules: Rules) -> ModelCases:
        data, keys = join(records, f"model/{span.model}")
        group = ModelCases(Model.from_bytes(data, "the model in the stored state"), rules)
        log = self._logs[group] = BlockLog(group, keys, span.oldest)
        log.read_lateness(records, span.lateness)
        group.allow_for_lateness()
        for _ in range(span.oldest, span.following):
            log.read(records)
        group.table.names.settle(group.table.having(FREE))
        return group

    def _note_saved(self, head: bytes, layout: bytes | None, settings: bytes | None) -> None:
        updates, patterns = self._partition.updates, self._partition.patterns
        self._saved = {
            "head": head,
            "layout": layout,
            _SETTINGS: settings,
            "updates": updates,
            "patterns": patterns,
        }
