"""Attributes in the daemon: over a restart, in its metrics, and in the models that it trains."""

import signal

import polars as pl

import monitord
from monitord.daemon.messages.records import Records
from monitord.daemon.retraining.cold_start import _columns
from monitord.daemon.retraining.gathering import decoded
from monitord.events.columns.choice import Wishes
from tests.claims import claims, claims_model, with_due_date
from tests.daemon.test_successors import retrain
from tests.training.test_attributes import LATER, error

LACKING = "monitord_attribute_values_lacking_total"


def lines(log):
    return log.write_ndjson().encode().splitlines()


def records(log):
    return Records([None] * log.height, lines(log))


def test_a_case_keeps_its_attributes_over_a_crash_and_what_it_lacks_is_counted(start, tmp_path):
    claims_model().save(path := tmp_path / "claims.model")
    case = with_due_date(claims(1)).head(3)
    stranger = case.head(1).with_columns(case=pl.lit("b"), customer=pl.lit("new"), amount=pl.lit("much"))
    daemon = start("--model", path).ready()
    daemon.post(lines(case.head(1)) + lines(stranger))
    assert daemon.metric("monitord_events_total") == daemon.metric(LACKING) == 2
    assert daemon.metric(LACKING, attribute="customer", cause="new") == 1
    assert daemon.metric(LACKING, attribute="amount", cause="unreadable") == 1
    daemon.stop(signal.SIGKILL)

    daemon = start("--model", path).ready()
    daemon.post(lines(case["case", "time", "activity"].tail(2)))
    whole, bare = (
        monitord.replay(claims_model(), each).filter(trigger="event")["remaining_seconds"][-1]
        for each in (case, case["case", "time", "activity"])
    )
    assert daemon.get("/api/v1/cases/K0")["remaining_seconds"] == whole != bare
    assert daemon.metric(LACKING, cause="missing") == 6, (
        "three attributes twice; the due date comes only once"
    )


def test_a_challenger_learns_its_champions_attributes_anew():
    champion, renamed = claims_model(), pl.col("customer") + " Ltd"
    recent = with_due_date(claims(900, seed=2)).with_columns(
        renamed, amount=pl.when(case="K5").then(pl.lit("much")).otherwise("amount")
    )
    challenger = retrain(champion, decoded(records(recent), champion.columns, {})).challenger
    assert challenger.columns == champion.columns
    assert challenger.training["attributes"]["taken"][0]["column"] == "due"
    later = LATER.with_columns(renamed)
    assert error(challenger, later) < 0.96 * error(champion, later)


def test_a_first_model_can_choose_its_attributes():
    log = claims(400).with_columns(x=pl.len().over("case"))
    columns = _columns(records(log), {}, Wishes(attributes=("auto",)))
    assert {"priority", "amount"} <= set(columns.attributes) <= {"priority", "amount", "customer", "clerk"}
