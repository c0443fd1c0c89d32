import polars as pl

import monitord
from monitord.engine import Engine
from tests.engine.test_life_of_a_case import WHOLE, case
from tests.models import batch, order_log, order_model


def test_a_stream_moves_to_the_new_model_without_a_break():
    stream = order_log(150, faulty=0).sort("case", "time").with_columns(case=pl.lit("line")).drop("time")
    old, new = monitord.train(stream[:900]), monitord.train(stream[900:1800])
    live = monitord.read(stream[1800:]).events
    engine = Engine.restore({}, old)
    engine.process(live[:105])
    engine.use(new)
    after = Engine.restore(engine.changes(), new).process(live[105:]).estimates
    always = Engine(new).process(live).estimates[105:]
    assert after.select("model", "index").equals(always.select("model", "index"))
    assert after["state"][5:].equals(always["state"][5:])
    assert after["deviation"][:20].is_null().all()


def test_the_cases_of_the_oldest_of_too_many_models_are_carried_over():
    models = [order_model().replace(name=f"m{number}") for number in range(5)]
    engine = Engine(models[0])
    for model in models:
        engine.use(model)
        engine.process(batch(*case(model.name, WHOLE[:3])))
    estimates = engine.process(batch(*((model.name, 2.5, WHOLE[3]) for model in models))).estimates
    assert estimates["model"].to_list() == [models[number].id for number in (4, 1, 2, 3, 4)]
    assert estimates.select("index", "state", "deviation", "elapsed_seconds").n_unique() == 1
