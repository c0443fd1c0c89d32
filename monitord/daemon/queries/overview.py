"""The queries behind the overview and its map."""

from typing import NamedTuple

from monitord.daemon.processing.calibration import Score
from monitord.daemon.processing.processor import Processor
from monitord.daemon.worker.group import Group, query
from monitord.engine.counts import LevelCounts
from monitord.engine.state.ordering import NEVER
from monitord.engine.steps import StepCounts, merged


class Occupancy(NamedTuple):
    intention: str
    open: int
    stalled: int
    at_risk: int
    finished: int


class Standing(NamedTuple):
    """Of one partition."""

    intentions: list[Occupancy]
    levels: dict[str, LevelCounts]
    """The empty name stands for the cases' own deadlines."""
    verdicts: dict[str, dict[str, int]]
    score: Score
    at: int | None
    """Its present moment."""
    source_silent: bool


@query
async def standings(group: Group) -> list[Standing]:
    await group.worker.refresher.refresh()
    return [_standing(each) for each in group.worker.processors.values()]


@query
async def steps(group: Group) -> list[StepCounts]:
    await group.worker.refresher.refresh()
    return merged(each for engine in group.worker.engines for each in engine.count_steps())


def _standing(processor: Processor) -> Standing:
    engine, (cases, *sums) = processor.engine, processor.calibration.score()
    return Standing(
        [
            Occupancy(name, counts.open, counts.stalled, counts.at_risk, counts.finished)
            for name, counts in engine.count_open([])
        ],
        {name or "": counts for name, counts in engine.count_levels().items()},
        processor.verdicts,
        Score(int(cases), *map(float, sums)),
        engine.watermark.now if engine.model.columns.time and engine.watermark.now > -NEVER else None,
        bool(engine.source_silent),
    )
