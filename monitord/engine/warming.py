"""Compiling ahead of the stream."""

from contextlib import suppress

import numpy as np
import polars as pl

from monitord.engine.engine import Engine
from monitord.engine.listing import Selection
from monitord.events.batch import TIME, measured
from monitord.events.output.writers import json_lines
from monitord.events.values.times import parse_time
from monitord.model import Categorical, Columns, Hmm, Model
from monitord.predictors.base.commitments import ServiceLevel
from monitord.predictors.base.rules import Rules
from monitord.predictors.base.updates import Updates


def warm_up(model: Model, rules: Rules | None = None) -> None:
    """Compiles or loads every kernel that is needed, so that none does so in the middle of a stream."""
    rules = (rules or Rules()).for_whole_log()
    if levels := rules.service_levels:  # perhaps none of them applies to these events
        levels = (*levels[:2], ServiceLevel(name="any", within="1h", to=("any activity",)))
    rules = rules.model_copy(update={"deadline_seconds": 1, "service_levels": levels})
    columns = rules.columns(model)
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
    engine = Engine(model, rules)  # the last event is late
    engine.update(Updates(accepted=("any pattern",)))
    json_lines(engine.process(batch if columns.time else batch.drop("time"), midway=True).batch)
    engine.latest(at=parse_time("1970-01-01T00:00:01Z"))
    list(engine.refreshing())
    engine.rank(Selection("a"), 1)
    engine.show(Selection(), ["a"])
    engine.count_open([1.0])
    engine.count_levels()
    engine.close()


def warm_up_without_model(rules: Rules) -> None:
    """Compiles the kernels that every model needs. Another process can do that while the first one trains."""
    one = np.ones((1, 1))
    emission = Categorical(symbols=("a",), probabilities=one)
    hmm = Hmm(paths=(("a",),), start=one[0], transition=one / 2, end=one[0] / 2, emissions=(emission,))
    with suppress(KeyboardInterrupt):  # the terminal sends it to both processes
        warm_up(Model(name="any", columns=Columns(case="case", activity=("activity",)), hmm=hmm), rules)
