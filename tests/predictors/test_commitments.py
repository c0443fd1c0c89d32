"""Service levels and rules, against oracles that read one whole case at a time."""

import functools
from collections import Counter
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

import monitord
from monitord.engine import Engine, Rules
from monitord.errors import InputError
from monitord.events.batch import SECOND, TIME
from monitord.predictors.base.hours import Hours
from monitord.predictors.commitments.business_time import business_time
from tests.engine.test_invariance import commit, pieces, same, troubled_log
from tests.models import START, batch, order_log, order_model

LEVELS = [
    {"name": "whole", "within": "22s"},
    {"name": "gold", "within": "18s", "when": {"tier": "gold", "amount": {"at_least": 30}}},
    {"name": "paid", "from": "Send invoice", "to": ["Receive payment", "Cancel order"], "within": "3s"},
    {"name": "ours", "to": "Deliver", "within": "13s", "pause_during": ["Send invoice", "Send reminder"]},
    {"name": "each", "from": "Pick item", "to": ["Pick item", "Pack parcel"], "within": "1.3s"},
]
RULES = [
    {"name": "paid first", "never": "Pick item", "without": "Receive payment"},
    {"name": "prompt", "after": "Request return", "expect": "Refund", "within": "5s"},
    {"name": "answered", "after": "Send invoice", "expect": "Receive payment", "within": "6s"},
    {"name": "reminders", "at_most": 1, "of": "Send reminder", "when": {"tier": "gold"}},
    {"name": "not both", "never_both": ["Restock", ["Miss customer", "Refund"]]},
    {"name": "four eyes", "separate": ["Pick item", "Pack parcel"], "by": "who"},
]
ALL = Rules(
    service_levels=LEVELS, rules=RULES, labels=["tier"], end_activities=["Close order", "Cancel order"]
)
seeds = st.integers(1, 10_000)


def with_attributes(log, seed):
    """A case's tier and amount come with its first event alone."""
    random, first = np.random.default_rng(seed), pl.col("case").is_first_distinct()
    tiers, amounts = random.choice(["gold", "plain"], log.height), random.uniform(0, 100, log.height)
    return log.with_columns(
        pl.when(first).then(pl.Series(tiers)).alias("@tier"),
        pl.when(first).then(pl.Series(amounts)).alias("@amount"),
        pl.Series("@who", random.choice(list("abcdef"), log.height)),
    )


def events_of(seed, count=60, faulty=0.3):
    return with_attributes(order_log(count, faulty, seed).drop("intention"), seed)


def run(events, rules=ALL):
    engine = Engine(order_model(), rules)
    ahead = (START + 3600) * SECOND
    return pl.concat(
        [engine.process(events).estimates, engine.advance_to(ahead).estimates]
    ), engine.verdicts()


def raised(estimates, kind):
    found = estimates.filter(deviation=kind).select("case", "rule", pl.col("time").to_physical())
    return sorted(found.rows())


def waits(case, start, targets, pauses, allowed):
    """For each run of the clock: when it ran out before the case's next event or after its last, or else None."""
    left, last = allowed if not start else None, None
    for time, activity in case:
        if left is not None and last and last[1] not in pauses:
            if 0 <= left < time - last[0]:
                yield last[0] + left
                left = -np.inf
            left -= time - last[0]
        if left is not None and (activity in targets or activity in ALL.end_activities):
            if left >= 0 and (activity in targets or not targets):
                yield None
            left = None
        if left is None and activity in start:
            left = allowed
        last = time, activity
    if left is not None and left >= 0 and last[1] not in pauses:
        yield last[0] + left


def cases_of(events):
    for (case,), own in events.group_by("case"):
        yield case, own, list(zip(own["time"].to_physical(), own["activity"], strict=True))


@given(seeds)
@settings(max_examples=10)
def test_a_service_level_is_missed_once_and_at_the_moment_that_it_runs_out(seed):
    events, missed, met = events_of(seed, faulty=0), [], Counter()
    for case, own, steps in cases_of(events):
        for level in ALL.service_levels:
            if not level.when or (own["@tier"][0] == "gold" and own["@amount"][0] >= 30):
                allowed = round(ALL.allowed_seconds(level) * SECOND)
                ends = list(waits(steps, level.start, level.to, level.pause_during, allowed))
                missed += [(case, level.name, end) for end in ends if end]
                met[level.name] += ends.count(None)
    estimates, verdicts = run(events)
    assert raised(estimates, "deadline_missed") == sorted(missed)
    assert {name: verdicts["deadline_met", name] for name in met} == met
    assert min(Counter(name for _, name, _ in missed).values()) > 0


