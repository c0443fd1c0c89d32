"""The forecast over a worker's partitions, and its gauges."""

from collections.abc import Iterator, Sequence

from monitord import forecasting
from monitord.engine import Engine
from monitord.predictors.forecast.totals import Totals, merged
from monitord.predictors.outcome.parameters import outcome_names

HORIZONS = (3600, 86_400, 7 * 86_400, 30 * 86_400)
MOST_CASES = 10_000
"""A worker with more open cases forecasts from a sample, whose error is far inside the interval."""
_BOUNDS = {"": "The expected number", "_p10": "The 10th percentile", "_p90": "The 90th percentile"}

Gauge = tuple[str, str, dict[tuple[str, ...], float], tuple[str, ...]]
"""Its name, its meaning, its values and the names of their labels."""


def totals(engines: Sequence[Engine], horizons: Sequence[float]) -> list[Totals]:
    """[horizon]"""
    sizes = [sum(engine.open_cases().values()) for engine in engines]
    share = MOST_CASES / max(sum(sizes), 1)
    parts = [
        forecasting.totals(engine, horizons, int(size * share) + 1)
        for engine, size in zip(engines, sizes, strict=True)
    ]
    return [merged(part[at] for part in parts) for at in range(len(horizons))]


def gauges(engines: Sequence[Engine]) -> Iterator[Gauge]:
    if not (engines and (model := engines[0].model).durations):
        return
    reports = {
        str(within): forecasting.report(model, [total], None, within)
        for within, total in zip(HORIZONS, totals(engines, HORIZONS), strict=True)
    }
    first = reports[str(HORIZONS[0])]
    for suffix, what in _BOUNDS.items():
        for key, which in (("open", "are under way"), ("missing_deadline", "will miss their deadline")):
            yield (
                f"forecast_{key}_cases{suffix}",
                f"{what} of cases that {which}.",
                {(): first[key + suffix]},
                (),
            )
        yield (
            f"forecast_finishing_cases{suffix}",
            f"{what} of open cases that will finish in the next `within` seconds.",
            {(within,): each[f"finishing{suffix}"] for within, each in reports.items()},
            ("within",),
        )
    yield (
        "forecast_intention_cases",
        "The expected number of open cases that will be in this intention after `within` seconds.",
        {
            (each["name"], within): each["open"]
            for within, found in reports.items()
            for each in found["intentions"]
        },
        ("intention", "within"),
    )
    yield (
        "forecast_outcome_cases",
        "The expected number of cases under way that are yet to reach this outcome.",
        {(name,): 0.0 for name in outcome_names(model)}
        | {(each["name"],): each["cases"] for each in first["outcomes"]},
        ("outcome",),
    )
