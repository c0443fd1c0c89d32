"""Intentions that a person gives as groups of activities."""

import numpy as np
import polars as pl
import pytest

import monitord
from benchmarks.planted import filtered
from monitord.daemon.retraining.job import Job
from monitord.daemon.retraining.training import do
from monitord.errors import InputError

GROUPS = {"Checking": ["Check", "Audit"], "Money": ["Bill", "Pay"]}
TOML = 'Checking = ["Check", "Audit"]\nMoney = ["Bill", "Pay"]\n'


def orders(count, without=""):
    rng, rows = np.random.default_rng(0), []
    for case in range(count):
        checks = ["Check+start", "Check+complete"] * rng.integers(1, 3) + ["Audit"] * (case % 5 == 0)
        steps = ["Order", *checks, "Bill", *rng.permutation(["Pack", "Label"]), "Ship", "Pay"]
        times = 1_700_000_000 + 3_600 * (case + rng.integers(1, 9, len(steps)).cumsum())
        rows += [
            (str(case), time, step)
            for time, step in zip(times.tolist(), steps, strict=True)
            if step != without
        ]
    log = pl.DataFrame(rows, schema=["case", "time", "activity"], orient="row")
    return log.with_columns(pl.from_epoch("time").dt.replace_time_zone("UTC"))


LOG = orders(60)


def members(model, log=LOG):
    found = log.with_columns(filtered(model, log)).group_by("intention").agg("activity")
    return {name: set(activities) for name, activities in found.rows()}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    file = tmp_path_factory.mktemp("groups") / "intentions.toml"
    file.write_text(TOML)
    monitord.train(LOG, intentions=file).save(file)  # the groups must outlive their file
    return monitord.load(file)


def test_a_group_holds_exactly_its_activities_and_the_rest_is_learned(model):
    found = members(model)
    assert found.pop("Checking") == {"Check+start", "Check+complete", "Audit"}
    assert found.pop("Money") == {"Bill", "Pay"}
    assert found["Order stage"] == {"Order"}
    assert any({"Pack", "Label"} <= each for each in found.values())


def test_a_mapping_gives_the_same_model_as_a_file(model):
    assert monitord.train(LOG, intentions={"intentions": GROUPS}).id == model.id


def test_groups_may_hold_everything_and_part_the_lifecycles_of_an_activity():
    groups = {
        "Early": ["Order", "Check+start"],
        "Late": ["Check+complete", "Audit", "Bill", "Pack", "Label", "Ship", "Pay"],
    }
    assert members(monitord.train(LOG, intentions=groups)) == {
        name: set(each) for name, each in groups.items()
    }


@pytest.mark.parametrize("renamed", [False, True])
def test_retraining_keeps_the_groups_even_if_an_activity_has_gone(model, renamed):
    money = "Cash" if renamed else "Money"
    champion, later = monitord.rename(model, "Money=Cash") if renamed else model, orders(120, without="Audit")
    job = Job("orders", model.columns.model_dump_json(), fewest_cases=10)
    challenger = do(job, monitord.read(later).events, champion).challenger
    assert challenger.training["settings"]["intentions"] == GROUPS
    found = members(challenger, later)
    assert (found["Checking"], found[money]) == ({"Check+start", "Check+complete"}, {"Bill", "Pay"})


def test_the_names_of_groups_prevail_over_those_of_an_old_model(model):
    old = monitord.rename(model, "Checking=Review", "Money=Cash", "Order stage=Money")
    found = members(monitord.train(LOG, intentions=GROUPS, names_from=old))
    assert (found["Money"], found["Order stage"]) == ({"Bill", "Pay"}, {"Order"})
    assert "Checking" in found


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('A = ["Shipp"]', "'A' lists 'Shipp', which is not in the log; did you mean 'Ship'"),
        ('A = ["zzz"]', "its activities include 'Audit', 'Bill'"),
        ('A = ["Pay"]\nB = ["Pay"]', "'Pay' is in both 'A' and 'B'"),
        ('A = ["Check"]\nB = ["Check+start"]', "'Check.start' is in both 'A' and 'B'"),
        ("A = []", "'A' has no activities"),
        ('A = "Pay"', "'A' must be a list of activities"),
        ('[A]\nactivities = ["Pay"]', "'A' must be a list of activities"),
        ('A = [["Pay"]]', "'A' must be a list of activities"),
        ('" " = ["Pay"]', "an intention needs a name"),
        ("", "names no intention"),
        ('Paying out = ["Pay"]', "is not valid TOML.*line 1"),
        ('A = ["Pay"]\nA = ["Bill"]', "is not valid TOML: Cannot overwrite"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, text, complaint):
    (file := tmp_path / "intentions.toml").write_text(text)
    with pytest.raises(InputError, match=complaint):
        monitord.train(LOG, intentions=file)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"intentions": "absent.toml"}, "cannot read absent.toml"),
        ({"method": "tensor"}, "the tensor trainer does not take --intentions"),
        ({"label": "kind"}, "--intentions and --label both"),
        ({"sensors": ["kind"]}, "this log has sensors"),
    ],
)
def test_groups_that_cannot_be_used_are_refused(options, complaint):
    with pytest.raises(InputError, match=complaint):
        monitord.train(LOG.with_columns(kind="activity"), **{"intentions": GROUPS} | options)
