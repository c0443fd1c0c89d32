"""The views of one machine and of the fleet, against the log and against what `replay` says of it."""

import itertools
import json
from collections import Counter
from urllib.parse import quote

import numpy as np
import polars as pl
import pytest

import monitord
from monitord import Engine
from monitord.daemon.queries.readings import Extent, retrace
from monitord.events.output.writers import json_lines
from monitord.simulation import plant
from monitord.web.demo.plant import PLANT
from tests.daemon.harness import until
from tests.daemon.stream import Stream
from tests.plants import SENSORS, changed, compressor, compressor_model, long_form

TEMPERATURE, PRESSURE, VIBRATION = pl.col("temperature"), pl.col("pressure"), pl.col("vibration")


def traced(model, log):
    """The readings as the daemon would show them, and the records of their events."""
    events, engine = monitord.read(log, model.columns).events, Engine(model)
    records = engine.process(events).estimates.filter(trigger="event")
    estimator, silence = engine.silence_of(events["case"][0], engine.watermark.now)
    readings = retrace(estimator, silence.at_event, events.tail(Extent.of(model).run), False)
    return readings, records[np.array(readings.indexes) - 1]


def places(spans, *names):
    return {
        place
        for each in spans
        if not names or each.name in names
        for place in range(each.first, each.last + 1)
    }


def outside(sensor):
    """The places of its readings that lie outside the band, and of all that have a band."""
    rows = zip(sensor.places, sensor.values, sensor.expected, sensor.margins, strict=True)
    shares = {place: abs(value - mean) / margin for place, value, mean, margin in rows if mean is not None}
    return {place for place, share in shares.items() if share > 1}, set(shares)


def named(readings, name):
    return next(each for each in readings.sensors if each.name == name)


def agree(readings, records):
    lasting = [each for each in readings.conditions if each.name != "stalled"]
    assert places(lasting) == set(records["condition"].is_not_null().arg_true())
    assert [each.name for each in readings.modes for _ in places([each])] == records["intention"].to_list()
    for sensor in readings.sensors:
        blamed = records["suspects"].str.split(",").list.contains(sensor.name)
        assert places(sensor.conditions) == set(blamed.arg_true())
    assert not readings.differs


def test_on_skab_the_band_holds_normal_readings_and_not_those_flagged_for_their_level(data):
    missed, normal, grounds = Counter(), Counter(), Counter()
    for path in sorted((data / "skab").glob("*/*.csv.gz"))[::8]:
        table = pl.read_csv(path, separator=";", infer_schema_length=None)
        model = monitord.train(table[:400], sensors=table.columns[1:9], time="datetime")
        readings, records = traced(model, table[400:1000])
        agree(readings, records)
        before_the_fault = set(range(table[400:]["anomaly"].arg_max()))
        for sensor in readings.sensors:
            assert sensor.values == pytest.approx(table[400:1000][sensor.name].to_list())
            beyond, judged = outside(sensor)
            assert places(sensor.grounds) & beyond == places(sensor.grounds, "level")
            for place in places(sensor.grounds, "average"):
                assert abs(sensor.averages[place]) >= sensor.average_margins[place]
            missed[sensor.name] += len(beyond & before_the_fault)
            normal[sensor.name] += len(judged & before_the_fault)
            grounds.update(each.name for each in sensor.grounds)
    assert missed.total() / normal.total() < 0.001
    assert {"level", "average"} <= grounds.keys()


@pytest.mark.parametrize(
    ("fault", "sensors", "grounds"),
    [
        ({"vibration": VIBRATION + 1.5}, ["vibration"], "level"),
        ({"temperature": TEMPERATURE + 3}, ["temperature"], "average"),
        (
            {"pressure": PRESSURE + 0.4 * (pl.int_range(pl.len()) % 20 == 0)},
            ["pressure", "current"],
            "relation",
        ),
    ],
)
def test_a_suspect_says_on_which_grounds(fault, sensors, grounds):
    readings, records = traced(compressor_model(), changed(compressor(0.4, seed=5), 200, 500, **fault))
    agree(readings, records)
    spans = [span for name in sensors for span in named(readings, name).grounds]
    assert len(places(spans, grounds)) > len(places(spans)) / 2


