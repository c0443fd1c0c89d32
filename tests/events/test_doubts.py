"""Where two readings of a column fit, the data decides, or the error names the flag that does."""

import unicodedata

import numpy as np
import polars as pl
import pytest

import monitord
from monitord.errors import InputError
from monitord.events.files.log import Wishes
from monitord.events.messages.decoder import Decoder
from monitord.events.messages.publishing import encode_log
from monitord.hmm.observations import Vocabulary
from monitord.model import Columns


@pytest.fixture
def read(tmp_path):
    def read(*lines, known=None, **wishes):
        (tmp_path / "log.csv").write_text("\n".join(lines), encoding="utf-8")
        return monitord.read(tmp_path / "log.csv", known, **wishes)

    return read


def steps(log, case="A"):
    return " ".join(log.events.filter(case=case)["activity"])


NEWEST_FIRST = "case,activity,time", "A,ship,3", "A,pack,1", "A,pick,1"


def test_other_cases_show_whether_ties_run_backwards_too(read):
    turned = read(*NEWEST_FIRST, "B,pack,2", "B,pick,1")
    assert steps(turned) == "pick pack ship"
    assert steps(read(*NEWEST_FIRST, "B,pick,2", "B,pack,1")) == "pack pick ship"
    assert steps(read(*NEWEST_FIRST, known=turned.columns)) == "pick pack ship"
    forwards = "case,activity,time", "A,pick,1", "A,pack,1", "A,ship,3"
    assert steps(read(*forwards, known=turned.columns)) == "pick pack ship"


def test_ties_that_nothing_settles_need_the_flag(read):
    with pytest.raises(InputError, match=r"newest first.*--order reversed"):
        read(*NEWEST_FIRST)
    assert steps(read(*NEWEST_FIRST, order="reversed")) == "pick pack ship"
    assert steps(read(*NEWEST_FIRST, order="file")) == "pack pick ship"


@pytest.mark.parametrize(("name", "order"), [("Sorting", None), ("position", "Position")])
def test_a_column_orders_ties_by_number(read, name, order):
    lines = f"case,activity,time,{name}", "A,pack,1,10", "A,pick,1,9", "A,ship,2,1"
    log = read(*lines, order=order)
    assert steps(log) == steps(read(*lines, known=log.columns)) == "pick pack ship"
    assert steps(read(*lines, order="file")) == "pack pick ship"


@pytest.mark.parametrize("rounded", ["7.12346E+14", "7,12346E+14", "1E+12"])
def test_rounded_ids_are_refused(read, rounded):
    lines = "case;activity", "12E45;a", f"{rounded};a"
    with pytest.raises(InputError, match=r"rounded.*--allow-loss"):
        read(*lines)
    assert len(read(*lines, allow_loss=True).events) == 2


@pytest.mark.parametrize("numbers", [("1", "2", "1", "2"), ("e7", "e9", "e3", "e4")])
def test_an_events_number_is_not_its_activity(read, numbers):
    cells = zip("AABB", numbers, ["pick", "pack"] * 2, strict=True)
    assert steps(read("case,event,action", *map(",".join, cells))) == "pick pack"


def test_a_usual_name_that_its_values_belie_needs_a_flag(read):
    with pytest.raises(InputError, match=r"number the events.*--activity"):
        read("case,event,what", *(f"{row // 3},{row},pick" for row in range(30)))
    lines = "case,activity,time,booked", "A,pick,40,2022-05-06", "A,pack,7,2022-05-07"
    with pytest.raises(InputError, match=r"durations.*--time"):
        read(*lines)
    assert steps(read(*lines, time="time")) == "pack pick"


@pytest.mark.parametrize("durations", [("40", "7"), ("00:40:00", "00:07:00"), ("4 min", "1 min")])
def test_a_duration_is_not_the_time(read, durations):
    lines = f"A,pick,{durations[0]},2022-05-06", f"A,pack,{durations[1]},2022-05-07"
    assert read("case,activity,Time,Event Time", *lines).columns.time == "Event Time"


@pytest.mark.parametrize("name", ["lifecycle_id", "registration_type"])
def test_a_lifecycle_is_known_by_its_name_or_its_values(read, name):
    assert steps(read(f"case,activity,{name}", "A,x,start", "A,x,complete")) == "x+start x+complete"


def test_names_that_look_the_same_are_one(read):
    name = "Größe prüfen"
    spellings = name, unicodedata.normalize("NFD", name), name.replace(" ", "\xa0"), f"{name}\u200b"
    log = read("case,Ta\u0308tigkeit", *(f"A,{each}" for each in spellings), activity="Tätigkeit")
    assert set(log.events["activity"]) == {name}
    messages = [f'{{"case": "A", "Tätigkeit": "{each}"}}'.encode() for each in spellings]
    for copies in 1, 100:
        assert set(Decoder(log.columns).decode(messages * copies).batch["activity"]) == {name}
    assert Vocabulary(["a", spellings[1]]).codes(pl.Series([name])).tolist() == [1]


