"""Attributes as features: what they gain, and how a model does without them."""

from datetime import date, time

import msgspec
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import monitord
from monitord.cli.words import in_words
from monitord.engine import Engine
from monitord.errors import InputError
from monitord.events.cases import Cases
from monitord.model import Model
from monitord.model.model import _hash
from monitord.predictors.features.feature import Feature
from monitord.predictors.features.values import Features
from monitord.training.attributes.encoding import encode
from monitord.training.trace import feature_values
from tests.claims import DAY, claims, claims_model, drawn, with_due_date

LATER = with_due_date(claims(500, seed=1, first=800))
ATTRIBUTES = ["due", "customer", "amount", "clerk"]


def error(model, log):
    estimates = monitord.replay(model, log).filter(trigger="event")
    left = (pl.col("time").last().over("case") - pl.col("time")).dt.total_seconds()
    return estimates.select((pl.col("remaining_seconds") - left).abs().filter(left > 0).mean()).item()


def test_each_column_is_read_as_what_it_is():
    kinds = {name: each.kind for name, each in claims_model().attributes.items()}
    assert kinds == {"due": "date", "customer": "category", "amount": "number", "clerk": "category"}


def test_attributes_cut_the_error_on_later_cases_and_the_rare_customers_count():
    without_customers = error(claims_model("due,amount,clerk"), LATER)
    assert error(claims_model(), LATER) < 0.95 * without_customers < 0.9 * error(claims_model(None), LATER)


def test_plain_training_gives_the_model_of_the_bare_log_and_names_what_would_help(caplog):
    log = claims(300)
    bare, whole = (
        monitord.train(each, settings={"max_leaves": 1}) for each in (log["case", "time", "activity"], log)
    )
    assert whole.to_bytes() == bare.to_bytes()
    assert "'priority'" in caplog.text
    assert "--attributes auto" in caplog.text


def test_a_stored_model_tells_what_was_taken_and_left_out():
    log = claims(300).with_columns(x=pl.len().over("case"))
    model = monitord.train(log, attributes="auto", settings={"max_leaves": 1})
    words = in_words(Model.from_bytes(model.to_bytes()))
    assert "  priority: time left " in words
    assert "  x: gives away how many events the case has" in words


def test_without_its_attributes_a_model_is_about_as_good_as_one_that_never_had_them(caplog):
    assert error(claims_model(), LATER.drop(ATTRIBUTES)) < 1.06 * error(claims_model(None), LATER)
    assert error(claims_model(), LATER.drop("customer")) < 1.06 * error(
        claims_model("due,amount,clerk"), LATER
    )
    assert f"'due' is missing from 500 of {LATER.height:,} events" in caplog.text


def test_new_and_unreadable_values_count_as_missing_and_are_noted(caplog):
    odd = LATER.with_columns(customer=pl.lit("new"), clerk=1, amount=pl.lit("much"), due=pl.lit("soon"))
    estimates = monitord.replay(claims_model(), odd)
    notes = caplog.text
    assert_frame_equal(estimates, monitord.replay(claims_model(), LATER.drop(ATTRIBUTES)))
    assert all(f"{name!r} has a value that training never saw" in notes for name in ("customer", "clerk"))
    assert all(f"{name!r} cannot be read" in notes for name in ("amount", "due"))


def test_a_log_like_the_training_log_gets_no_note(caplog):
    model = claims_model()
    caplog.clear()
    monitord.evaluate(model, with_due_date(claims(100)))
    assert not caplog.text


def test_a_monitor_takes_an_event_whatever_its_attributes_hold():
    monitor = monitord.Monitor(claims_model())
    event = {"case": "a", "time": "2024-01-01T00:00:00Z", "activity": "Register"}
    assert (
        monitor.update(event | {"amount": "much", "customer": "x" * 5000, "clerk": 1, "due": [1]})["index"]
        == 1
    )
    causes = {"amount": "unreadable", "customer": "missing", "clerk": "new", "due": "missing"}
    assert monitor.lacking == dict.fromkeys(causes.items(), 1)


def test_a_few_stray_words_leave_an_attribute_numeric():
    log = claims(100).with_columns(amount=pl.when(case="K3").then(pl.lit("unknown")).otherwise("amount"))
    assert monitord.read(log, attributes="amount").columns.numeric == ("amount",)


def test_features_equal_their_definitions_and_a_date_nears_in_silence():
    model, attributes = claims_model(), claims_model().attributes
    cases = Cases.of(monitord.read(LATER, model.columns).events, model.columns)
    due, table = pl.col("@due").str.to_datetime(time_zone="UTC").first(), attributes["customer"]
    definitions = {
        Feature("until", "@due"): (due - pl.col("time")).dt.total_seconds(),
        Feature("value", "@amount"): pl.col("@amount"),
        Feature("is", "@clerk", attributes["clerk"].values[0]): pl.col("@clerk")
        == float(attributes["clerk"].values[0]),
        Feature("statistic", "@customer", "time"): pl.col("@customer").replace_strict(
            table.values, table.statistics["time"], default=0
        ),
    }
    known = [Feature("known", each.source) for each in definitions]
    names, values = feature_values(model, cases, [*definitions, *known])
    for (feature, definition), flag in zip(definitions.items(), known, strict=True):
        shown = values[names.index(flag)] == 1
        expected = cases.events.select(definition.over("case").cast(float)).to_series().to_numpy()
        assert 0.7 < shown.mean() < 0.9, "training hides a few"
        assert values[names.index(feature), shown] == pytest.approx(expected[shown], rel=1e-4, abs=1e-4)
    until, waits = names.index(Feature("until", "@due")), np.full(values.shape[1], DAY)
    later = Features(names, model).after(values, waits * 0, waits)
    assert later[until] == pytest.approx(values[until] - DAY)


