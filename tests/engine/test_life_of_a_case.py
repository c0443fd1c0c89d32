import polars as pl
import pytest

from monitord import InputError
from monitord.engine import Engine, Rules
from monitord.events.batch import SECOND
from tests.models import START, batch, model_of, order_log, order_model, random_hmm

OPENING = ["Place order", "Confirm order", "Send invoice", "Receive payment", "Book payment"]
WHOLE = [*OPENING, "Pick item", "Pack parcel", "Print label", "Hand to carrier", "Scan at depot", "Deliver"]
WHOLE += ["Close order"]


def case(name, activities, start=0):
    return [(name, start + 0.8 * step, activity) for step, activity in enumerate(activities)]


def run(*events, **rules):
    engine = Engine(order_model(), Rules(**rules))
    return engine, engine.process(batch(*events)).estimates


def test_a_usual_case_raises_nothing_and_closes_on_its_learned_ending():
    engine, estimates = run(*case("a", WHOLE))
    assert estimates["trigger"].to_list() == ["event"] * len(WHOLE) + ["close"]
    assert estimates["deviation"].is_null().all()
    assert estimates["elapsed_seconds"][:3].to_list() == [0, 0.8, 1.6]
    assert estimates["next"][1] == "Send invoice"
    assert estimates["remaining_seconds"][0] > estimates["remaining_seconds"][-4] > 0
    assert estimates["remaining_seconds"][-2:].to_list() == [0, 0]
    assert sum(engine.open_cases().values()) == 0


def test_an_unknown_activity_is_flagged_once_and_survived():
    engine, estimates = run(*case("a", [*OPENING[:2], "Sing", *OPENING[2:]]))
    assert estimates["deviation"].to_list() == [None, None, "unknown_activity", None, None, None]
    assert estimates["observed"][2] == "Sing"
    assert "Sing" in estimates["reason"][2]
    assert estimates["state"][-1] == run(*case("a", OPENING))[1]["state"][-1]
    assert engine.latest(["a"]).select("observed", "reason").row(0) == ("Book payment", None)


def test_the_latest_estimate_keeps_an_unknown_activity_and_its_reason():
    engine, estimates = run(*case("a", [*OPENING[:2], "Sing"]))
    assert engine.latest(["a", "nobody"]).select(estimates.columns).rows() == estimates[-1].rows()


def test_a_silent_case_stalls_then_closes_then_resumes():
    engine, first = run(*case("a", OPENING[:2]))
    silent = engine.advance(3600 * SECOND).estimates
    assert silent.select("trigger", "deviation").rows() == [("silence", "stalled"), ("close", "ended_early")]
    assert first["time"][-1] < silent["time"][0] < silent["time"][1]
    assert silent["elapsed_seconds"][1] == pytest.approx(0.8 + order_model().durations.idle_seconds)
    assert engine.latest(["a"]).select(silent.columns).rows() == silent[-1].rows()
    resumed = engine.process(batch(("a", 4000, "Send invoice"))).estimates
    assert resumed.select("index", "elapsed_seconds", "next").row(0) == (3, 4000, "Receive payment")


def test_an_end_activity_closes_for_good_and_frees_the_id():
    _, estimates = run(*case("a", OPENING[:3] * 2), end_activities=("Send invoice",))
    assert estimates["index"].to_list() == [1, 2, 3, 3] * 2
    assert estimates["trigger"].to_list() == ["event", "event", "event", "close"] * 2
    assert estimates["deviation"].is_null().all()


def test_a_late_event_applies_without_turning_time_back():
    engine = Engine(order_model())
    outcome = engine.process(batch(("a", 0, OPENING[0]), ("a", 1, OPENING[1]), ("a", 0.5, OPENING[2])))
    assert outcome.late == 1
    assert outcome.estimates["elapsed_seconds"].to_list() == [0, 1, 1]