def levels(read, cells, other="1", **options):
    log = read("level;other", *(f"{cell};{other}" for cell in cells), sensors="level,other", **options)
    return log.events["@level"].to_list()


@pytest.mark.parametrize(
    ("cells", "options", "numbers"),
    [
        (["2.500", "3.100,25", "2.500-"], {}, [2500, 3100.25, -2500]),
        (["2.500", "1.000.000"], {}, [2500, 1e6]),
        (["2,500", "3,100.25"], {}, [2500, 3100.25]),
        (["2,500", "7"], {"other": "0,5"}, [2.5, 7]),
        (["2.500", "7"], {}, [2.5, 7]),
        (["2.500", "0.25"], {"other": "0,5"}, [2.5, 0.25]),
        (["2.500", "2,500", "2.5"], {"decimal": "comma"}, [2500, 2.5, 2.5]),
        (["2.500", "2,500", "2,5"], {"decimal": "point"}, [2.5, 2500, 2.5]),
        (["2.5", "Offline", "3.5"], {}, [2.5, None, 3.5]),
        (["2", "-", "?", "\\N"], {}, [2, None, None, None]),
        (["2", "-999", "-999,0", "kaputt"], {"missing": ["-999", "kaputt"]}, [2, None, None, None]),
        (["2", "3", "-999"], {"missing": ""}, [2, 3, -999]),
        (["-900", "-999", "400"], {}, [-900, -999, 400]),
    ],
)
def test_numbers_are_read_as_the_data_or_a_flag_says(read, cells, options, numbers):
    assert levels(read, cells, **options) == numbers


@pytest.mark.parametrize(
    ("cells", "other", "flag"),
    [
        (["2,500", "7"], "1", "--decimal"),
        (["2.500", "2,5"], "1", "--decimal"),
        (["2.500", "7"], "0,5", "--decimal"),
        (["970", "1.030"], "1", "--decimal"),
        (["2", "3", "-999.0"], "1", "--missing=-999"),
        (["2", "3", "65535"], "1", "--missing=65535"),
    ],
)
def test_numbers_in_doubt_are_refused(read, cells, other, flag):
    with pytest.raises(InputError, match=flag):
        levels(read, cells, other)


def test_a_remembered_mark_settles_only_what_a_file_leaves_in_doubt(read, tmp_path):
    known = read("level;x", "1.000,5;1", sensors="level").columns
    assert read("level;x", "2.500;1", known=known).events["@level"].to_list() == [2500]
    assert read("level;x", "2.500;1", "2.5;1", known=known).events["@level"].to_list() == [2.5, 2.5]
    published = encode_log(tmp_path / "log.csv", Wishes(), known).values
    assert Decoder(known).decode(published).batch["@level"].to_list() == [2.5, 2.5]
    assert monitord.read(pl.DataFrame({"level": [2.125]}), known).events["@level"].to_list() == [2.125]
    assert read('{"level": 2.125}', known=known).events["@level"].to_list() == [2.125]


@pytest.mark.parametrize("numbers", [1, 5000])
def test_a_json_number_is_never_reread_by_a_mark(numbers):
    columns = Columns(sensors=("x",), numeric=("x",), notation={"decimal": "comma"})
    messages = [b'{"x": 2.125}'] * numbers + [b'{"x": "2.125"}', b'{"x": "2,125"}']
    assert Decoder(columns).decode(messages).batch["@x"].to_list() == [2.125] * numbers + [2125, 2.125]


def test_a_monitor_reads_messages_as_its_model_read_the_file():
    values = np.random.default_rng(0).normal(np.repeat([1200, 3400] * 3, 30), 20)
    texts = [f"{value:,.{row % 2}f}".translate({44: 46, 46: 44}) for row, value in enumerate(values)]
    texts[7] = texts[70] = "-9999"
    frame = pl.DataFrame({"time": np.arange(len(texts)) * 60 + 1_700_000_000, "level": texts})
    model = monitord.train(frame, sensors="level", missing="-9999")
    assert monitord.read(frame, model.columns).events["@level"].to_numpy() == pytest.approx(
        np.where(np.isin(np.arange(180), [7, 70]), np.nan, values), abs=0.5, nan_ok=True
    )
    monitor = monitord.Monitor(model)
    live = [monitor.update(row)["intention"] for row in frame.iter_rows(named=True)]
    assert live == monitord.replay(model, frame).filter(trigger="event")["intention"].to_list()
    assert len(set(live)) == 2
