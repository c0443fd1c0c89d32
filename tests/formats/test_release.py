"""What a release's own executable stored opens whole, and goes on as it did there. See release.py."""

import json
import re
import tarfile
from datetime import datetime
from pathlib import Path

import pytest

from tests.daemon.harness import monitord, until
from tests.formats.deployment import Kafka, Local

MOMENT = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+Z")
KNOWN = {"index", "time", "observed", "intention", "confidence", "next", "belief", "likeliest"}


@pytest.fixture(
    params=sorted(Path(__file__).parent.glob("*.tar.xz")), ids=lambda path: path.name.split(".tar")[0]
)
def release(request, tmp_path):
    with tarfile.open(request.param) as archive:
        archive.extractall(tmp_path, filter="data")
    (folder,) = tmp_path.iterdir()
    for file in folder.rglob("*.events"):
        file.touch()  # The history expires by the age of its files.
    return folder


def differences(found, released, path=""):
    """Fields that the release did not have are passed over, and so are last digits, in which processors differ."""
    if isinstance(released, dict) and isinstance(found, dict):
        # A release gave a closed case the chance that it had at its last event.
        mended = {"finished_probability"} if released.get("trigger") == "close" else set()
        if "pattern" in released and released.get("reason") and found.get("reason"):  # it is worded anew
            mended.add("reason")
        for key in released.keys() - mended:
            yield from differences(found.get(key, "(missing)"), released[key], f"{path}/{key}")
    elif isinstance(released, list) and isinstance(found, list | tuple) and len(found) == len(released):
        for index, pair in enumerate(zip(found, released, strict=True)):
            yield from differences(*pair, f"{path}/{index}")
    elif not is_close(found, released):
        yield f"{path}: {found!r}, but the release had {released!r}"


def is_close(found, released):
    if isinstance(released, float):
        return found == pytest.approx(released, rel=1e-4, abs=2e-4)
    if all(isinstance(each, str) and MOMENT.fullmatch(each) for each in (found, released)):
        return abs(datetime.fromisoformat(found) - datetime.fromisoformat(released)).total_seconds() < 1
    return found == released


def assert_it_goes_on(store, release, start):
    expected = json.loads((store.folder / "expected.json").read_text())
    daemon = start("--model", release / "second.model", *store.flags).ready()

    def answer(path):
        """With Kafka the history is filled in from the input, in the background."""
        status, body = daemon.request(f"/api/v1/{path}")
        return "not in the history" not in (body.get("incomplete") or "") and (status, body)

    answers = {path: until(lambda path=path: answer(path)) for path in expected["answers"]}
    # A release listed the latest records, which are also compared one by one. The list is now as of the present.
    listed = expected["answers"]["cases?limit=1000&sort=oldest"][1]
    listed["cases"] = [
        {key: each[key] for key in ("case", "index", "model", "observed")} for each in listed["cases"]
    ]
    # A release took this case, which was closed by hand, to have ended early.
    timeline = expected["answers"]["cases/mended/timeline"][1]
    for closed in (timeline["latest"], expected["answers"]["cases/mended"][1]):
        if closed["trigger"] == "close":
            closed.update(deviation=None, reason=None, pattern=None, deviation_score=0.0)
    # A release kept no record of what it raised, nor of its settings, and a timeline does not make them up.
    for path, (status, told) in answers.items():
        if path.endswith("/timeline") and status == 200:
            released = expected["answers"][path][1]
            assert "may no longer be on record" in told["incomplete"]
            del released["deviations"], released["incomplete"]
            for event, shown in zip(released["events"], told["events"], strict=True):
                event.update({name: None for name in event.keys() - KNOWN if shown[name] is None})
    assert list(differences(answers, expected["answers"])) == []
    kept = sorted(store.estimates(daemon), key=lambda each: each["case"])
    assert list(differences(kept, sorted(expected["kept"], key=lambda each: each["case"]))) == []

    store.send(daemon, (release / "first.jsonl").read_bytes().splitlines()[expected["cut"] :])
    count = sum(map(len, expected["events"].values()))
    store.events(daemon, count)
    daemon.stop()

    # What was opened must also survive being written again in today's format.
    daemon = start("--model", release / "second.model", *store.flags).ready()
    events = store.events(daemon, count)
    assert events.keys() == expected["events"].keys()
    assert list(differences(events, expected["events"])) == []
    latest = {each["case"]: each for each in store.estimates(daemon)}
    for case in events.keys() - expected["erased"]:
        shown = daemon.get(f"/api/v1/cases/{case}")
        assert (shown["index"], shown["model"]) == (latest[case]["index"], latest[case]["model"])


def test_a_state_folder(release, start):
    assert_it_goes_on(Local(release), release, start)


@pytest.mark.parametrize("variant", ["keyed", "scattered"])
def test_the_topics_of_a_group(release, start, broker, variant):
    store = Kafka(release, variant, broker)
    store.load((store.folder / "topics.msgpack").read_bytes())
    assert_it_goes_on(store, release, start)


@pytest.mark.parametrize("name", ["first", "sensors"])
def test_a_model_gives_the_same_estimates(release, name):
    found = monitord("replay", release / f"{name}.model", release / f"{name}.jsonl", "--close").stdout
    released = (release / f"{name}-estimates.jsonl").read_text()
    assert list(differences(*(list(map(json.loads, each.splitlines())) for each in (found, released)))) == []
