import json

import polars as pl
import pytest

import monitord
from monitord.units import DAY
from tests.claims import claims, claims_model, with_due_date
from tests.command import monitord as command
from tests.loans import loans, loans_model

ENDS = ("Archive", "Reject")


def by_kind(found):
    return {each["kind"]: each for each in found["kinds"]}


@pytest.mark.takes(5)
def test_the_counts_are_those_of_the_log_itself(tmp_path):
    log = with_due_date(claims(60, seed=1))
    (config := tmp_path / "config.toml").write_text(
        f"[cases]\ndeadline_seconds = {8 * DAY}\nend_activities = {list(ENDS)}\nidle_seconds = 1e9\n"
        "[alerts.severity]\nstalled = 'none'"
    )
    found = monitord.dry_run(claims_model(), log, config)
    took = log.group_by("case").agg(seconds=(pl.max("time") - pl.min("time")).dt.total_seconds())
    late = took.filter(pl.col("seconds") > 8 * DAY).height
    kinds, (misses,) = by_kind(found), found["misses"]
    risk = kinds["deadline_at_risk"]
    assert kinds["deadline_missed"]["alerts"] == misses["misses"] == late > 5
    assert (kinds["deadline_missed"]["severity"], "stalled" in kinds) == ("critical", False)
    assert risk["came_true"] + risk["did_not"] == risk["alerts"]
    assert 0 < late - misses["without_warning"] <= risk["came_true"]
    assert 0 <= risk["warning_seconds"]["least"] < risk["warning_seconds"]["most"] <= 8 * DAY
    assert found["per_day"] * (log["time"].max() - log["time"].min()).total_seconds() / DAY == pytest.approx(
        found["alerts"]
    )


def test_stalls_are_judged_and_a_crowd_is_one_alert(orders, tmp_path):
    def event(case, day, activity="order"):
        return {"case": case, "activity": activity, "time": f"2024-01-{day:02}T00:00:00Z"}

    events = [event("goes on", 1), event("never", 1), event("goes on", 3, "check"), event("cut short", 7)]
    events += [event(str(case), 9, "dance") for case in range(30)]
    pl.DataFrame(events).write_csv(log := tmp_path / "log.csv")
    (config := tmp_path / "config.toml").write_text(f"cases.idle_seconds = {7 * DAY}")
    arguments = "alerts", "--dry-run", orders.model, log, "-c", config
    found = json.loads(command(*arguments, "--json").stdout)
    stalled, odd = by_kind(found)["stalled"], by_kind(found)["unknown_activity"]
    assert [stalled[each] for each in ("alerts", "came_true", "did_not", "cut_short")] == [4, 1, 1, 2]
    assert [odd[each] for each in ("alerts", "summaries", "summarised")] == [1, 1, 30]
    assert found["busiest_day"] == {"day": "2024-01-01", "alerts": 2}
    assert "Never went on: 1; went on: 1; cut short by the log: 2" in command(*arguments).stdout


@pytest.mark.takes(5)
def test_a_warning_of_an_outcome_comes_true_with_that_outcome(tmp_path):
    log = loans(60, seed=1)
    (config := tmp_path / "config.toml").write_text(
        "[cases]\nunwanted_outcomes = ['decline']\noutcome_risk = 0.7"
    )
    found = monitord.dry_run(loans_model(), log, config)
    rules = monitord.Rules(unwanted_outcomes=("decline",), outcome_risk=0.7)
    warned = set(monitord.replay(loans_model(), log, rules=rules).filter(deviation="outcome_at_risk")["case"])
    declined = set(log.filter(activity="decline")["case"])
    assert by_kind(found)["outcome_at_risk"]["came_true"] == len(warned & declined) > 5
    assert found["misses"][0]["without_warning"] == len(declined - warned)


def test_a_miss_is_true_if_its_case_went_on(orders, tmp_path):
    steps = [("goes on", 1, "order"), ("abandoned", 1, "order"), ("comes back", 1, "order")]
    steps += [("goes on", 4, "check"), ("comes back", 20, "check"), ("cut short", 17, "order")]
    events = [(case, f"2024-01-{day:02}T00:00:00Z", activity) for case, day, activity in steps]
    pl.DataFrame(events, ["case", "time", "activity"], orient="row").write_csv(log := tmp_path / "log.csv")
    (config := tmp_path / "config.toml").write_text(
        f"[cases]\nidle_seconds = {7 * DAY}\ndeadline_seconds = {2 * DAY}"
    )
    said = command("alerts", "--dry-run", orders.model, log, "-c", config).stdout
    # The case that comes back is overdue once more.
    assert "Went on past the deadline: 3; had ended or been abandoned: 1; cut short by the log: 1" in said
