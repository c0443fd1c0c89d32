"""The files in deploy/, with the real Kafka, Prometheus and Alertmanager."""

import json
import re
import socket
import subprocess
import threading
import urllib.request
from contextlib import ExitStack
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import urlencode

import pytest

from tests.daemon.harness import until
from tests.daemon.stream import Stream

ROOT = Path(__file__).parents[2]
PROMETHEUS, ALERTMANAGER = ROOT / "deploy/prometheus", ROOT / "deploy/alertmanager/alertmanager.yml"
RULES = (PROMETHEUS / "rules.yml").read_text()
DASHBOARD = json.loads((ROOT / "deploy/grafana/dashboards/monitord.json").read_text())
QUERIES = [target["expr"] for panel in DASHBOARD["panels"] for target in panel.get("targets", [])]
SCORES = "monitord_challenger_score"
OCCASIONAL = SCORES, "monitord_forecast_outcome_cases", "monitord_conditions", "monitord_rules_broken_total"
"""They have series only after a verdict, with outcomes, sensors or rules, so the tests of those look for them."""


def check(*command, text=None):
    done = subprocess.run(command, input=text, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"127.0.0.1:{listener.getsockname()[1]}"


def query(address, expression):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with opener.open(f"http://{address}/api/v1/query?{urlencode({'query': expression})}") as response:
            return json.load(response)["data"]["result"]
    except urllib.error.HTTPError as error:
        with error:
            if error.code != 503:  # which means that it is starting
                pytest.fail(f"{expression}: {error.read()}")
    except urllib.error.URLError:
        pass
    return None


@pytest.fixture
def webhook():
    """Its URL, and the alerts that it has received."""
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            received.extend(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["alerts"])
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/", received
        server.shutdown()


@pytest.fixture
def launch():
    with ExitStack() as stack:
        yield lambda *command: stack.callback(stack.enter_context(subprocess.Popen(command)).kill)


@pytest.mark.takes(6)
def test_the_configurations_are_valid_and_every_rule_is_tested_and_has_a_runbook():
    check("promtool", "check", "config", PROMETHEUS / "prometheus.yml")
    check("promtool", "test", "rules", PROMETHEUS / "rules.test.yml")
    check("amtool", "check-config", ALERTMANAGER)
    rules = set(re.findall(r"- alert: (\w+)", RULES))
    assert rules == set(re.findall(r"### (\w+)", (ROOT / "docs/guides/runbook.md").read_text()))
    assert rules == set(re.findall(r"- alertname: (\w+)", (PROMETHEUS / "rules.test.yml").read_text()))


def test_a_deviation_in_kafka_reaches_the_webhook_and_the_dashboard(
    broker, start, orders, tmp_path, webhook, launch
):
    (url, received), alertmanager, prometheus = webhook, free_address(), free_address()
    stream, config = Stream(broker, start, orders.model, tmp_path), tmp_path / "config.toml"
    config.write_text(
        f"process = 'orders'\n{config.read_text()}\n"
        f"[alerts]\nalertmanagers = ['http://{alertmanager}']\nexternal_url = 'http://127.0.0.1:1'\n"
        "shortest_seconds = 0\n[cases]\nend_activities = ['ship']"
    )

    def send(case, *activities):
        now = datetime.now(UTC).isoformat()
        stream.send(
            [json.dumps({"case": case, "activity": each, "time": now}).encode() for each in activities]
        )

    def heard(status, **labels):
        return [
            each for each in received if each["status"] == status and labels.items() <= each["labels"].items()
        ]

    # Alertmanager is down when the case deviates, and the worker is replaced before it is back.
    stream.create(1)
    first = stream.worker().ready()
    send("a/1 é", "order", "dance")
    until(lambda: first.said("alerts cannot be delivered"))
    first.stop()
    daemon = stream.worker()

    routes = re.sub(r"(group_wait|group_interval): \w+", r"\1: 1s", ALERTMANAGER.read_text())
    (tmp_path / "alertmanager.yml").write_text(
        re.sub(r"# (webhook_configs.*)http[^\"]*", rf"\1{url}", routes)
    )
    launch(
        "prometheus-alertmanager",
        f"--config.file={tmp_path}/alertmanager.yml",
        f"--storage.path={tmp_path}/alertmanager",
        f"--web.listen-address={alertmanager}",
        "--cluster.listen-address=",
    )
    target = until(lambda: daemon.said("listening"))[0]["url"].removeprefix("http://")
    scraping = (PROMETHEUS / "prometheus.yml").read_text().replace("15s", "1s")
    (tmp_path / "prometheus.yml").write_text(
        scraping.replace("127.0.0.1:9464", target).replace("127.0.0.1:9093", alertmanager)
    )
    # The rules as shipped, but for their waiting. Starting up counts as catching up.
    (tmp_path / "rules.yml").write_text(re.sub(r"for: \w+", "for: 0s", RULES).replace("[11m]", "[2s]"))
    launch(
        "prometheus",
        f"--config.file={tmp_path}/prometheus.yml",
        f"--storage.tsdb.path={tmp_path}/prometheus",
        f"--web.listen-address={prometheus}",
        "--rules.alert.resend-delay=1s",
    )

    alert = until(lambda: heard("firing", case="a/1 é", kind="unknown_activity"))[0]
    assert "dance" in alert["annotations"]["description"].lower()
    assert alert["generatorURL"] == "http://127.0.0.1:1/#/case/a%2F1%20%C3%A9?process=orders"
    until(lambda: query(prometheus, "monitord_deviations_total"))
    send("a/1 é", "pay", "ship")
    until(lambda: heard("resolved", case="a/1 é", kind="unknown_activity"))
    for case in range(15):
        send(str(case), f"novelty {case}")
    until(lambda: heard("firing", alertname="MonitordDeviationRateHigh", process="orders"))

    for each in QUERIES:
        expression = each.replace("$process", "orders").replace("$__rate_interval", "1m")
        assert query(prometheus, expression) or any(name in each for name in OCCASIONAL), each

    scraped = daemon.get("/metrics")
    check("promtool", "check", "metrics", text=scraped)
    assert "novelty" not in scraped
    assert daemon.metric("monitord_latency_seconds_count") > 0
    assert daemon.metric("monitord_surprise_nats_count") == daemon.metric("monitord_events_total")
    documented = re.findall(r"(?m)^\| `(monitord_\w+)", (ROOT / "docs/reference/metrics.md").read_text())
    assert set(re.findall(r"# TYPE (monitord_\w+)", scraped)) == set(documented)
    queried = re.findall(r"(?<!:)monitord_\w+", RULES + json.dumps(DASHBOARD))
    assert set(queried) - set(OCCASIONAL) <= set(re.findall(r"(?m)^monitord_\w+", scraped))