@given(seeds)
@settings(max_examples=10)
def test_a_rule_is_broken_exactly_where_a_plain_reading_of_the_case_says(seed):
    events, broken = events_of(seed, 100), []
    for case, own, steps in cases_of(events):
        found, done = [], []
        for (time, activity), who in zip(steps, own["@who"], strict=True):
            names = [name for name, _ in done]
            if activity == "Pick item" and "Receive payment" not in names:
                found.append(("paid first", time))
            if activity == "Send reminder" and activity in names and own["@tier"][0] == "gold":
                broken.append((case, "reminders", time))
            if "Restock" in (had := {*names, activity}) and had & {"Miss customer", "Refund"}:
                found.append(("not both", time))
            if activity == "Pack parcel" and ("Pick item", who) in done:
                found.append(("four eyes", time))
            done.append((activity, who))
        broken += [(case, *each) for each in dict(reversed(found)).items()]
        for rule in (each for each in ALL.rules if each.within):
            allowed = round(ALL.allowed_seconds(rule) * SECOND)
            for at, (time, activity) in enumerate(steps):
                stops = (when for when, name in steps[at:] if name in rule.expect + ALL.end_activities)
                answers = [when for when, name in steps[at:] if name in rule.expect]
                if activity in rule.after and not (answers and answers[0] <= time + allowed):
                    broken.append((case, rule.name, min(time + allowed, next(stops, np.inf))))
    assert raised(run(events)[0], "rule_broken") == sorted(broken)


@given(seeds)
@settings(max_examples=6)
def test_neither_batches_nor_restarts_change_a_record_and_nothing_is_raised_twice(seed):
    events, store, parts = with_attributes(troubled_log(seed), seed), {}, []
    rules, wall = ALL.model_copy(update={"deadline_seconds": 20}), (START + 3600) * SECOND
    for piece in pieces(events, seed):
        engine = Engine.restore(store, order_model(), rules)
        assert not engine.lacks_past
        parts.append(engine.process(piece, wall=wall).estimates)
        commit(store, engine)
    whole = Engine(order_model(), rules).process(events, wall=wall).estimates
    same(pl.concat(parts), whole)
    again = pl.col("index").eq(1).and_(pl.col("trigger") == "event").cum_sum().over("case")
    once = whole.with_columns(again=again).filter(pl.col("deviation").str.starts_with("deadline"))
    once = once.filter(pl.col("rule").is_null() | pl.col("rule").is_in(["whole", "gold"]))
    assert once.height
    assert not once.select("case", "again", "deviation", "rule").is_duplicated().any()


def test_settings_change_no_statistical_deviation():
    events, fields = events_of(3), ["case", "time", "deviation", "reason", "remaining_seconds"]
    plain, full = (run(events, rules)[0] for rules in (Rules(end_activities=ALL.end_activities), ALL))
    assert plain.filter(trigger="event")["deviation"].count() > 5
    kinds = pl.col("deviation").str.contains("unknown|unexpected")
    same(plain.filter(kinds).select(fields), full.filter(kinds).select(fields))


@pytest.mark.parametrize(
    "before", [Rules(), Rules(service_levels=[{**LEVELS[2], "within": "1h"}], labels=["who"])]
)
def test_new_settings_apply_to_waiting_cases_as_if_they_had_always_held(before):
    events, store = events_of(5, faulty=0), {}
    past, rest = events[:500], events[500:]
    old = Engine.restore(
        store, order_model(), before.model_copy(update={"end_activities": ALL.end_activities})
    )
    old.process(past)
    commit(store, old)
    new, always = Engine.restore(store, order_model(), ALL), Engine(order_model(), ALL)
    assert new.lacks_past
    assert len(new.recall(past)) == sum(new.open_cases().values()) > 20
    commit(store, new)
    new = Engine.restore(store, order_model(), ALL)
    always.process(past)
    now, fields = always.watermark.now, ["case", "deadline", "deadline_risk", "service_level", "tier"]
    same(*(each.latest(at=now).sort("case").select(fields) for each in (new, always)))

    overdue = {
        (each.case, each.rule)
        for each in always.conditions(list(past["case"].unique()))
        if each.kind == "deadline_missed"
    }
    got, expected = (raised(each.process(rest).estimates, "deadline_missed") for each in (new, always))
    assert [each for each in got if each[2] >= now] == expected
    assert overdue
    assert {each[:2] for each in got if each[2] < now} == overdue


