"""The example plugin, built and installed as its own package."""

import json
import os
import re
import subprocess
import sys
import zipfile
from datetime import UTC, datetime
from pathlib import Path

import pytest

from monitord import testing
from monitord.hooks import ROLES, Hooks
from tests.daemon.harness import monitord, until
from tests.daemon.stream import Stream
from tests.training.test_keeping_up import plain

ROOT = Path(__file__).parents[2]
GUIDE = (ROOT / "docs/guides/plugins.md").read_text()


def test_the_guide_has_every_hook_and_contract_check():
    hooks = {name for name in vars(Hooks) if name.startswith("monitord_")}
    assert hooks == {role.hook for role in ROLES}
    assert set(testing.__all__) == {hook.replace("monitord_", "check_") for hook in hooks}
    assert [name for name in [*hooks, *testing.__all__] if f"`{name}(" not in GUIDE] == []


@pytest.fixture
def config(tmp_path, monkeypatch):
    """The guide's. The example is installed for every command that the test starts."""
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT / "plugins" / "example", check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"), prepend=os.pathsep)
    (config := tmp_path / "config.toml").write_text(re.search(r"(?s)```toml\n(.*?)```", GUIDE)[1])
    return config


@pytest.mark.takes(5)
def test_the_example_works_from_its_wheel_with_the_guides_configuration(start, config, tmp_path):
    listed = monitord("plugins", "-c", config).stdout
    for line in "example (monitord-example 1.0.0)", "trainer chain", "decoder delimited", "sink file":
        assert line in listed
    assert "check forbidden\n    [plugins.example] forbidden (default ())" in listed

    rows = [
        f"{case},{activity},2024-01-{case:02}T0{step}:00:00Z"
        for case in range(1, 29)
        for step, activity in enumerate(["order", "amend", "pay", "ship"])
    ]
    (log := tmp_path / "orders.csv").write_text("\n".join(["case,activity,time", *rows]))
    monitord("train", log, "-o", model := tmp_path / "model", "--method", "chain", "--set", "smoothing=0.1")

    daemon = start("-c", config, "--model", model, "--state-dir", tmp_path / "state").ready()
    now = datetime.now(UTC).isoformat()
    assert daemon.post([f"a;order;{now}".encode(), b"torn", f"a;amend;{now}".encode()])["accepted"] == 2
    estimates = daemon.get("/api/v1/estimates")["estimates"]
    assert [each["reason"] for each in estimates] == [None, "amend is forbidden."]
    (parked,) = daemon.get("/api/v1/parked")["parked"]
    assert (parked["reason"], parked["value"]) == ("undecodable", "torn")
    assert "not enough values" in parked["detail"]
    until(
        lambda: "alerts_sent_total{" in daemon.get("/metrics") and daemon.metric("monitord_alerts_sent_total")
    )
    alert = json.loads((tmp_path / "alerts.jsonl").read_text().splitlines()[0])
    assert (alert["case"], alert["kind"]) == ("a", "forbidden")


def test_the_decoder_and_trainer_serve_a_cold_start_on_kafka(broker, start, config, tmp_path):
    guide, stream = config.read_text(), Stream(broker, start, None, tmp_path)
    config.write_text(f"{guide}\n[kafka]\ngroup = '{stream.topic}'\n[retrain]\nmethod = 'chain'")
    log = plain(120, 2)
    values = [
        f"{each['case']};{each['activity']};{each['time'].isoformat()}".encode() for each in log.to_dicts()
    ]
    stream.create(1)
    stream.send([*values[:50], b"torn", *values[50:]], keyed=False)
    daemon = start("-c", config, *stream.flags).ready()

    cases = stream.estimates(log.height)
    assert {case: [each["observed"] for each in found] for case, found in cases.items()} == dict(
        log.group_by("case").agg("activity").rows()
    )
    assert [(each["reason"], each["value"]) for each in stream.read("parked")] == [("undecodable", "torn")]
    training = daemon.get("/api/v1/models")["models"][0]["training"]
    assert (training["method"], training["events"]) == ("chain", log.height)
