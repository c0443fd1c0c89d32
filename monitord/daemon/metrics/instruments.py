"""Every metric of the daemon. They change only after a commit, so they never count work that was undone."""

from collections import Counter as Tally
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Metric, ProcessCollector
from prometheus_client.core import HistogramMetricFamily
from prometheus_client.metrics import MetricWrapperBase

from monitord.daemon.metrics.gauges import cumulative
from monitord.daemon.processing.commit import Commit
from monitord.daemon.processing.processor import TOO_MANY_CASES
from monitord.engine import DEVIATIONS, Rules
from monitord.events.messages.decoder import REASONS, Rejection
from monitord.events.values.conversion import NEW, UNREADABLE
from monitord.model import Array
from monitord.model.model import Model
from monitord.predictors.compliance import BROKEN
from monitord.predictors.deadline import MET, MISSED
from monitord.predictors.features.lacking import CAUSES
from monitord.training.challenge import Comparison

Family = TypeVar("Family", bound=MetricWrapperBase)
VERDICTS = ("better", "worse", "unclear")
_RESULTS = {MET: "met", MISSED: "missed"}
SURPRISE_EDGES = (0.5, 1, 2, 3, 5, 7, 10, 15, 25)
DELAY_EDGES = (1, 10, 60, 600, 3600, 6 * 3600, 86_400, 7 * 86_400)
LATENCY_EDGES = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 600)


class Merged:
    """A registry to scrape. The format allows each family once, however many processes or workers have it."""

    def __init__(self, families: Iterable[Metric]) -> None:
        self._families: dict[str, Metric] = {}
        for family in families:
            empty = Metric(family.name, family.documentation, family.type)
            self._families.setdefault(family.name, empty).samples += family.samples

    def collect(self) -> Iterable[Metric]:
        return self._families.values()


def of_worker(registries: Iterable[CollectorRegistry]) -> Merged:
    families = [family for registry in registries for family in registry.collect()]
    return Merged([*ProcessCollector(registry=None).collect(), *families])


class BatchHistogram:
    """A histogram that takes a batch at once, which the client's own cannot."""

    def __init__(self, name: str, meaning: str, edges: Sequence[float], process: str) -> None:
        self._name, self._meaning, self._edges, self._process = name, meaning, edges, process
        self._counts, self._sum = np.zeros(len(edges) + 1, np.int64), 0.0

    def observe(self, values: Array) -> None:
        values = values[np.isfinite(values)]
        self._counts += np.bincount(np.searchsorted(self._edges, values), minlength=len(self._counts))
        self._sum += float(values.sum())

    def collect(self) -> Iterable[Metric]:
        family = HistogramMetricFamily(f"monitord_{self._name}", self._meaning, labels=["process"])
        family.add_metric([self._process], cumulative(self._edges, self._counts), self._sum)
        return [family]


class SinkMetrics(NamedTuple):
    sent: Counter
    failures: Counter
    dropped: Counter
    queued: Gauge


