import json
import random
import sqlite3
from contextlib import closing
from xml.etree.ElementTree import Element, SubElement, tostring

import pytest
from polars.testing import assert_frame_equal

from monitord import api
from monitord.errors import InputError
from monitord.events.columns.choice import Wishes
from monitord.events.files.log import read_log
from monitord.events.files.table import Request
from monitord.events.files.tables import read_table
from monitord.events.messages.decoder import Decoder
from monitord.events.messages.publishing import encode_log
from monitord.events.notation import FileForm

EPOCH = "1970-01-01T00:00:00Z"


def at(hour):
    return f"2025-06-02T{hour:02}:00:00Z"


OBJECTS = {
    "p1": ("parcel", [("state", "lost", at(12)), ("state", "new", EPOCH), ("fee", "4", at(10))]),
    "p2": ("parcel", [("state", "new", EPOCH)]),
    "v1": ("van", []),
}
EVENTS = [("Load", at(9), ["p1", "p2", "v1"]), ("Fuel", at(10), ["v1"]), ("Drop", at(10), ["p1", "p1"])]
PARCELS = [("p1", "Load", "new", None), ("p2", "Load", "new", None), ("p1", "Drop", "new", "4")]


def as_json(path, events, objects):
    document = {
        "objectTypes": [],
        "objects": [
            {
                "id": key,
                "type": kind,
                "attributes": [{"name": n, "value": v, "time": t} for n, v, t in values],
            }
            for key, (kind, values) in objects.items()
        ],
        "events": [
            {"id": f"e{n}", "type": kind, "time": time, "relationships": [{"objectId": key} for key in keys]}
            for n, (kind, time, keys) in enumerate(events)
        ],
    }
    path.write_text(json.dumps(document, indent=1))


def as_xml(path, events, objects):
    log = Element("log")
    _, of_objects, of_events = (SubElement(log, tag) for tag in ("object-types", "objects", "events"))
    for key, (kind, values) in objects.items():
        attributes = SubElement(SubElement(of_objects, "object", id=key, type=kind), "attributes")
        for name, value, time in values:
            SubElement(attributes, "attribute", name=name, time=time).text = value
    for n, (kind, time, keys) in enumerate(events):
        related = SubElement(SubElement(of_events, "event", id=f"e{n}", type=kind, time=time), "objects")
        for key in keys:
            SubElement(related, "relationship", {"object-id": key})
    path.write_bytes(tostring(log))


def as_sqlite(path, events, objects):
    tables = {
        "event(ocel_id, ocel_type)": [(f"e{n}", each[0]) for n, each in enumerate(events)],
        "object(ocel_id, ocel_type)": [(key, each[0]) for key, each in objects.items()],
        "event_object(ocel_event_id, ocel_object_id)": [
            (f"e{n}", key) for n, each in enumerate(events) for key in each[2]
        ],
        "event_map_type(ocel_type, ocel_type_map)": [(kind, kind) for kind in {each[0] for each in events}],
        "object_map_type(ocel_type, ocel_type_map)": [("parcel", "Parcel")],
        "object_Parcel(ocel_id, ocel_time, ocel_changed_field, state, fee)": [
            (
                key,
                time,
                None if time == EPOCH else name,
                *((value, None) if name == "state" else (None, value)),
            )
            for key, (_, values) in objects.items()
            for name, value, time in values
        ],
    }
    for n, (kind, time, _) in enumerate(events):
        tables.setdefault(f"event_{kind}(ocel_id, ocel_time)", []).append((f"e{n}", time))
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA journal_mode = WAL")
        for table, rows in tables.items():
            database.execute(f"CREATE TABLE {table}")
            database.executemany(f"INSERT INTO {table} VALUES ({','.join('?' * len(rows[0]))})", rows)
        database.commit()


def as_version_1(path, events, objects):
    document = {
        "ocel:events": {
            f"e{n}": {"ocel:activity": kind, "ocel:timestamp": time, "ocel:omap": keys}
            for n, (kind, time, keys) in enumerate(events)
        },
        "ocel:objects": {key: {"ocel:type": kind} for key, (kind, _) in objects.items()},
    }
    path.write_text(json.dumps(document))


