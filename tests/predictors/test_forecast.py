"""Forecasts over open cases."""

import json
from datetime import UTC, datetime
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

import monitord
from monitord import forecasting
from monitord.cli import app
from monitord.engine import Engine, Rules
from monitord.predictors.base import Snapshots
from monitord.predictors.forecast.counts import Count
from monitord.predictors.forecast.intentions import intentions_after
from monitord.predictors.remaining.parameters import Durations
from tests.engine.lists import listed
from tests.models import START, batch, order_log, order_model, random_hmm

DAY = 86_400
RULES = Rules(deadline_seconds=24)


def at(seconds):
    return datetime.fromtimestamp(START + seconds, UTC)


def engine_of(events):
    engine = Engine(order_model(), RULES)
    engine.process(events)
    engine.advance_to(round(at(60).timestamp() * 1e6))
    return engine


def test_a_forecast_sums_the_estimates_of_the_open_cases():
    log = order_log(300)
    found = monitord.forecast(order_model(), log, at(60), "10s", rules=RULES)
    cases = listed(engine_of(log.filter(pl.col("time") <= at(60))), limit=1000)[0]
    assert found["unclosed"] == cases.height > 20
    assert found["open"] == pytest.approx((1 - cases["finished_probability"]).sum(), abs=0.1)
    assert found["missing_deadline"] == pytest.approx(cases["deadline_risk"].sum(), abs=0.1)
    assert 0 < found["finishing_p10"] < found["finishing"] < found["finishing_p90"] <= found["open_p90"]
    left = sum(each["open"] for each in found["intentions"])
    assert left + found["finishing"] == pytest.approx(found["open"], abs=0.5)
    assert found == monitord.forecast(
        order_model(), log.filter(pl.col("time") <= at(60)), at(60), 10, rules=RULES
    )
    assert monitord.forecast(order_model(), log, at(-60))["finishing_p90"] == 0


def test_partitions_add_up_and_a_sample_stands_for_all():
    events = order_log(300).filter(pl.col("time") <= at(60))
    whole, odd = engine_of(events), pl.col("case").str.contains("[13579]$")
    parts = [forecasting.totals(engine_of(events.filter(each)), [10])[0] for each in (odd, ~odd)]
    exact = forecasting.report(order_model(), forecasting.totals(whole, [10]), None, 10)
    assert forecasting.report(order_model(), parts, None, 10) == exact
    (sampled,) = forecasting.totals(whole, [10], most=exact["unclosed"] // 2)
    assert sampled.open.mean == pytest.approx(exact["open"], rel=0.1)


def test_the_bounds_agree_with_a_simulation_of_a_shared_shift():
    random = np.random.default_rng(0)
    drawn = random.binomial(400, 1 / (1 + 4 * np.exp(random.normal(0, 0.5, 20_000))))
    assert Count.of(np.full(400, 0.2)).bounds(0.5, 400) == pytest.approx(
        np.quantile(drawn, [0.1, 0.9]), abs=2
    )


def test_intentions_agree_with_a_simulation_of_the_chain():
    hmm, random, waited, within = random_hmm(3), np.random.default_rng(0), 4.0, 10.0
    scales, grid = np.array([0.1, 3, 10, 2]), np.geomspace(1e-3, 200, 400)
    gap = Durations(grid=grid, by_state=1 - np.exp(-np.sqrt(grid / scales[:, None])))
    moves = np.column_stack([hmm.transition, hmm.end]).cumsum(axis=1)
    for first in (1, 2):
        state, time, ended = np.full(200_000, first), np.zeros(200_000), np.zeros(200_000, bool)
        for step in range(100):
            following = (random.random((len(state), 1)) > moves[state]).sum(axis=1)
            ended |= (time <= waited + within) & (following == hmm.size)
            time = time + scales[state] * random.weibull(0.5, len(state))
            ended |= (time <= waited) & (step == 0)
            state = np.where(~ended & (time <= waited + within), following, state)
            if not (~ended & (time <= waited + within)).any():
                break
        row = Snapshots(
            np.array([(hmm.intention_of[first],)], [("intention", "i4")]), {"belief": np.eye(4)[[first]]}
        )
        model = SimpleNamespace(hmm=hmm, durations=SimpleNamespace(gap=gap))
        shares = intentions_after(
            model, SimpleNamespace(snapshots=row, at_event=row, seconds=np.array([waited]), shared={}), within
        )
        assert shares[0, 0] == pytest.approx((hmm.intention_of[state[~ended]] == 0).mean(), abs=0.03)


def tickets(days, together, seed):
    """Each day a share of the open tickets is closed. With `together`, that share differs from day to day."""
    random, events, waiting = np.random.default_rng(seed), [], []
    for day in range(days):
        share = 1 / (1 + 4 * np.exp(together * random.normal()))
        closing = random.random(len(waiting)) < share
        events += [
            (case, (day + random.random()) * DAY, "close") for case in np.array(waiting)[closing].tolist()
        ]
        new = [f"{day}-{number}" for number in range(30)]
        events += [(case, (day + random.random()) * DAY, "open") for case in new]
        waiting = np.array(waiting)[~closing].tolist() + new
    return batch(*events).sort("time")


def test_intervals_widen_where_cases_are_late_together():
    alone, together = (monitord.train(tickets(150, each, seed=0)) for each in (0, 1.2))
    narrow, wide = (each.predictors["forecast"].within(DAY).finishing for each in (alone, together))
    assert wide > 2 * narrow
    later, held = tickets(110, 1.2, seed=1), []
    for day in np.linspace(20, 108, 60).tolist():
        found = monitord.forecast(together, later, at(day * DAY), "1d")
        truth = later.filter(
            pl.col("time").is_between(at(day * DAY), at((day + 1) * DAY)), activity="close"
        ).height
        held.append(found["finishing_p10"] <= truth <= found["finishing_p90"])
    assert 0.65 <= np.mean(held) <= 0.95


def test_the_command_gives_the_forecast_and_refuses_what_cannot_be_forecast(tmp_path):
    log, model = order_log(100), order_model().replace(predictors={})
    log.write_csv(tmp_path / "log.csv")
    model.save(tmp_path / "model")
    command = ["forecast", f"{tmp_path}/model", f"{tmp_path}/log.csv", "--at", str(at(30)), "--within", "10s"]
    found = json.loads(CliRunner().invoke(app, [*command, "--json"]).stdout)
    assert found == monitord.forecast(model, log, at(30), 10)
    assert f"{found['finishing_p10']} to {found['finishing_p90']}" in CliRunner().invoke(app, command).stdout
    with pytest.raises(monitord.InputError, match="longer than 0s"):
        monitord.forecast(model, log, within="0s")
    with pytest.raises(monitord.InputError, match="without times"):
        monitord.forecast(monitord.train(log.drop("time")), log)