def test_without_their_past_waiting_cases_get_a_changed_level_and_are_blamed_for_nothing():
    events, store, ends = events_of(5, faulty=0), {}, ALL.end_activities
    old = Engine.restore(
        store, order_model(), Rules(service_levels=[{**LEVELS[3], "within": "1h"}], end_activities=ends)
    )
    old.process(events[:500])
    commit(store, old)
    new = Engine.restore(store, order_model(), ALL)
    got = pl.concat([new.process(events[500:]).estimates, new.advance_to((START + 3600) * SECOND).estimates])
    truth = run(events)[0]
    for kind in "deadline_missed", "rule_broken":
        assert {each[:2] for each in raised(got, kind)} <= {each[:2] for each in raised(truth, kind)}
    later = pl.col("rule").is_in(["whole", "ours"]) & (pl.col("time") > events["time"][499])
    assert (
        raised(got.filter(later), "deadline_missed") == raised(truth.filter(later), "deadline_missed") != []
    )


def test_an_unchanged_level_is_not_raised_again_when_another_is_added():
    store, stuck = {}, batch(("a", 0, "Place order"), ("a", 1, "Confirm order"))
    engine = Engine.restore(store, order_model(), Rules(service_levels=[{"name": "x", "within": "2s"}]))
    engine.process(stuck)
    assert len(raised(engine.advance_to((START + 4) * SECOND).estimates, "deadline_missed")) == 1
    commit(store, engine)
    levels = [{"name": "y", "within": "3s"}, {"name": "x", "within": "2s"}]
    engine = Engine.restore(store, order_model(), Rules(service_levels=levels, deadline_seconds=3))
    missed = engine.advance_to((START + 5) * SECOND).estimates.filter(deviation="deadline_missed")
    assert missed["rule"].to_list() == [None, "y"]


def test_a_stuck_case_misses_a_deadline_that_lies_beyond_its_idle_time():
    stuck = batch(("a", 0, "Place order"), ("a", 1, "Confirm order"), ("a", 2, "Send invoice"))
    estimates, _ = run(stuck, Rules(deadline_seconds=600))
    assert order_model().durations.idle_seconds < 600
    assert raised(estimates, "deadline_missed") == [("a", None, (START + 600) * SECOND)]
    assert estimates.filter(deviation="deadline_missed")["condition"].item() == "deadline_missed"


def test_a_case_that_was_judged_finished_misses_its_deadline_at_the_event_that_shows_otherwise():
    case = order_log(1, faulty=0).drop("intention")
    later = case[-1].with_columns(pl.col("time") + timedelta(seconds=500), activity=pl.lit("Request return"))
    estimates, _ = run(pl.concat([case, later]), Rules(deadline_seconds=100))
    assert raised(estimates, "deadline_missed") == [(case["case"][0], None, later["time"].to_physical()[0])]


def test_a_back_dated_case_misses_its_deadline_by_its_dates_and_not_by_its_arrival():
    engine = Engine(order_model(), Rules(deadline_seconds=15))
    engine.process(batch(("a", 100, "Place order"), ("b", 100, "Place order"), ("old", 0, "Place order")))
    missed = raised(engine.advance(4 * SECOND).estimates, "deadline_missed")
    assert missed == [("old", None, (START + 15) * SECOND)]


def test_the_risk_of_a_service_level_is_the_share_that_miss_it():
    events = events_of(7, 600, faulty=0)
    for level in LEVELS[2:4]:
        estimates, _ = run(events, Rules(service_levels=[level]))
        missed = pl.col("deviation").eq("deadline_missed").any().over("case")
        stated = estimates.with_columns(missed=missed).filter(
            pl.col("trigger") == "event", pl.col("deadline_risk") < 1
        )
        bands = stated.group_by((pl.col("deadline_risk") * 4).floor()).agg(
            "missed", risk=pl.col("deadline_risk").mean()
        )
        for _, outcomes, risk in bands.rows():
            assert len(outcomes) < 100 or abs(np.mean(outcomes) - risk) < 0.1


def test_labels_hold_the_latest_value_as_text():
    events = batch(*[("a", at, "Place order") for at in range(4)])
    values = pl.Series("@org:team", [None, "Zürich", None, "ü" * 40])
    estimates = (
        Engine(order_model(), Rules(labels=["org:team"])).process(events.with_columns(values)).estimates
    )
    assert estimates.filter(trigger="event")["org_team"].to_list() == [
        None,
        "Zürich",
        "Zürich",
        "ü" * 30 + "…",
    ]


