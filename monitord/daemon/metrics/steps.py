"""The map's figures over a worker's partitions, as gauges."""

from collections import Counter
from collections.abc import Iterator, Sequence

from monitord.daemon.metrics.forecasts import Gauge
from monitord.engine import Engine
from monitord.engine.steps import merged
from monitord.model.steps import commonest_steps, usual_waits

MOST_STEPS = 64
OTHERS = "(others)"
"""The rarer steps, and activities that the model does not know."""


def gauges(engines: Sequence[Engine]) -> Iterator[Gauge]:
    if not (engines and (model := engines[0].model).hmm.activities):
        return
    named, usual = commonest_steps(model.hmm, MOST_STEPS), usual_waits(model)
    cases, long = (Counter({(name,): 0 for name in [*named, OTHERS]}) for _ in range(2))
    waits: dict[tuple[str, ...], float] = {(name,): 0.0 for name in named if name in usual}
    usually: dict[tuple[str, ...], float] = {key: usual[key[0]].median for key in waits}
    for each in merged(counts for engine in engines for counts in engine.count_steps()):
        key = (each.step if each.step and each.step in named else OTHERS,)
        cases[key] += each.cases
        long[key] += each.long_waits
        if key in waits:
            waits[key] = each.median_wait
    for name, meaning, values in (
        ("step_cases", "Cases under way whose last activity is this step.", cases),
        ("step_long_waits", "Those that have waited longer than nine in ten usually have.", long),
        ("step_wait_seconds", "The median of their waits so far, or 0 if none waits.", waits),
        ("step_usual_wait_seconds", "What that median was in training.", usually),
    ):
        yield name, meaning, dict(values.items()), ("step",)
