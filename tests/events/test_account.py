"""Every row is an event or is counted, and a loss that changes the picture is refused."""

import random

import polars as pl
import pytest

import monitord
from monitord.errors import InputError
from monitord.events.files.log import Wishes, request_for
from monitord.model import Columns

HEADER = "case,activity,time"


@pytest.fixture
def write(tmp_path):
    def write(name, *lines):
        (tmp_path / name).write_text("\n".join(lines), encoding="utf-8")
        return tmp_path / name

    return write


def rows(count, activity="Pack", case="{}", time="2022-05-06T07:00Z"):
    return [f"{case.format(number)},{activity},{time}" for number in range(count)]


@pytest.mark.parametrize("seed", range(20))
def test_the_account_adds_up(seed):
    pick = random.Random(seed).choice
    cells = [("A", "Pack", 1, 2)] + [
        (pick(["A", "B", " ", None]), pick(["Pack", "Ship", "Poll", None]), pick([1, None]), pick([2, None]))
        for _ in range(pick(range(40)))
    ]
    frame = pl.DataFrame(cells, ["case", "activity", "begun", "time"], orient="row")
    start, ignore = pick(["begun", None]), pick([("Poll",), ()])
    log = monitord.read(frame, start=start, ignore=ignore, allow_loss=True)
    made = [
        bool(time) + bool(start and begun)
        for case, activity, begun, time in cells
        if case in ("A", "B") and activity not in (None, *ignore)
    ]
    account = log.account
    assert account.rows == len(cells) == account.used + sum(account.left_out.values())
    assert (account.used, account.events) == (sum(map(bool, made)), sum(made))
    assert account.events == len(log.events)
    assert account.left_out.get("of ignored activities", 0) == sum(row[1] in ignore for row in cells)
    assert (str(account) in log.notes) == (account.used < len(cells))


def test_the_account_is_one_sentence(write):
    path = write("a.csv", HEADER, *rows(5), *rows(1, case=""), *rows(2, "Poll"))
    assert monitord.read(path, ignore="Poll").notes == [
        "read 8 rows, made 5 events and left out 1 row with nothing in 'case', starting at row 6; "
        "2 rows of ignored activities"
    ]


@pytest.mark.parametrize(
    ("lost", "loss"),
    [
        (rows(20, case=""), "33% of the rows"),
        (rows(20, activity=""), "33% of the rows"),
        (rows(3, "Ship", time=""), "every event of 'Ship'"),
    ],
)
def test_a_loss_that_changes_the_picture_is_refused_until_it_is_allowed(write, lost, loss):
    path = write("a.csv", HEADER, *rows(40), *lost)
    with pytest.raises(InputError, match=f"{loss}.* would be lost.*nothing in.*--allow-loss"):
        monitord.read(path)
    assert len(monitord.read(path, allow_loss=True).events) == 40


@pytest.mark.parametrize("wish", [{"ignore": "Poll"}, {"only": "Pack"}])
def test_rows_passed_over_on_request_are_no_loss(write, wish):
    assert (
        len(monitord.read(write("a.csv", HEADER, *rows(4), *rows(40, "Poll", case="")), **wish).events) == 4
    )


def test_each_file_has_its_columns_found_by_itself(write):
    first = write("a.csv", "Order,action,Date,Time", "1,Pack,2022-05-06,07:00")
    second = write("b.csv", "case:concept:name,concept:name,task,timestamp", "2,Ship,x,2022-05-07 08:00")
    for paths in [first, second], [second, first]:
        events = monitord.read(paths, case="Order").events
        assert events.select("case", "activity", pl.col("time").dt.hour()).rows() == [
            ("1", "Pack", 7),
            ("2", "Ship", 8),
        ]


def test_a_file_that_would_be_lost_and_a_bad_row_are_named(write):
    first = write("a.csv", HEADER, *rows(40))
    with pytest.raises(InputError, match=r"all of \S*b\.csv would be lost"):
        monitord.read([first, write("b.csv", "order,activity,time", *rows(1))])
    with pytest.raises(InputError, match=r"row 2 of \S*b\.csv, column 'time'"):
        monitord.read([first, write("b.csv", HEADER, *rows(1), *rows(1, time="soon"))])


def test_a_file_without_the_sensors_is_named(write):
    with pytest.raises(InputError, match=r"b\.csv has no reading of 'level'"):
        monitord.read(
            [write("a.csv", "time,level", "1,2"), write("b.csv", "time,depth", "2,3")], sensors="level"
        )


def test_a_mark_applies_to_the_text_of_one_file_and_not_to_the_numbers_of_another(write):
    paths = [
        write("a.csv", "time;level", "1;2.125", "2;1.000,5"),
        write("b.jsonl", '{"time": 3, "level": 2.125}'),
    ]
    with pytest.raises(InputError, match="--decimal"):
        monitord.read(paths, sensors="level")
    assert monitord.read(paths, sensors="level", decimal="comma").events["@level"].to_list() == [
        2125,
        1000.5,
        2.125,
    ]


def test_cases_that_a_file_only_numbers_are_its_own(write):
    trace = '<trace><event><string key="concept:name" value="Pack"/></event></trace>'
    for content in f"<log>{trace * 2}</log>", "1 2 3\n4 5":
        assert monitord.read([write("a", content), write("b", content)]).events["case"].n_unique() == 4


def test_a_model_asks_only_for_the_columns_that_it_can_use(write):
    known = Columns(case="Order no", activity=("Step",), time="Day+Clock", attributes=("amount",))
    needs = request_for(Wishes(label="Phase"), known, ()).needs
    assert all(map(needs, ["ORDER_NO", "step", "Day", "Clock", "Amount", "phase", "Case ID", "_SORTING"]))
    assert not any(map(needs, ["Comment", "org:resource"]))
    assert request_for(Wishes(), known).needs("Comment")
    with pytest.raises(InputError, match="the columns are 'Ticket', 'Step', 'time'"):
        monitord.read(write("a.csv", "Ticket,Step,time", "1,Pack,1"), known)