@pytest.mark.parametrize("zone", ["Europe/Amsterdam", "America/Sao_Paulo", "Asia/Kolkata"])
def test_business_time_is_the_count_of_open_minutes(zone):
    spans = {"Mon-Thu": ["09:00-12:30", "13:00-17:00"], "Sat": "22:00-06:00"}
    hours = Hours(open=spans, timezone=zone, holidays=[date(2018, 3, 27), date(2018, 3, 31)])

    def is_open(moment):
        local = moment.astimezone(ZoneInfo(zone))
        night, hour = local - timedelta(hours=6), local.hour + local.minute / 60
        by_day = (
            local.weekday() < 4
            and (9 <= hour < 12.5 or 13 <= hour < 17)
            and local.date() not in hours.holidays
        )
        return by_day or (night.weekday() == 5 and night.hour >= 16 and night.date() not in hours.holidays)

    moments = [datetime(2018, 2, 10, tzinfo=UTC) + timedelta(minutes=10 * at) for at in range(8000)]
    opened, times = np.array(list(map(is_open, moments))), pl.Series(moments).to_physical().to_numpy()
    passed = business_time(hours).of(times)
    assert np.array_equal(np.diff(passed), opened[:-1] * 600 * SECOND)
    ends = np.flatnonzero(opened[:-1]) + 1
    assert np.array_equal(business_time(hours).reached(passed[ends]), times[ends])


def test_days_in_business_hours_are_working_days():
    office = {"open": {"Mon-Fri": "09:00-17:00"}, "timezone": "Europe/Amsterdam", "holidays": ["2024-04-01"]}
    rules = Rules(service_levels=[{"name": "x", "within": "2d", "hours": "office"}], hours={"office": office})
    friday = datetime(2024, 3, 29, 15, tzinfo=UTC)
    event = pl.DataFrame(
        {"case": ["a"], "time": pl.Series([friday], dtype=TIME), "activity": ["Place order"]}
    )
    assert Engine(order_model(), rules).process(event).estimates["deadline"][0] == datetime(
        2024, 4, 3, 14, tzinfo=UTC
    )


@functools.cache
def lifecycle_model():
    steps = ["Ask+complete", "Wait+start", "Wait+complete", "Pay+start", "Pay+complete"]
    return monitord.train(
        batch(*[(str(case), case + 10 * at, step) for case in range(40) for at, step in enumerate(steps)])
    )


def test_a_step_with_a_start_and_an_end_counts_once_and_pauses_until_it_is_complete():
    level = {"name": "x", "within": "100s", "pause_during": "Wait"}
    rules = Rules(service_levels=[level], rules=[{"name": "once", "at_most": 1, "of": "Pay"}])
    steps = [*lifecycle_model().hmm.activities.symbols]
    events = batch(
        *[
            ("a", 10 * at, step)
            for at, step in enumerate(
                [
                    "Ask+complete",
                    "Wait+start",
                    "Wait+complete",
                    "Pay+start",
                    "Pay+complete",
                    "Pay+start",
                    "Pay+complete",
                ]
            )
        ]
    )
    assert set(events["activity"]) == set(steps)
    estimates = Engine(lifecycle_model(), rules).process(events).estimates
    due = estimates.filter(trigger="event")["deadline"].to_physical() // SECOND - START
    assert due.to_list()[:3] == [100, None, 110]
    assert raised(estimates, "rule_broken") == [("a", "once", (START + 60) * SECOND)]


@pytest.mark.parametrize(
    ("given", "complaint"),
    [
        ({"rules": [{"name": "x", "never": "Refund"}]}, "keys of one form"),
        ({"rules": [RULES[0], RULES[0]]}, "two service levels or rules are named"),
        ({"rules": [{**RULES[0], "without": "Recieve payment"}]}, "did you mean 'Receive payment'"),
        ({"service_levels": [{"name": "x", "within": "3"}]}, "not a duration"),
        ({"service_levels": [{**LEVELS[0], "hours": "office"}]}, "unknown hours 'office'"),
        ({"service_levels": [{**LEVELS[0], "when": {"amount": ">= 1000"}}]}, "at_least"),
        ({"service_levels": [{**LEVELS[0], "when": {"colour": "red"}}]}, "no event of the log has it"),
        ({"hours": {"x": {"open": {"Mon": ["9:00-12:00", "11:00-13:00"]}, "timezone": "UTC"}}}, "overlap"),
        ({"hours": {"x": {"open": {"Mon": "9-5"}, "timezone": "UTC"}}}, "not a span of hours"),
        ({"labels": ["severity"]}, "alerts have a label 'severity'"),
        ({"labels": ["state"]}, "estimates have a field 'state'"),
    ],
)
def test_settings_that_cannot_work_are_refused_with_the_cause(given, complaint):
    with pytest.raises((ValidationError, InputError), match=complaint):
        monitord.replay(order_model(), order_log(5), rules=Rules(**given))