@pytest.mark.parametrize("form", [lambda log: log, long_form, lambda log: log.drop("time")])
def test_a_fault_from_before_the_newest_events_is_not_taken_for_the_machines_level(form):
    fleet = [compressor(2, seed, f"C{seed}", offsets=2.0 * (seed - 2)) for seed in range(5)]
    columns = {"sensor_name": "tag"} if form is long_form else {"sensors": SENSORS}
    model = monitord.train(
        form(pl.concat(fleet).drop("mode")), endless=True, settings={"max_leaves": 6}, **columns
    )
    log = changed(compressor(2, 9, "new", offsets=1), 600, 9999, vibration=VIBRATION + 1.5)
    readings, records = traced(model, form(log.drop("mode")))
    assert readings.indexes[-1] > Extent.of(model).run
    sensor = named(readings, "vibration")
    assert np.median(np.subtract(sensor.values, sensor.expected)) == pytest.approx(1.5, abs=0.1)
    assert places(readings.conditions) == set(range(records.height))
    assert records["condition"].null_count() == 0


def test_a_silence_and_a_sensor_that_gives_nothing_are_spans():
    log = changed(compressor(0.3, seed=5), 100, 200, pressure=None)
    readings, records = traced(compressor_model(), pl.concat([log[:300], log[360:]]))
    agree(readings, records)
    assert named(readings, "pressure").places == [*range(100), *range(200, log.height - 60)]
    assert [(each.name, each.last) for each in readings.conditions] == [("missing", 199), ("stalled", 300)]


def test_a_model_that_judges_whole_samples_has_no_bands_and_marks_its_surprises():
    model = compressor_model()
    model = model.replace(
        predictors={name: each for name, each in model.predictors.items() if name != "health"}
    )
    readings, records = traced(model, changed(compressor(0.3, seed=5), 100, 101, vibration=VIBRATION + 30))
    assert not any(each.margins for each in readings.sensors)
    assert 100 in places(readings.conditions) == set(records["deviation"].is_not_null().arg_true())


def test_the_demos_faults_come_and_go_within_a_minute_and_nothing_else_is_raised():
    model, now = PLANT.learn(lambda _: None), 1.8e9
    log = pl.concat(each.events for each in itertools.islice(PLANT.events(now), 12))
    records = monitord.replay(model, log).with_columns(second=pl.col("time").dt.epoch("ms") / 1000 - now)
    first_minute = records.filter(pl.col("second").is_between(0, 60), pl.col("condition").is_not_null())
    gone = first_minute.group_by("condition", "case").agg(pl.max("second")).filter(pl.col("second") < 55)
    assert set(gone["condition"]) == {"unexpected_reading", "frozen", "missing", "stalled"}
    faults = {each.pump: each for each in plant.FAULTS}
    for case, second in records.drop_nulls("deviation").select("case", "second").rows():
        assert (second - faults[case].start) % plant.PERIOD < faults[case].seconds


def test_units_that_wear_out_go_by_the_time_left_at_their_last_reading():
    def unit(number, life):
        wear = np.linspace(0, 1, life) ** 2 + np.random.default_rng(number).normal(0, 0.03, life)
        return pl.DataFrame({"case": f"U{number}", "time": np.arange(life), "wear": wear})

    model = monitord.train(
        pl.concat(unit(n, 80 + 3 * n) for n in range(20)), sensors=["wear"], settings={"max_leaves": 6}
    )
    log, engine = pl.concat(unit(n, 100)[: 10 * n] for n in range(1, 10)).sort("time"), Engine(model)
    records = engine.process(monitord.read(log, model.columns).events).estimates.filter(trigger="event")
    (found,) = engine.worst()
    sound = found.worst.filter(pl.col("conditions").list.len() == 0).sort("rank", descending=True)
    last = dict(records.select("case", "remaining_seconds").rows())
    assert sound.height > 3
    assert sound["remaining_seconds"].to_list() == sorted(last[case] for case in sound["case"])


