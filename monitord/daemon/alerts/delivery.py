"""Keeps each sink up to date with the alerts that hold. It only reads what is committed, and nothing waits for it."""

import asyncio
import math
import threading
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from datetime import UTC, datetime

from monitord.daemon.alerts import alertmanager
from monitord.daemon.alerts.held import held_alerts, inherited_alerts, wording_for
from monitord.daemon.alerts.sink import Alert, AlertSink
from monitord.daemon.alerts.wording import Wording
from monitord.daemon.logs import log
from monitord.daemon.metrics.instruments import Metrics
from monitord.daemon.processing.alerting.severity import check_severities
from monitord.daemon.processing.processor import Processor
from monitord.daemon.settings import AlertSettings, Settings
from monitord.daemon.waiting import uncancelled
from monitord.daemon.worker.worker import Worker
from monitord.engine.checks import DeviationCheck
from monitord.hooks import Plugins

LOOK_SECONDS = 0.25
RETRY_SECONDS = 2.0
MOST_RESOLVED = 1000
"""Resolutions that wait for one sink. Alertmanager lets an alert expire whose resolution was dropped."""

Key = tuple[tuple[str, str], ...]
Alerts = dict[Key, Alert]


def load_sinks(settings: Settings) -> list[AlertSink]:
    plugins = Plugins(settings.plugins)
    plugins.manager.register(alertmanager, "monitord.alertmanager")
    return plugins.sinks(settings.alerts)


def check_alerts(settings: AlertSettings, checks: Sequence[DeviationCheck]) -> None:
    """Refuses what the settings cannot tell by themselves."""
    check_severities(settings, checks)
    alertmanager.check_credentials(settings)


async def deliver(worker: Worker) -> None:
    """Works until cancelled."""
    alerts, loaded = FiringAlerts(), None
    while uncancelled():
        settings = worker.settings
        if settings.alerts != loaded:  # at the start, and after a reload
            sinks, loaded = await asyncio.to_thread(load_sinks, settings), settings.alerts
            notifiers = [Notifier(sink, settings.alerts) for sink in sinks]
        if notifiers:
            firing, resolved = alerts.update(worker.processors, wording_for(worker), time.time())
            worker.metrics.alerts_firing.set(len(firing))
            for notifier in notifiers:
                notifier.tend(firing, resolved, worker.metrics, time.monotonic())
        await asyncio.sleep(LOOK_SECONDS)


class FiringAlerts:
    """The alerts of a worker's partitions, from one look to the next."""

    def __init__(self) -> None:
        self._last: dict[int, Alerts] = {}

    def update(
        self, processors: Mapping[int, Processor], wording: Wording, now: float
    ) -> tuple[Alerts, Alerts]:
        """Those that fire, and those that have just ended. A released partition's are its next owner's to end."""
        before: Alerts = {}
        firing: Alerts = {}
        for number, held in held_alerts(processors, wording, now).items():
            processor = processors[number]
            # Some of the last owner's may have ended between the restore and the first look.
            last = {_key(each): each for each in inherited_alerts(number, processor, wording)}
            alerts = {_key(each.alert): each.alert for each in held if not each.acknowledged}
            if number in self._last:
                last |= self._last[number]
                alerts |= {
                    key: alerts[key]._replace(began=last[key].began) for key in alerts.keys() & last.keys()
                }
                if not processor.live:  # The rest of the backlog may end the new ones.
                    alerts = {key: alert for key, alert in alerts.items() if key in last}
            before |= last
            firing |= alerts
            self._last[number] = alerts
        ended = datetime.fromtimestamp(now, UTC)
        return firing, {
            key: alert._replace(resolved=ended) for key, alert in before.items() if key not in firing
        }


def _key(alert: Alert) -> Key:
    """As Alertmanager tells alerts apart. So one whose labels change is resolved under its old ones."""
    return tuple(sorted(alert.labels.items()))


class Notifier:
    """Serves one sink. It keeps each alert's latest state rather than a queue, so an outage piles nothing up."""

    def __init__(self, sink: AlertSink, settings: AlertSettings) -> None:
        self._sink, self._settings = sink, settings
        self._told: set[Key] = set()
        self._resolved: Alerts = {}
        self._carried: Alerts = {}
        self._call: Future[None] | None = None
        self._resend_at = self._retry_at = self._overdue_at = -math.inf
        self._failing = False

    def tend(self, firing: Alerts, resolved: Alerts, metrics: Metrics, now: float) -> None:
        """Never waits."""
        counts = metrics.of_sink(self._sink.name)
        if self._call and self._call.done():
            if error := self._call.exception():
                counts.failures.inc()
                self._fail(repr(error), now)
            else:
                counts.sent.inc(len(self._carried))
                self._succeed()
            self._call = None
        elif self._call and now > self._overdue_at:
            counts.failures.inc()
            self._fail("it has not returned", now)

        waiting = [each for each in (self._resolved | resolved).items() if each[0] not in firing]
        counts.dropped.inc(max(len(waiting) - MOST_RESOLVED, 0))
        self._resolved = dict(waiting[-MOST_RESOLVED:])
        self._told &= firing.keys()
        if now >= self._resend_at:
            self._told, self._resend_at = set(), now + self._settings.resend_seconds
        due = {key: alert for key, alert in firing.items() if key not in self._told} | self._resolved
        counts.queued.set(len(due))
        if due and not self._call and now >= self._retry_at:
            self._carried, self._overdue_at = due, now + self._settings.timeout_seconds
            self._call = _in_thread(self._sink, list(due.values()))

    def _succeed(self) -> None:
        for key, alert in self._carried.items():
            if not alert.resolved:
                self._told.add(key)
            elif self._resolved.get(key) is alert:
                del self._resolved[key]
        if self._failing:
            log.info("alerts are delivered again", sink=self._sink.name)
        self._failing = False

    def _fail(self, why: str, now: float) -> None:
        if not self._failing:
            log.error("alerts cannot be delivered; will keep trying", sink=self._sink.name, error=why)
        self._failing = True
        self._told.clear()  # It may come back with no memory.
        self._retry_at, self._overdue_at = now + RETRY_SECONDS, now + self._settings.timeout_seconds


def _in_thread(sink: AlertSink, alerts: list[Alert]) -> Future[None]:
    """Not the loop's executor: a sink that hangs there would take a thread from commits, and prevent the exit."""
    call: Future[None] = Future()

    def send() -> None:
        try:
            sink.send(alerts)
        except BaseException as error:
            call.set_exception(error)
        else:
            call.set_result(None)

    threading.Thread(target=send, name=f"alerts to {sink.name}", daemon=True).start()
    return call
