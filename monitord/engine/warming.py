"""Compiling ahead of the stream."""

import polars as pl

from monitord.engine.engine import Engine
from monitord.events.batch import TIME, measured
from monitord.events.output.writers import json_lines
from monitord.events.values.times import parse_time
from monitord.model import Model
from monitord.predictors.base.rules import Rules
from monitord.predictors.base.updates import Updates


def warm_up(model: Model) -> None:
    """Compiles or loads every kernel that `model` needs, so that none does so in the middle of a stream."""
    columns = model.columns
    batch = pl.DataFrame(
        {"case": ["a", "b", "a"], "time": pl.Series([2, 1, 0]).cast(TIME), "event_id": list("123")}
    )
    batch = batch.with_columns(
        pl.lit(None, pl.Float64 if name in columns.numeric else pl.String).alias(measured(name))
        for name in (*columns.sensors, *columns.attributes)
    )
    batch = batch.with_columns(
        activity=pl.lit(model.hmm.activities.symbols[-1] if model.hmm.activities else "a")
    )
    engine = Engine(model, Rules(deadline_seconds=1))  # the last event is late
    engine.update(Updates(accepted=("any pattern",)))
    json_lines(engine.process(batch if columns.time else batch.drop("time"), midway=True).batch)
    engine.latest(at=parse_time("1970-01-01T00:00:01Z"))
    list(engine.refreshing())
    engine.search()
    engine.count_open([1.0])
    engine.close()