def as_csv(path, events, objects):
    lines = ["ocel:activity,ocel:timestamp,ocel:type:parcel,ocel:type:van"]
    for kind, time, keys in events:
        lists = [[key for key in keys if objects[key][0] == each] for each in ("parcel", "van")]
        lines.append('{},{},"{}","{}"'.format(kind, time, *lists))
    path.write_text("\n".join(lines))


VERSION_2 = [as_json, as_xml, as_sqlite]
ALL = [*VERSION_2, as_version_1, as_csv]
OF_PARCELS = Request(FileForm(object_type="Parcel"))


@pytest.fixture
def log(tmp_path):
    return tmp_path / "log"


@pytest.mark.parametrize("write", ALL)
def test_an_event_counts_once_for_each_object_of_the_type(log, write):
    write(log, EVENTS, OBJECTS)
    table = read_table(log, OF_PARCELS)
    assert table.frame["case:concept:name", "concept:name"].rows() == [each[:2] for each in PARCELS]
    assert table.left_out == {"had no object of type 'parcel'": 1}
    assert table.form.object_type == "parcel"


@pytest.mark.parametrize("write", ALL)
def test_several_types_stop_the_command_unless_the_model_remembers_one(log, write):
    write(log, EVENTS, OBJECTS)
    with pytest.raises(InputError, match=r"'parcel' \(2\), 'van' \(1\); --object-type"):
        read_table(log)
    with pytest.raises(InputError, match=r"'ship'.*'parcel' \(2\)"):
        read_table(log, Request(FileForm(object_type="ship")))
    known = api.read(log, object_type="van").columns
    assert read_log(log, known=known).events["activity"].to_list() == ["Load", "Fuel"]


@pytest.mark.parametrize("write", ALL)
def test_a_single_type_needs_no_flag(log, write):
    write(log, EVENTS[2:], OBJECTS)
    assert api.read(log).events["case", "activity"].rows() == [("p1", "Drop")]


def test_a_column_of_lists_may_be_named_as_the_case(log):
    as_csv(log, EVENTS, OBJECTS)
    assert api.read(log, case="ocel:type:parcel").events["case"].to_list() == ["p1", "p2", "p1"]


@pytest.mark.parametrize("write", VERSION_2)
def test_an_attribute_has_its_latest_value_that_is_not_after_the_event(log, write):
    chance = random.Random(3)
    objects = {
        f"p{n}": ("parcel", [("fee", str(hour), at(hour)) for hour in chance.sample(range(24), 3)])
        for n in range(10)
    }
    events = [("Scan", at(chance.randrange(24)), chance.sample(sorted(objects), 2)) for _ in range(60)]
    write(log, events, objects)
    expected = [
        max(((time, fee) for _, fee, time in objects[key][1] if time <= now), default=(None, None))[1]
        for _, now, keys in events
        for key in keys
    ]
    assert read_table(log).frame["case:fee"].to_list() == expected


@pytest.mark.parametrize("write", VERSION_2)
def test_published_messages_give_the_events_of_the_file(log, write):
    write(log, EVENTS, OBJECTS)
    read = read_log(log, Wishes(object_type="parcel", attributes=("case:state", "case:fee")))
    assert read_table(log, OF_PARCELS).frame["case:state", "case:fee"].rows() == [
        each[2:] for each in PARCELS
    ]
    decoded = Decoder(read.columns).decode(encode_log(log, known=read.columns).values)
    assert_frame_equal(decoded.batch, read.events)


def test_changes_cannot_be_placed_among_events_if_only_one_of_them_has_a_zone(log):
    as_json(log, [("Drop", "2025-06-02 11:00", ["p1"])], OBJECTS)
    with pytest.raises(InputError, match="name a zone"):
        read_table(log)


def test_another_database_is_refused_with_the_cause(log):
    with closing(sqlite3.connect(log)) as database:
        database.execute("CREATE TABLE orders (id)")
    with pytest.raises(InputError, match=r"no OCEL 2\.0 log"):
        read_table(log)
