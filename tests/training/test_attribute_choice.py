"""Which columns `--attributes auto` takes. Leaks go by innocent names, so only the data can tell."""

from functools import cache

import numpy as np
import polars as pl
import pytest

import monitord
from monitord.training.attributes.choice import cases_with_attributes
from tests.claims import DAY, PACE, claims, drawn

CAUSES = {"priority", "customer", "amount", "clerk"}
LOG = claims()
TIME, ACTIVITY = pl.col("time"), pl.col("activity")
BEGAN, ENDED, LAST = TIME.first().over("case"), TIME.last().over("case"), ACTIVITY.last().over("case")
SECONDS, LENGTH = (ENDED - BEGAN).dt.total_seconds(), pl.len().over("case")
INDEX, PATH = pl.int_range(pl.len()).over("case"), ACTIVITY.str.join(">").over("case")
CHANCE = drawn(LOG, lambda random, count: random.random(count))


def has(activity):
    return (activity == ACTIVITY).any().over("case")


def later(time, seconds):
    return time + pl.duration(seconds=seconds.cast(int))


LEAKS = {
    "variant": PATH,
    "variant index": PATH.rank("dense"),
    "variant on the first row": pl.when(INDEX == 0).then(PATH),
    "status": LAST,
    "status as a number": (LAST == "Reject").cast(int),
    "status with slips": pl.when(CHANCE < 0.01).then(pl.lit("Archive")).otherwise(LAST),
    "finer status": LAST + (CHANCE * 4).cast(int).cast(str),
    "status on the last row": pl.when(INDEX == LENGTH - 1).then(LAST),
    "reason for rejecting": pl.when(LAST == "Reject").then((CHANCE * 5).cast(int).cast(str) + "x"),
    "sum paid": pl.col("amount") * has("Pay"),
    "was reworked": has("Ask"),
    "events": LENGTH,
    "seconds": SECONDS,
    "whole days": SECONDS // DAY,
    "noisy hours": SECONDS / 3600 * (0.95 + CHANCE / 10),
    "was late": SECONDS > 10 * DAY,
    "was very late": SECONDS.quantile(0.93) < SECONDS,
    "speed": pl.when(SECONDS < 2 * DAY).then(pl.lit("a")).when(SECONDS < 9 * DAY).then(pl.lit("b")),
    "cost": 40 * LENGTH + 5 * SECONDS / DAY,
    "days to the decision": (
        TIME.filter(ACTIVITY == "Decide").first().over("case") - BEGAN
    ).dt.total_seconds(),
    "closing time": ENDED,
    "closing day": ENDED.dt.strftime("%d/%m/%Y"),
    "closing day as a number": ENDED.dt.strftime("%Y%m%d").cast(int),
    "closing time as a number": ENDED.dt.epoch("ms"),
    "closing weekday": ENDED.dt.strftime("%A"),
    "archiving time": later(ENDED, CHANCE * 3 * DAY),
    "time of the decision": TIME.filter(ACTIVITY == "Decide").first().over("case"),
    "time left": (ENDED - TIME).dt.total_seconds(),
    "events left": LENGTH - INDEX,
    "progress": (INDEX + 1) / LENGTH,
    "next activity": ACTIVITY.shift(-1).over("case"),
    "next time": TIME.shift(-1).over("case"),
    "wait": (TIME.shift(-1).over("case") - TIME).dt.total_seconds(),
}
IDS = {
    "text by case": "R" + pl.col("case"),
    "text by event": pl.format("E{}", pl.int_range(pl.len())),
    "running by case": 3 * pl.col("case").str.slice(1).cast(int) + 1000,
    "running by event": pl.int_range(pl.len()),
    "running within the case": INDEX + 1,
    "shuffled by case": drawn(LOG, lambda random, count: random.permutation(count)),
}


def report_of(log, attributes="auto", outcomes=()):
    return cases_with_attributes(monitord.read(log, attributes=attributes), outcomes)[1]


def taken(report):
    return {each.column for each in report.taken}


@cache
def with_leaks():
    columns = {f"x{place}": each for place, each in enumerate((LEAKS | IDS).values())}
    report = report_of(LOG.with_columns(**columns))
    why = {each.column: each.why for each in report.left_out}
    return report, {name: why.get(column) for name, column in zip(LEAKS | IDS, columns, strict=True)}


def test_causes_are_taken_among_leaks_and_ids():
    gains = {each.column: each.gains for each in with_leaks()[0].taken}
    assert set(gains) == CAUSES
    assert gains["priority"]["time"] > 0.3
    assert gains["customer"]["time"] > 0.05
    assert gains["amount"]["next"] > 0.1
    assert gains["clerk"]["next"] > 0.1


@pytest.mark.parametrize("name", LEAKS)
def test_a_leak_is_left_out_as_such(name):
    assert with_leaks()[1][name].startswith("gives away")


@pytest.mark.parametrize("name", IDS)
def test_an_id_is_left_out_as_such(name):
    assert with_leaks()[1][name] in ("is an id", "is a running number")


def test_the_last_value_of_another_column_is_a_leak():
    desk = pl.Series(np.random.default_rng(0).choice(list("abcd"), LOG.height))
    report = report_of(LOG.with_columns(desk=desk).with_columns(x=pl.col("desk").last().over("case")))
    assert {each.column: each.why for each in report.left_out}["x"] == "gives away the last value of 'desk'"