@pytest.mark.parametrize("wild", [2.4e9, -START])
@pytest.mark.parametrize("place", [0, 2])
def test_one_wild_date_neither_stalls_other_cases_nor_stops_the_clock(wild, place):
    events = [("a", 0, OPENING[0]), ("b", 0.1, OPENING[0]), ("a", 0.5, OPENING[1])]
    engine, estimates = run(*events[:place], ("wild", wild, OPENING[0]), *events[place:])
    assert set(estimates.filter(pl.col("case") != "wild")["trigger"]) == {"event"}
    later = engine.process(batch(("c", 10, OPENING[0]))).estimates
    assert {"a", "b"} <= set(later.filter(deviation="stalled")["case"])


def test_a_backfilled_case_is_not_late_for_being_behind_the_others():
    _, estimates = run(("a", 600, OPENING[0]), ("b", 600, OPENING[0]), *case("old", OPENING))
    assert set(estimates["trigger"]) == {"event"}


def test_a_case_first_seen_midway_deviates_unless_that_is_allowed():
    events = batch(*case("a", WHOLE[6:9]))
    assert Engine(order_model()).process(events).estimates["deviation"][0] == "unexpected_step"
    estimates = Engine(order_model()).process(events, midway=True).estimates
    assert estimates["deviation"].is_null().all()
    assert 5 < estimates["elapsed_seconds"][0] < 15
    assert estimates["elapsed_seconds"].diff()[1] == pytest.approx(0.8)


def test_cases_beyond_the_limit_are_refused_and_the_others_go_on():
    events = [("a", 0, OPENING[0]), ("b", 0, OPENING[0]), ("c", 0, OPENING[0]), ("a", 1, OPENING[1])]
    outcome = Engine(order_model(), Rules(max_cases=2)).process(batch(*events))
    assert outcome.refused.tolist() == [2]
    assert outcome.estimates["case"].to_list() == ["a", "b", "a"]


def test_a_retry_is_dropped_when_events_carry_ids():
    model = order_model()
    engine = Engine(model.replace(columns=model.columns.replace(event_id="id")))
    events = batch(*case("a", OPENING)).with_columns(event_id=pl.Series(["1", "2", "3", "4", None]))
    engine.process(events)
    again = engine.process(events)
    assert (again.duplicates, again.estimates["index"].to_list()) == (4, [6])


def test_open_cases_are_counted_under_their_latest_intention():
    engine = Engine(order_model())
    estimates = engine.process(order_log(200)[:1500]).estimates
    last = estimates.group_by("case").last().filter(pl.col("trigger") != "close")
    assert {name: n for name, n in engine.open_cases().items() if n} == dict(
        last["intention"].value_counts().rows()
    )


def test_a_case_keeps_its_model_when_another_takes_over():
    old, new = order_model(), order_model().replace(name="newer")
    engine, _ = run(*case("a", OPENING[:2]))
    engine = Engine.restore(engine.changes(), new)
    estimates = engine.process(batch(("b", 1, OPENING[0]), ("a", 1.5, OPENING[2]))).estimates
    assert estimates.select("case", "model", "index").rows() == [("b", new.id, 1), ("a", old.id, 3)]


def test_a_model_that_cannot_feed_the_stored_cases_is_refused():
    engine, _ = run(*case("a", OPENING[:2]))
    untimed = model_of(random_hmm(0))
    with pytest.raises(InputError, match="stored cases"):
        engine.use(untimed.replace(columns=untimed.columns.replace(time=None)))


@pytest.mark.parametrize(("by_hand", "deviation"), [(True, None), (False, "ended_early")])
def test_an_ending_is_judged_unless_the_case_was_closed_by_hand(by_hand, deviation):
    engine, _ = run(*case("a", WHOLE[:2]))
    for closed in (engine.close(["a"], final=by_hand).estimates, engine.latest(["a"])):
        assert closed["deviation"].item() == deviation
        assert (closed["anomaly_score"].item() < 1) == by_hand
    assert len(engine.patterns) == (not by_hand)
