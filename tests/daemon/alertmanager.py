"""A real Alertmanager, on loopback."""

import json
import subprocess
import urllib.request
from contextlib import contextmanager, suppress

from tests.daemon.harness import until
from tests.kafka import free_ports


class RunningAlertmanager:
    def __init__(self, url, context, headers):
        self.url, self._headers = url, headers
        self._opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context)
        )

    def labels(self):
        """Of the alerts that fire."""
        with self._opener.open(
            urllib.request.Request(f"{self.url}/api/v2/alerts", None, self._headers)
        ) as reply:
            return [each["labels"] for each in json.load(reply)]

    def firing(self):
        return {(each.get("case"), each.get("kind")) for each in self.labels()}

    def answers(self):
        with suppress(OSError):
            return self.labels() is not None


@contextmanager
def running_alertmanager(folder, web=None, context=None, headers=()):
    """`web` is its web configuration. `context` and `headers` are what a client then needs."""
    address = f"127.0.0.1:{free_ports(1)[0]}"
    (folder / "alertmanager.yml").write_text("route: {receiver: nobody}\nreceivers: [{name: nobody}]")
    (folder / "web.yml").write_text(json.dumps(web or {}))
    command = [
        "prometheus-alertmanager",
        f"--config.file={folder}/alertmanager.yml",
        f"--web.config.file={folder}/web.yml",
        f"--storage.path={folder}/alertmanager",
        f"--web.listen-address={address}",
        "--cluster.listen-address=",
    ]
    with subprocess.Popen(command) as process:
        try:
            running = RunningAlertmanager(f"http{'s' * bool(context)}://{address}", context, dict(headers))
            until(running.answers)
            yield running
        finally:
            process.kill()
