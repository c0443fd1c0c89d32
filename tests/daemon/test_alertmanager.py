import asyncio
import base64
import ssl
import subprocess
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest

from monitord.daemon.alerts.alertmanager import Alertmanager
from monitord.daemon.alerts.sink import Alert
from monitord.daemon.runtime.checking import examine
from monitord.daemon.settings import AlertSettings, load_settings
from monitord.errors import InputError
from tests.daemon.alertmanager import running_alertmanager


@pytest.mark.parametrize("status", [301, 302, 303, 307, 308])
def test_a_redirect_is_a_failure_that_names_the_new_address(status):
    class Moved(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(status)
            self.send_header("Location", f"/moved{self.path}")
            self.end_headers()

        def do_GET(self):
            """Alertmanager lists its alerts."""
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Moved) as server:
        Thread(target=server.serve_forever, args=[0.01]).start()
        url = f"http://127.0.0.1:{server.server_port}"
        try:
            with pytest.raises(OSError, match=f"status {status}: redirected to {url}/moved/api/v2/alerts"):
                Alertmanager(url, AlertSettings()).send(
                    [Alert({"alertname": "A"}, {}, "", datetime.now(UTC))]
                )
        finally:
            server.shutdown()


PASSWORD, HASHED = "open sesame", "$2b$04$otCH87.jtOfWni70cfMqBOOyvfXJFyvyLJgYQrfrMMvNlqgt5cVBi"


def send(url, **settings):
    Alertmanager(url, AlertSettings(**settings)).send([Alert({"case": "a"}, {}, "", datetime.now(UTC))])


def test_an_alertmanager_that_wants_a_password_and_a_certificate_takes_alerts_only_with_both(tmp_path):
    certificate, key, password = tmp_path / "own.pem", tmp_path / "own.key", tmp_path / "password"
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=127.0.0.1 -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(["openssl", *request.split(), "-out", certificate, "-keyout", key], check=True)
    tls = {"cert_file": str(certificate), "key_file": str(key), "client_ca_file": str(certificate)}
    web = {
        "tls_server_config": tls | {"client_auth_type": "RequireAndVerifyClientCert"},
        "basic_auth_users": {"monitord": HASHED},
    }
    context = ssl.create_default_context(cafile=certificate)
    context.load_cert_chain(certificate, key)
    headers = {"Authorization": "Basic " + base64.b64encode(f"monitord:{PASSWORD}".encode()).decode()}
    right = {"username": "monitord", "password_file": password, "ca_file": certificate}
    right |= {"certificate_file": certificate, "key_file": key}

    with running_alertmanager(tmp_path, web, context, headers) as alertmanager:
        password.write_text("guess")
        with pytest.raises(OSError, match=r"status 401: check alerts\.username"):
            send(alertmanager.url, **right)
        password.write_text(f"{PASSWORD}\n")
        with pytest.raises(OSError, match="CERTIFICATE_VERIFY_FAILED"):
            send(alertmanager.url, **right | {"ca_file": None})
        with pytest.raises(OSError, match=r"(?i)certificate|reset|broken pipe|EOF"):
            send(alertmanager.url, **right | {"certificate_file": None, "key_file": None})
        assert not alertmanager.firing()
        send(alertmanager.url, **right)
        assert alertmanager.firing() == {("a", None)}


def test_a_token_is_sent_and_never_quoted(monkeypatch):
    heard = []

    class Proxy(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            heard.append(self.headers["Authorization"])
            self.send_response(403)
            self.end_headers()
            self.wfile.write(heard[-1].encode())

    monkeypatch.setenv("MONITORD_ALERTS__TOKEN", "s3cret")
    settings = load_settings().alerts
    with HTTPServer(("127.0.0.1", 0), Proxy) as server:
        Thread(target=server.handle_request).start()
        with pytest.raises(OSError, match="status 403") as refusal:
            send(f"http://127.0.0.1:{server.server_port}", token=settings.token)
    assert heard == ["Bearer s3cret"]
    assert "s3cret" not in repr(refusal.value) + repr(settings)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("username = 'a'\npassword_file = 'absent'", "alerts.password_file: cannot read"),
        ("token_file = 'absent'", "alerts.token_file: cannot read"),
        ('token = "two\\nlines"', "one line of ASCII"),
        ("ca_file = 'absent'", "alerts.ca_file"),
        ("certificate_file = 'config.toml'", "alerts.ca_file, certificate_file and key_file"),
        ("username = 'a'", "together with password_file"),
        ("username = 'a'\npassword = 'b'\ntoken = 'c'", "not both"),
        ("alertmanagers = ['http://127.0.0.1:1']\nca_file = 'a'", "need https"),
        ("severity.staled = 'info'", "did you mean 'stalled'"),
        ("severity.stalled = 'grave'", "alerts.severity.stalled"),
    ],
)
def test_check_finds_bad_alert_settings(tmp_path, text, complaint):
    async def complaints():
        try:
            return [
                each.text
                async for each in examine(load_settings(file))
                if each.subject == "alerts" and not each.sound
            ]
        except InputError as error:
            return [str(error)]

    (file := tmp_path / "config.toml").write_text(f"[alerts]\n{text}")
    assert complaint in asyncio.run(complaints())[0]
