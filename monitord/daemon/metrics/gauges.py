"""The metrics that are read off a worker's partitions at each scrape. A released partition is simply not there."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np
from prometheus_client import Metric
from prometheus_client.core import GaugeMetricFamily

from monitord.daemon.metrics import forecasts, steps
from monitord.daemon.processing.calibration import Score
from monitord.daemon.processing.processor import Processor
from monitord.engine.counts import LevelCounts, OpenCounts
from monitord.model import Array
from monitord.predictors.health import faults_by_sensor

REMAINING_EDGES = (10, 60, 300, 900, 3600, 4 * 3600, 86_400, 3 * 86_400, 7 * 86_400, 30 * 86_400, 90 * 86_400)

_OF_PARTITIONS: dict[str, tuple[str, Callable[[Processor], float]]] = {
    "partitions": ("Partitions that are restored.", lambda each: 1),
    "partitions_backfilling": (
        "Partitions that are catching up, or whose latest events were old.",
        lambda each: not each.live or (each.alerts.committed.phase.backfill and each.committed > 0),
    ),
    "source_silent": ("Partitions whose source has fallen silent.", lambda each: each.engine.source_silent),
    "source_late": (
        "Partitions in which some activities keep arriving late.",
        lambda each: bool(each.engine.late_activities()),
    ),
    "lag_records": (
        "Input records that are not committed yet.",
        lambda each: max(each.lag, 0),
    ),
    "events_waiting": ("Events that the grace period holds.", lambda each: each.engine.waiting),
}
_OF_LEVELS = {
    "running": "Cases under way that have this deadline.",
    "at_risk": "Those of them that will probably miss it.",
    "overdue": "Those of them that are past it.",
}


class PartitionState:
    """A collector. It runs on the event loop, and so between two batches."""

    def __init__(self, process: str, processors: Mapping[int, Processor]) -> None:
        self._process, self._processors = process, processors

    def collect(self) -> Iterable[Metric]:
        processors = list(self._processors.values())
        for name, (meaning, read) in _OF_PARTITIONS.items():
            yield self._gauge(name, meaning, {(): sum(map(read, processors))})
        yield from self._cases(processors)
        engines = [each.engine for each in processors]
        for name, meaning, values, labels in (*forecasts.gauges(engines), *steps.gauges(engines)):
            yield self._gauge(name, meaning, values, *labels)
        yield from self._deadlines(processors)
        yield from self._scores(processors)
        yield self._faults(processors)

    def _cases(self, processors: Sequence[Processor]) -> Iterable[Metric]:
        found: dict[tuple[str, ...], list[OpenCounts]] = defaultdict(list)
        for processor in processors:
            for intention, counts in processor.engine.count_open(REMAINING_EDGES):
                found[intention,].append(counts)
        totals = {key: OpenCounts(*map(sum, zip(*each, strict=True))) for key, each in found.items()}  # type: ignore[arg-type]
        opened = {key: total.open for key, total in totals.items()}
        yield self._gauge("open_cases", "Open cases, by likeliest intention.", opened, "intention")
        stalled = {key: total.stalled for key, total in totals.items()}
        at_risk = {key: total.at_risk for key, total in totals.items()}
        yield self._gauge("stalled_cases", "Open cases that have stalled.", stalled, "intention")
        yield self._gauge(
            "at_risk_cases", "Open cases likely to miss a deadline, or past one.", at_risk, "intention"
        )
        finished = {key: total.finished for key, total in totals.items()}
        yield self._gauge("finished_cases", "Open cases that have probably finished.", finished, "intention")
        # These counts fall too, and the text format has no histogram of that kind: hence plain gauges.
        within = {
            (*key, edge): count
            for key, total in totals.items()
            for edge, count in cumulative(REMAINING_EDGES, total.remaining)
        }
        meaning = "Cases under way with at most `within` seconds left, by their median."
        yield self._gauge("remaining_cases", meaning, within, "intention", "within")
        seconds = {key: total.remaining_sum for key, total in totals.items()}
        yield self._gauge(
            "remaining_seconds", "Time left, summed over cases under way.", seconds, "intention"
        )

    def _deadlines(self, processors: Sequence[Processor]) -> Iterable[Metric]:
        totals: dict[str, Counter[tuple[str, ...]]] = {field: Counter() for field in LevelCounts._fields}
        for processor in processors:
            for level, counts in processor.engine.count_levels().items():
                for field, count in counts._asdict().items():
                    totals[field][level or "",] += count
        for field, meaning in _OF_LEVELS.items():
            yield self._gauge(f"deadlines_{field}", meaning, totals[field], "level")

    def _faults(self, processors: Sequence[Processor]) -> Metric:
        counts: Counter[tuple[str, ...]] = Counter()
        for engine in (each.engine for each in processors if not each.engine.model.hmm.activities):
            for model, cases in engine.open_with("faults"):
                counts.update(faults_by_sensor(model, cases))
        meaning = "Open cases with a sensor in this condition."
        return self._gauge("conditions", meaning, counts, "kind", "sensor")

    def _scores(self, processors: Sequence[Processor]) -> Iterable[Metric]:
        """Sums rather than means, so that they add up over workers."""
        cases, estimates, covered, error = np.sum(
            [Score(), *(each.calibration.score() for each in processors)], axis=0
        )
        yield self._gauge("scored_cases", "Recently closed cases whose estimates are scored.", {(): cases})
        yield self._gauge(
            "scored_estimates", "Estimates that are scored, of closed and open cases.", {(): estimates}
        )
        yield self._gauge(
            "scored_estimates_covered", "Those whose 80% interval held the truth.", {(): covered}
        )
        yield self._gauge("scored_error_seconds", "The sum of their absolute errors.", {(): error})

    def _gauge(
        self, name: str, meaning: str, values: Mapping[tuple[str, ...], float], *labels: str
    ) -> Metric:
        family = GaugeMetricFamily(f"monitord_{name}", meaning, labels=["process", *labels])
        for key, value in values.items():
            family.add_metric([self._process, *key], value)
        return family


def cumulative(edges: Sequence[float], counts: Array) -> list[tuple[str, float]]:
    """Buckets as Prometheus has them. The last of `counts` is beyond all edges."""
    return list(zip([*map(str, edges), "+Inf"], np.cumsum(counts).tolist(), strict=True))