def test_trees_learn_from_statistics_that_have_not_seen_their_own_case():
    log = claims(600)
    log = log.with_columns(
        noise=pl.format("N{}", drawn(log, lambda random, count: random.integers(0, 200, count)))
    )
    read = monitord.read(log, attributes="noise")
    attributes, cases = encode(Cases.of(read.events, read.columns), ())
    model = claims_model(None).replace(columns=read.columns, attributes=attributes)
    feature, known = Feature("statistic", "@noise", "time"), np.isfinite(cases.remaining)

    def correlation(cases):
        names, values = feature_values(model, cases, [feature])
        return np.corrcoef(values[names.index(feature), known], np.sqrt(cases.remaining[known]))[0, 1]

    assert abs(correlation(cases)) < 0.1 < 0.3 < correlation(Cases.of(read.events, read.columns))


def test_attributes_survive_restarts_and_take_one_number_each():
    model, store, parts = Model.from_bytes(claims_model().to_bytes()), {}, []
    events = monitord.read(LATER, model.columns).events.head(400)
    for part in events.iter_slices(37):
        engine = Engine.restore(store, model)
        parts.append(engine.process(part).estimates)
        store = {key: value for key, value in (store | engine.changes()).items() if value is not None}
    assert_frame_equal(pl.concat(parts), Engine(claims_model()).process(events).estimates, check_exact=True)
    kept = [each.source for each in Features(model.features, model).kept if each.source.startswith("@")]
    assert len(kept) == len(set(kept)) > 0


def test_a_category_is_carried_to_another_model_by_its_name():
    old, table = claims_model(), claims_model().attributes["customer"]
    fewer = table.replace(values=table.values[:0:-1], statistics={})
    new = claims_model(None).replace(columns=old.columns, attributes={"customer": fewer})
    before, after = (Features([Feature("known", "@customer")], each) for each in (old, new))
    carried = after.carried(before, np.array([[0], [1], [np.nan]], np.float32))
    assert carried[:, 0].tolist() == [-1, fewer.values.index(table.values[1]), -1]


@pytest.mark.parametrize("change", [{"values": ["a"], "flagged": 0}, {"statistics": {}}, {"kind": "number"}])
def test_a_model_whose_attribute_does_not_fit_its_trees_is_refused(change):
    content = claims_model().model_dump()
    content["attributes"]["customer"] |= change
    with pytest.raises(InputError, match="not a valid model"):
        Model.from_bytes(
            msgspec.json.encode({"monitord_format": 2, "hash": _hash(content), "model": content})
        )


def odd_columns(height):
    random = np.random.default_rng(0)

    def among(*values, dtype=None):
        return pl.Series(values, dtype=dtype, strict=False).gather(random.integers(len(values), size=height))

    return {
        "*": among("a", "b", None),
        "^x.*$": among("1", "2,5", "(3)"),
        "": among(" ", "x" * 2000, "\0", "é"),
        "a,b+c": among(1e308, -1e308, float("inf"), float("nan"), 0.0),
        "far": among("0001-01-01", "9999-12-31", "2024-02-30", *["2024-01-01"] * 40),
        "either": among("03/04/2024", "04/03/2024"),
        "epoch": among(1.7e9, 1.7e12, 20240101.0, 1e300),
        "flag": among(True, False, None),
        "nothing": among(None),
        "clock": among(time(1), time(2)),
        "day": among(date(2024, 1, 1), date(1960, 1, 1), None),
        "enum": among("a", "b", dtype=pl.Categorical),
        "decimal": among(1, 2).cast(pl.Decimal(10, 2)),
        "big": among(2**63, 2**63 + 1, dtype=pl.UInt64),
    }


@pytest.mark.parametrize("kind", ["activities", "no times", "sensors", "stream"])
@pytest.mark.parametrize("wish", ["plain", "auto", "named"])
def test_no_odd_column_stops_training_or_replay(kind, wish):
    log, options = claims(60)["case", "time", "activity"], {"settings": {"max_leaves": 2}}
    if kind == "sensors":
        log, options["sensors"] = (
            log.select("case", "time", level=pl.col("activity").str.len_bytes()),
            "level",
        )
    if kind == "stream":
        log = log.with_columns(case=pl.lit("all"))
    odd = odd_columns(log.height)
    log = log.drop("time" if kind == "no times" else []).hstack(
        [each.alias(name) for name, each in odd.items()]
    )
    attributes = {"plain": None, "auto": "auto", "named": [name for name in odd if name]}[wish]
    model = Model.from_bytes(monitord.train(log, attributes=attributes, **options).to_bytes())
    assert monitord.replay(model, log).filter(trigger="event").height == log.height