def paced(pace, noise, seed=0):
    """The bare log, in which each case takes `pace` days give or take the `noise`, and that column."""
    log = LOG.with_columns(
        pace=pace, luck=drawn(LOG, lambda random, n: random.lognormal(0, noise, n), seed + 7)
    )
    seconds = pl.col("pace") * pl.col("luck") * DAY * INDEX / (LENGTH - 1)
    return log.select("case", "activity", "pace", time=later(BEGAN, seconds))


LEVELS = pl.col("priority").replace_strict(PACE) * 10
SIZES = drawn(LOG, lambda random, count: random.uniform(2, 30, count))


@pytest.mark.parametrize("noise", [0.03, 0.1, 0.2, 0.4])
@pytest.mark.parametrize(
    "shown", [pl.col("pace"), pl.format("P{}", "pace"), later(BEGAN, pl.col("pace") * DAY)]
)
def test_a_priority_or_its_due_date_is_taken_however_well_it_sets_the_duration(noise, shown):
    assert taken(report_of(paced(LEVELS, noise).with_columns(pace=shown))) == {"pace"}


@pytest.mark.parametrize("noise", [0.15, 0.4])
@pytest.mark.parametrize("shown", [pl.col("pace"), later(BEGAN, pl.col("pace") * DAY * 1.5).dt.date()])
def test_a_size_or_its_due_day_is_taken(noise, shown):
    assert taken(report_of(paced(SIZES, noise).with_columns(pace=shown))) == {"pace"}


def test_a_decision_is_taken_though_the_rest_of_the_case_follows_from_it():
    verdict = pl.when(ACTIVITY == "Decide").then(
        pl.when(has("Pay")).then(pl.lit("yes")).otherwise(pl.lit("no"))
    )
    assert "verdict" in taken(report_of(LOG.with_columns(verdict=verdict)))


def test_a_telling_name_needs_less_proof_but_some():
    rough = pl.when(CHANCE < 0.3).then(pl.lit("Archive")).otherwise(LAST)
    log = LOG.rename({"priority": "last review"}).drop("clerk")
    assert "segment" in taken(report_of(log.with_columns(segment=rough)))
    assert taken(report_of(log.with_columns(finalStatus=rough))) == {"last review", "customer", "amount"}


def noise(log, count, seed):
    draws = (
        lambda random, cases: random.normal(size=cases),
        lambda random, cases: random.integers(0, 100, cases),
        lambda random, cases: random.integers(0, 5, cases).astype(str).astype(object) + "x",
    )
    return {f"n{each}": drawn(log, draws[each % 3], 1000 * seed + each) for each in range(count)}


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_noise_and_copies_are_not_taken(seed):
    log = claims(600, seed)
    report = report_of(log.with_columns(copy=pl.col("customer") + "!", **noise(log, 60, seed)))
    assert taken(report) == CAUSES


def test_a_column_that_only_tells_old_cases_from_new_is_not_taken():
    era = pl.col("case").str.slice(1).cast(int) // 130
    assert not taken(report_of(paced(20 - 3 * era, 0.3).with_columns(pace=pl.format("E{}", "pace"))))


def test_a_column_that_helps_the_outcome_is_credited_with_it():
    gains = {each.column: each.gains for each in report_of(LOG, outcomes=["Pay"]).taken}
    assert gains["clerk"]["outcome"] > 0.3


def test_without_auto_the_causes_are_only_suggested_even_among_hundreds_of_columns():
    log = LOG.with_columns(x=SECONDS, y=PATH, **noise(LOG, 200, 1))
    cases, report = cases_with_attributes(monitord.read(log), ())
    assert {"priority", "amount", "clerk"} <= {each.column for each in report.suggested} <= CAUSES
    assert cases.events.columns == ["case", "time", "activity"]
    assert not report.facts()


def test_a_named_leak_is_taken_with_a_warning():
    report = report_of(LOG.with_columns(x=SECONDS), "x,auto")
    assert {"x", "amount"} <= taken(report)
    assert next(report.notes()).startswith("warning: 'x' gives away how long the case takes")


def test_a_column_called_auto_is_a_candidate_and_can_be_named():
    log = LOG.with_columns(auto=CHANCE)
    assert taken(report_of(log)) == CAUSES
    assert taken(report_of(log, "Auto")) == {"auto"}


@pytest.mark.parametrize(
    "log",
    [
        claims(30),
        LOG.drop("time"),
        LOG.filter(INDEX == 0),
        LOG.with_columns(time=TIME.min()),
        LOG.with_columns(time=INDEX),
    ],
    ids=["few cases", "no times", "single events", "one moment", "counted times"],
)
def test_every_column_of_an_odd_log_gets_a_verdict(log):
    log = log.with_columns(
        empty=pl.lit(None, pl.String), huge=1e300 * CHANCE, once=pl.when(CHANCE.max() == CHANCE).then(1)
    )
    report = report_of(log)
    judged = [each.column for each in report.taken + report.left_out]
    assert sorted(judged) == sorted([*CAUSES, "empty", "huge", "once"])


def test_leaks_are_found_in_a_log_that_cuts_cases_short_at_both_ends():
    leaks = [
        LEAKS[name] for name in ("variant index", "status", "events", "seconds", "closing time", "time left")
    ]
    log = claims(800).with_columns(**{f"x{place}": each for place, each in enumerate(leaks)})
    assert (
        {"priority", "amount"}
        <= taken(report_of(log.filter(TIME.is_between(TIME.quantile(0.3), TIME.quantile(0.7)))))
        <= CAUSES
    )
