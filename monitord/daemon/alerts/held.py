"""The alerts that a worker's partitions have committed, in words."""

from collections.abc import Iterator, Mapping
from operator import itemgetter
from typing import NamedTuple

from monitord.daemon.alerts.sink import Alert
from monitord.daemon.alerts.wording import Wording
from monitord.daemon.processing.alerting.stored import Stored
from monitord.daemon.processing.processor import Processor
from monitord.daemon.worker.worker import Worker


class Held(NamedTuple):
    alert: Alert
    id: str | None = None
    """None for an alert about the source, which cannot be acknowledged."""
    acknowledged: bool = False


def wording_for(worker: Worker) -> Wording:
    settings = worker.settings
    return Wording(worker.metrics.process, settings.alerts.external_url or f"http://{settings.listen}")


def held_alerts(processors: Mapping[int, Processor], wording: Wording, now: float) -> dict[int, list[Held]]:
    """By partition."""
    late = {number: each.alerts.lateness(now) for number, each in processors.items()}
    delays = dict(sorted((item for each in late.values() for item in each.items()), key=itemgetter(1)))
    found = {}
    for number, processor in processors.items():
        found[number] = held = list(_of_cases(number, processor, processor.alerts.committed, wording))
        if processor.engine.source_silent and not processor.alerts.committed.phase.backfill:
            held.append(Held(wording.silence(now)))
        if late[number]:
            held.append(Held(wording.lateness(delays, processor.engine.rules.grace_seconds, now)))
    return found


def inherited_alerts(partition: int, processor: Processor, wording: Wording) -> list[Alert]:
    """Those that fired when it was restored. It gives them only once."""
    held = _of_cases(partition, processor, processor.alerts.take_inherited(), wording)
    return [each.alert for each in held if not each.acknowledged]


def _of_cases(partition: int, processor: Processor, stored: Stored, wording: Wording) -> Iterator[Held]:
    state = processor.alerts
    for alert in stored.alerts:
        worded = wording.case(alert, state.severity(alert.kind, alert.rule), state.reason(alert))
        yield Held(worded, alert.id, alert.acknowledged)
    for summary in stored.summaries:
        worded = wording.summary(summary, state.severity(summary.kind, summary.rule), partition)
        yield Held(worded, summary.id, summary.acknowledged)
