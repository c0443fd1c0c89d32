import itertools
import random
import tomllib

import numpy as np
import polars as pl
import pytest

import monitord
from monitord.engine import Rules
from monitord.events.cases import Cases
from monitord.training.censoring import with_open_cases
from monitord.training.suggestions.facts import suggestions_of
from monitord.training.suggestions.mining import suggest_rules
from monitord.training.suggestions.occurrences import Occurrences
from monitord.training.suggestions.resources import with_resources
from tests.daemon.harness import monitord as command
from tests.models import START

HOUR = 3600


def invoices(count=600, seed=0, pay="Pay"):
    """One begins every hour. Whoever submits does not approve, and anyone may do the rest."""
    chance, rows = random.Random(seed), []
    for case in range(count):
        time, people = START + case * HOUR, [f"clerk {number}" for number in range(6)]
        submitter, approver = chance.sample(people, 2)
        steps = [("Submit", submitter), *[("Check", None)] * chance.randint(1, 3)]
        approved = [("Approve", approver), (pay, None), ("Archive", None)]
        for activity, who in steps + (approved if chance.random() < 0.7 else [("Reject", None)]):
            rows.append((f"c{case}", time, activity, who or chance.choice(people)))
            time += chance.randint(2 * HOUR, 40 * HOUR)
    log = pl.DataFrame(rows, schema=["case", "time", "activity", "org:resource"], orient="row")
    return log.sort("time").with_columns(pl.from_epoch("time"))


def cut(log):
    return log[log.height // 4 : -log.height // 4]


def suggested(frame):
    log = with_resources(monitord.read(frame))
    return suggest_rules(with_open_cases(Cases.of(log.events, log.columns)))


def rules(frame):
    return [{key: value for key, value in each.rule.items() if key != "name"} for each in suggested(frame)]


def of_traces(traces):
    rows = [(f"c{case}", step) for case, trace in enumerate(traces) for step in trace]
    return pl.DataFrame(rows, schema=["case", "activity"], orient="row")


@pytest.mark.parametrize("log", [invoices(), cut(invoices(1200))], ids=["whole", "cut at both ends"])
def test_the_rules_of_a_process_are_found_and_those_that_follow_are_not(log):
    found = rules(log)
    assert {"never": "Pay", "without": "Approve"} in found
    assert {"separate": ["Submit", "Approve"], "by": "org:resource"} in found
    assert {"at_most": 1, "of": "Pay"} in found
    assert {"after": "Approve", "expect": "Pay", "within": "3d"} in found
    assert [each for each in found if "never_both" in each] == [{"never_both": ["Approve", "Reject"]}]
    assert {"never": "Archive", "without": "Approve"} not in found
    assert not any(each.get("without") == "Submit" or each.get("of") in ("Submit", "Check") for each in found)
    assert sum("separate" in each for each in found) == 1


def with_stages(log):
    both = pl.concat([log.with_columns(lifecycle=pl.lit(stage)) for stage in ("start", "complete")])
    return both.sort("time", maintain_order=True)


def broken(model, log):
    settings = Rules(rules=[each.rule for each in suggestions_of(model.training)])
    return monitord.replay(model, log, rules=settings).filter(deviation="rule_broken")


@pytest.mark.parametrize(
    "log",
    [invoices(300), with_stages(invoices(300)), invoices()[:2000]],
    ids=["whole", "with a lifecycle", "cut short"],
)
def test_the_training_log_breaks_no_suggested_rule_and_a_second_payment_does(log):
    model = monitord.train(log)
    assert len(suggestions_of(model.training)) > 8
    assert broken(model, log).is_empty()
    twice = pl.concat([log, log.filter(activity="Pay")[-1]]).sort("time", maintain_order=True)
    assert "Pay at most once" in broken(model, twice)["rule"]


def test_only_cases_that_began_before_the_log_break_its_rules_and_they_are_counted():
    log = cut(invoices())
    model = monitord.train(log)
    found = broken(model, log)
    assert set(found["case"]).isdisjoint(log.filter(activity="Submit")["case"])
    assert dict(found["rule"].value_counts().rows()) == {
        each.rule["name"]: each.excused for each in suggestions_of(model.training) if "without" in each.rule
    }


def test_one_case_is_enough_to_break_a_rule():
    log = invoices()
    paid = log.filter(activity="Pay")["case"][200]
    found = rules(log.filter((pl.col("case") != paid) | (pl.col("activity") != "Approve")))
    assert {"never": "Pay", "without": "Approve"} not in found
    found = rules(log.filter((pl.col("case") != paid) | ~pl.col("activity").is_in(["Pay", "Archive"])))
    assert not any(each.get("after") == "Approve" for each in found)


def test_there_is_no_separation_without_a_resource():
    for log in (
        invoices().drop("org:resource"),
        invoices().with_columns(pl.lit(None, pl.String).alias("org:resource")),
    ):
        assert rules(log)
        assert not any("separate" in each for each in rules(log))


def test_an_activity_that_replaced_another_does_not_exclude_it():
    traces = [["Open", "Fax" if case < 300 else "Mail", "Close"] for case in range(600)]
    assert not any("never_both" in each for each in rules(of_traces(traces)))


def test_a_start_and_its_end_are_one_step():
    found = rules(with_stages(invoices()))
    assert {"never": "Pay", "without": "Approve"} in found
    assert {"at_most": 1, "of": "Pay"} in found


@pytest.mark.parametrize("seed", range(3))
def test_chance_gives_no_rule_about_a_pair(seed):
    chance = random.Random(seed)
    names, weights = [f"a{number}" for number in range(150)], 1 / np.arange(1, 151)
    traces = [chance.choices(names, weights, k=chance.randint(3, 30)) for _ in range(1000)]
    assert [each for each in rules(of_traces(traces)) if "at_most" not in each] == []


def test_pairs_are_counted_as_a_plain_loop_would():
    chance = random.Random(0)
    traces = ["".join(chance.choices("abcde", k=chance.randint(1, 8))) for _ in range(200)]
    log = monitord.read(of_traces(traces))
    pairs = Occurrences(Cases.of(log.events, log.columns)).pairs(np.arange(200) % 3 > 0)
    for (i, a), (j, b) in itertools.product(enumerate("abcde"), repeat=2):
        both = [each for number, each in enumerate(traces) if number % 3 and a in each and b in each]
        assert pairs.both[i, j] == len(both)
        assert pairs.preceded[i, j] == sum(each.find(a) < each.find(b) for each in both)
        assert pairs.followed[i, j] == sum(each.rfind(a) < each.rfind(b) for each in both)


@pytest.mark.takes(8)
def test_train_names_the_best_and_inspect_prints_all_as_toml(tmp_path):
    pay = 'Pay "now" \\ \n[x]\x7f\x1b[2J\u202e é' + "y" * 100
    invoices(300, pay=pay).write_parquet(log := tmp_path / "log.parquet")
    said = command("train", log, "-o", model := tmp_path / "m.model").stdout
    assert "Submit and Approve by different people" in said
    printed = command("inspect", model, "--rules").stdout
    assert printed.replace("\n", "").isprintable()
    tables = tomllib.loads(printed)["cases"]["rules"]
    assert tables == [each.rule for each in suggestions_of(monitord.load(model).training)]
    assert len(Rules(rules=tables).rules) == len(tables)
    assert any(each.get("never") == pay for each in tables)
