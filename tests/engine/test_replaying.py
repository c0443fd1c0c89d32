"""A replay forgets closed cases, and gives what an engine that forgets none does."""

import polars as pl
from polars.testing import assert_frame_equal

from monitord.engine import Engine, Rules, replaying
from monitord.events.files.parts import Parts
from tests.models import order_log, order_model


def test_only_cases_that_never_resume_are_forgotten(monkeypatch):
    monkeypatch.setattr(replaying, "EVENTS_AT_ONCE", 100)
    monkeypatch.setattr(replaying, "MOST_CLOSED", 10)
    model, log = order_model(), order_log(300).select("case", "time", "activity")
    resumed = log.head(40).with_columns(time=log["time"].max())
    events = pl.concat([log, resumed])
    plain = Engine(model, Rules().for_whole_log())
    replay = replaying.Replay(model, None, Parts(events.iter_slices(70)))
    assert_frame_equal(pl.concat(each.frame() for each in replay.run()), plain.process(events).estimates)
    assert_frame_equal(replay.close().estimates, plain.close().estimates)
    assert replay.knows(log["case"].unique()).mean() < 0.5