class Metrics:
    """Of one process."""

    def __init__(self, process: str, model: Model | None, added_kinds: Sequence[str] = ()) -> None:
        self.registry = CollectorRegistry()
        self.process = process

        def family(kind: type[Family], name: str, meaning: str, *labels: str) -> Family:
            return kind(f"monitord_{name}", meaning, ["process", *labels], registry=self.registry)

        def counter(name: str, meaning: str) -> Counter:
            return family(Counter, name, meaning).labels(process)

        self._events = counter("events", "Events applied to their cases.")
        self._duplicates = counter("events_duplicate", "Events dropped because their id was seen before.")
        self._late = counter("events_late", "Events that arrived late, applied all the same.")
        self._future = counter("events_future", "Events dated after the wall clock, applied all the same.")
        self._rejected = family(Counter, "events_rejected", "Records parked instead of applied.", "reason")
        self._lacking = family(
            Counter, "attribute_values_lacking", "Events taken without an attribute.", "attribute", "cause"
        )
        self._deviations = family(Counter, "deviations", "Deviations raised.", "kind")
        self._deadlines = family(
            Counter, "deadlines", "Deadlines that were met or missed.", "level", "result"
        )
        self._broken = family(Counter, "rules_broken", "Times that a case broke the rule.", "rule")
        self._commits = family(Histogram, "commit_seconds", "Time that commits took.").labels(process)
        self._restores = counter("restores", "Times that a partition's state was read from its store.")
        self.skipped_offsets = counter("input_skipped_offsets", "Input offsets that were deleted unread.")
        self.drifts = counter("drifts", "Drifts detected.")
        self._retrainings = family(Counter, "retrainings", "Trainings, by verdict or as failed.", "result")
        self._verdict = family(Gauge, "challenger_verdict", "1 for the latest verdict.", "verdict")
        self._scores = family(Gauge, "challenger_score", "Its scores; lower is better.", "score", "role")
        self.failures = counter("store_failures", "Commits and restores that failed and were tried again.")
        self._model = family(Gauge, "model_info", "The model that new cases get.", "model")
        self.latency = Histogram(
            "monitord_latency_seconds",
            "From the timestamp of a batch's first Kafka record to its commit.",
            ["process"],
            registry=self.registry,
            buckets=LATENCY_EDGES,
        ).labels(process)
        meaning = "The deviation score of a case at each of its events."
        self._surprise = BatchHistogram("surprise_nats", meaning, SURPRISE_EDGES, process)
        self._delays = BatchHistogram(
            "lateness_seconds", "How late the late events were.", DELAY_EDGES, process
        )
        self.registry.register(self._surprise)
        self.registry.register(self._delays)
        self.alerts_firing = family(Gauge, "alerts_firing", "Alerts that hold.").labels(process)
        self._sinks = SinkMetrics(
            family(Counter, "alerts_sent", "Alerts that a sink took, repeats included.", "sink"),
            family(Counter, "alert_failures", "Calls of a sink that failed or were overdue.", "sink"),
            family(Counter, "alerts_dropped", "Resolutions that a sink was down too long for.", "sink"),
            family(Gauge, "alerts_queued", "Alerts that a sink has yet to take.", "sink"),
        )

        for result in (*VERDICTS, "failed"):
            self._retrainings.labels(process, result)
        self.challenged(None)
        for reason in (*REASONS, TOO_MANY_CASES):
            self._rejected.labels(process, reason)
        for kind in (*DEVIATIONS, *added_kinds):
            self._deviations.labels(process, kind)
        self._open_by_partition: dict[int, Mapping[str, int]] = {}
        self.open_cases: dict[str, int] = {}
        self.events = 0
        if model:
            self.use(model)

    def use(self, model: Model) -> None:
        self._model.clear()
        self._model.labels(self.process, model.id).set(1)
        for attribute in model.columns.attributes:
            for cause in CAUSES:
                self._lacking.labels(self.process, attribute, cause)
        for sensor in model.columns.sensors:
            self._lacking.labels(self.process, sensor, UNREADABLE)
        if model.columns.sensor_name:
            self._lacking.labels(self.process, model.columns.sensor_name, NEW)
        self.open_cases = dict.fromkeys(model.hmm.intentions, 0) | self.open_cases
        self._sum_open_cases()

    def configure(self, rules: Rules) -> None:
        """Each series is there from the start, or Prometheus would miss its first increase."""
        for level in "", *(each.name for each in rules.service_levels):
            for result in _RESULTS.values() if level else ["missed"]:
                self._deadlines.labels(self.process, level, result)
        for rule in rules.rules:
            self._broken.labels(self.process, rule.name)

    def retrained(self, result: str) -> None:
        self._retrainings.labels(self.process, result).inc()

    def challenged(self, comparison: Comparison | None) -> None:
        for verdict in VERDICTS:
            self._verdict.labels(self.process, verdict).set(
                bool(comparison and comparison.verdict == verdict)
            )
        self._scores.clear()
        for name, score in comparison.scores.items() if comparison else ():
            self._scores.labels(self.process, name, "champion").set(score.champion)
            self._scores.labels(self.process, name, "challenger").set(score.challenger)

    def of_sink(self, name: str) -> SinkMetrics:
        return SinkMetrics._make(family.labels(self.process, name) for family in self._sinks)

    def committed(self, partition: int, commit: Commit, seconds: float) -> None:
        self.events += commit.events
        self._events.inc(commit.events)
        self._duplicates.inc(commit.duplicates)
        self._late.inc(len(commit.delays))
        self._delays.observe(commit.delays)
        self._future.inc(commit.future)
        self._commits.observe(seconds)
        self._surprise.observe(commit.scores)
        self.rejected(commit.rejections)
        for kind, count in commit.kinds.items():
            self._deviations.labels(self.process, kind).inc(count)
        for (kind, name), count in (+commit.verdicts).items():
            if kind in _RESULTS:
                self._deadlines.labels(self.process, name or "", _RESULTS[kind]).inc(count)
            elif kind == BROKEN:
                self._broken.labels(self.process, name).inc(count)
        for (attribute, cause), count in commit.lacking.items():
            self._lacking.labels(self.process, attribute, cause).inc(count)
        if commit.open_cases is not None:
            self._open_by_partition[partition] = commit.open_cases
            self._sum_open_cases()

    def rejected(self, rejections: Sequence[Rejection]) -> None:
        for reason, count in Tally(each.reason for each in rejections).items():
            self._rejected.labels(self.process, reason).inc(count)

    def restored(self, partition: int, open_cases: Mapping[str, int]) -> None:
        self._restores.inc()
        self._open_by_partition[partition] = open_cases
        self._sum_open_cases()

    def released(self, partition: int) -> None:
        """Its next owner counts these cases; a sum over workers must not count them twice."""
        self._open_by_partition.pop(partition, None)
        self._sum_open_cases()

    def _sum_open_cases(self) -> None:
        total = Tally(dict.fromkeys(self.open_cases, 0))
        for counts in self._open_by_partition.values():
            total.update(counts)
        self.open_cases = dict(total)