@pytest.fixture
def fleet(start, tmp_path):
    """A daemon with sixty compressors, of which three are in trouble, and their log."""
    logs = [compressor(0.1, seed, f"C{seed}").drop("mode") for seed in range(60)]
    logs[7] = changed(logs[7], 100, 999, vibration=VIBRATION + 1.5)
    logs[8] = changed(logs[8], 100, 999, pressure=None).with_columns(case=pl.lit("<img src=x>/8"))
    logs[9] = logs[9][:100]
    log = pl.concat(logs).sort("time", maintain_order=True)
    compressor_model().save(tmp_path / "compressor.model")
    daemon = start("--model", tmp_path / "compressor.model").ready()
    daemon.post(json_lines(log).splitlines())
    return daemon, log


def test_the_fleet_is_counted_and_ranked_as_replay_has_it(fleet):
    daemon, log = fleet
    last = monitord.replay(compressor_model(), log).filter(trigger="event").group_by("case").last()
    heard = last.filter(pl.col("case") != "C9")
    found = daemon.get("/api/v1/machines?limit=10")
    assert (found["open"], found["matches"], found["troubled"]) == (60, 60, 3)
    assert found["conditions"] == {"stalled": 1, "unexpected_reading": 1, "missing": 1}
    assert found["suspects"] == {"vibration": 1, "pressure": 1}
    assert Counter({each["name"]: each["machines"] for each in found["modes"]}) == Counter(heard["intention"])
    sound = heard.filter(pl.col("condition").is_null()).sort("anomaly_score", descending=True)
    assert [each["case"] for each in found["machines"][:3]] == ["C9", "C7", "<img src=x>/8"]
    assert [each["anomaly_score"] for each in found["machines"][3:]] == sound["anomaly_score"][:7].to_list()
    assert found["machines"][0]["silent_seconds"] == pytest.approx(44 * 60, abs=60)
    assert daemon.get("/api/v1/machines?search=c5")["matches"] == 11
    assert daemon.get("/api/v1/machines?search=c5&condition=missing")["machines"] == []
    assert daemon.request("/api/v1/machines?condition=odd")[0] == 400
    assert daemon.request("/api/v1/machines/C99")[0] == 404


def test_the_page_leads_from_the_fleet_to_the_sensor_to_blame(fleet, visit):
    daemon, log = fleet
    page = visit(daemon)
    page.get_by_role("link", name="Fleet").click()
    page.sees(".fleet .note", "50 of 60")
    page.get_by_role("button", name="Show more").click()
    page.sees(".fleet .note", "60 of 60")
    page.get_by_role("button", name="Unexpected reading").click()
    page.sees(".fleet .note", "1 of 1")
    page.get_by_role("link", name="C7").click()
    page.sees(".holding .suspect", "vibration")
    lane, own = page.locator(".lane.sensor").first, log.filter(case="C7")["vibration"]
    assert "Flagged for its own level" in lane.inner_text()
    assert float(lane.locator(".reading span").inner_text()) == pytest.approx(own[-1], abs=0.006)
    lane.locator(".track").hover(position={"x": 1, "y": 60})
    page.sees(".lane.sensor .reading", f"vibration{round(own[0], 2):g}")
    assert "Flagged" not in lane.inner_text()


def test_each_worker_of_a_group_answers_for_all_machines(broker, start, tmp_path):
    compressor_model().save(tmp_path / "compressor.model")
    stream = Stream(broker, start, tmp_path / "compressor.model", tmp_path)
    stream.create(2)
    workers = [stream.worker(), stream.worker()]
    log = pl.concat(compressor(0.01, seed, f"C{seed}").drop("mode") for seed in range(6)).sort("time")
    until(lambda: all(each.ready().metric("monitord_partitions") == 1 for each in workers))
    workers[0].post(json_lines(log).splitlines())
    for worker in workers:
        assert worker.get("/api/v1/machines")["open"] == 6
        for (case,), own in log.group_by("case"):
            sensors = worker.get(f"/api/v1/machines/{case}")["readings"]["sensors"]
            assert {each["name"]: each["values"] for each in sensors} == own[SENSORS].to_dict(as_series=False)


def test_cases_of_activities_have_neither_a_machine_nor_a_fleet(start, orders):
    daemon = start("--model", orders.model).ready()
    daemon.post(orders.lines[:1])
    assert daemon.get(f"/api/v1/machines/{quote(json.loads(orders.lines[0])['case'])}") is None
    assert daemon.get("/api/v1/processes")["processes"][0]["machines"] is False
