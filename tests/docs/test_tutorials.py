"""Each tutorial's shell blocks, run as written in one shell, but on free ports."""

import json
import os
import re
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import polars as pl
import pytest

from tests.daemon.harness import committed
from tests.docs.pages import ROOT, assert_shows, examples
from tests.kafka import free_ports

PAGE, BROKER, ALERTMANAGER = "127.0.0.1:9464", "127.0.0.1:9092", "127.0.0.1:9093"


def follow(tutorial, folder, services=None):
    """Returns a function that gives the output of the one block that holds some words."""
    addresses = {PAGE: f"127.0.0.1:{free_ports(1)[0]}"} | (services or {})
    text = (ROOT / "docs" / "tutorials" / tutorial).read_text(encoding="utf-8")
    for written, real in addresses.items():
        text = text.replace(written, real)
    # The `broker` fixture has run that script already.
    blocks = re.findall(r"(?ms)^```sh\n(.*?)^```", text.replace("\nscripts/kafka ", "\n: scripts/kafka "))
    script = "".join(f"{{\n{block}}} > {number}.out\n" for number, block in enumerate(blocks))
    (folder / "examples").symlink_to(ROOT / "examples")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "MONITORD_LISTEN": addresses[PAGE], "no_proxy": "127.0.0.1"}
    command = ["bash", "-euxo", "pipefail", "-c", script]
    with (
        (folder / "shell.log").open("w") as trace,
        subprocess.Popen(command, cwd=folder, env=environment, stderr=trace, start_new_session=True) as shell,
    ):
        try:
            shell.wait(280)
        except subprocess.TimeoutExpired:
            pass
        finally:
            with suppress(ProcessLookupError):  # a daemon that a failure left behind
                os.killpg(shell.pid, signal.SIGKILL)
    assert shell.returncode == 0, "\n".join(log.read_text() for log in folder.glob("*.log"))

    def printed(words):
        (number,) = (number for number, block in enumerate(blocks) if words in block)
        return (folder / f"{number}.out").read_text(encoding="utf-8")

    for _, code, shown in examples(text):
        assert_shows(printed(code), shown)
    return printed


@pytest.fixture
def alertmanager():
    """Its address, and the alerts that it got."""
    alerts = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            alerts.extend(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"127.0.0.1:{server.server_port}", alerts
        server.shutdown()


def test_every_tutorial_is_followed_below():
    pages = {page.name for page in (ROOT / "docs" / "tutorials").glob("*.md")}
    assert pages == {"event-log.md", "sensors.md", "pump.md", "kafka.md"}


@pytest.mark.takes(12)
def test_an_event_log(tmp_path):
    printed = follow("event-log.md", tmp_path)
    events = pl.read_csv(tmp_path / "unseen.csv").height
    assert "monitord train orders.csv -o monitord.model" in printed("monitord init")
    assert "from 300 cases" in printed("monitord train")
    assert "Place order" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert pl.read_csv(tmp_path / "estimates.csv").filter(trigger="event").height == events
    assert f"on 100 cases with {events:,} events" in printed("monitord evaluate")
    assert f"Published {events:,} events" in printed("monitord publish")
    latest = json.loads(printed("cases/A-17"))
    assert latest["deviation"].startswith("unexpected")
    assert "Refund" in latest["reason"]
    assert (tmp_path / "monitord-state").is_dir()


@pytest.mark.takes(12)
def test_a_process_with_sensors(tmp_path):
    printed = follow("sensors.md", tmp_path)
    (excerpt,) = re.findall(r"(?s)```toml\n(.*?)```", (ROOT / "docs/tutorials/sensors.md").read_text())
    assert excerpt in (ROOT / "examples/terminal.toml").read_text()
    seen, estimates = pl.read_csv(tmp_path / "seen.csv"), pl.read_csv(tmp_path / "estimates.csv")
    estimates = estimates.filter(trigger="event")
    assert (estimates["intention"] == seen["intention"]).mean() > 0.7
    assert estimates["elapsed_seconds"].min() > 0
    projected = list(map(json.loads, printed("--at").splitlines()))
    assert {each["time"][:10] for each in projected} == {"2025-04-01"}
    visits = list(map(json.loads, printed("monitord hindsight").splitlines()))
    assert sum(each["events"] for each in visits) == seen.filter(case=1).height
    assert any(each["unobserved"] for each in visits)
    assert "commonest label" in printed("monitord evaluate")


@pytest.mark.takes(15)
def test_a_pump(tmp_path, alertmanager):
    address, alerts = alertmanager
    printed = follow("pump.md", tmp_path, {ALERTMANAGER: address})
    (raised,) = map(json.loads, printed("monitord replay").splitlines())
    assert (raised["suspects"], raised["index"]) == ("vibration", pytest.approx(1002, abs=2))
    assert "Conditions against true faults: 1, in 300 of" in printed("--faults")
    assert 'kind="unexpected_reading"' in printed("/metrics")
    assert alerts[0]["annotations"]["description"].startswith("During Fill, vibration reads 3.1 where 2")


@pytest.mark.takes(25)
def test_production_on_kafka(tmp_path, broker, alertmanager):
    address, alerts = alertmanager
    printed = follow("kafka.md", tmp_path, {BROKER: broker, ALERTMANAGER: address})
    assert f"{broker} has shop" in printed("monitord check")
    assert len(set(re.findall(r'worker="(\w+)"', printed("/metrics")))) == 2
    assert [each["labels"].get("case") for each in alerts[:1]] == ["A-17"]
    assert "Send e-invoice" in printed("monitord patterns").splitlines()[0]
    assert "cases: better" in printed("models retrain")
    champion = re.search(r"The champion is now (\S+)\.", printed("models promote"))[1]
    assert re.search(rf"champion +{champion}", printed("models promote"))
    estimates = [json.loads(record.value) for record in committed(broker, "shop.estimates")]
    assert champion != estimates[0]["model"]
    published = len((tmp_path / "live.jsonl").read_text().splitlines())
    assert sum(each["trigger"] == "event" for each in estimates) == published + 1
