"""The built-in sink: Alertmanager's v2 API."""

import base64
import urllib.request
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from http import HTTPStatus
from urllib.error import HTTPError
from urllib.parse import urljoin

import msgspec

from monitord.daemon.alerts.sink import Alert, AlertSink
from monitord.daemon.settings import AlertSettings, read_secret
from monitord.daemon.tls import client_context
from monitord.errors import InputError
from monitord.hooks import hookimpl

VALID_RESENDS = 4
"""As in Prometheus: an alert outlives a few failed sends, a restart or a rebalance."""


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """urllib would follow with a GET, which drops the alerts and is answered with 200."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


class Alertmanager:
    def __init__(self, url: str, settings: AlertSettings) -> None:
        self.name, self._settings = url, settings

    def send(self, alerts: Sequence[Alert]) -> None:
        expiry = datetime.now(UTC) + timedelta(seconds=VALID_RESENDS * self._settings.resend_seconds)
        body = [
            {
                "labels": alert.labels,
                "annotations": alert.annotations,
                "generatorURL": alert.link,
                # Another worker's clock may be ahead, and an alert that ends before it starts is refused.
                "startsAt": min(alert.began, alert.resolved or expiry),
                "endsAt": alert.resolved or expiry,
            }
            for alert in alerts
        ]
        request = urllib.request.Request(
            f"{self.name.rstrip('/')}/api/v2/alerts",
            msgspec.json.encode(body),
            {"Content-Type": "application/json"} | _authorization(self._settings),
        )
        try:
            self._opener().open(request, timeout=self._settings.timeout_seconds).close()
        except HTTPError as error:
            with error:
                if 300 <= error.code < 400 and (location := error.headers["Location"]):
                    raise OSError(
                        f"status {error.code}: redirected to {urljoin(request.full_url, location)}; "
                        "put Alertmanager's own address in alerts.alertmanagers"
                    ) from None
                if error.code in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):  # The body may quote them.
                    raise OSError(
                        f"status {error.code}: check alerts.username and the password, or the token"
                    ) from None
                raise OSError(f"status {error.code}: {error.read(200)!r}") from None

    def _opener(self) -> urllib.request.OpenerDirector:
        """Certificates, like secrets, are read for each call, so renewing one takes no reload."""
        context = client_context("alerts", self._settings) if self.name.startswith("https:") else None
        return urllib.request.build_opener(
            urllib.request.ProxyHandler({}), _NoRedirects, urllib.request.HTTPSHandler(context=context)
        )


def check_credentials(settings: AlertSettings) -> None:
    _authorization(settings)
    if settings.ca_file or settings.certificate_file:
        client_context("alerts", settings)


def _authorization(settings: AlertSettings) -> dict[str, str]:
    if settings.username and (settings.token or settings.token_file):
        raise InputError("give alerts.username or a token, not both")
    if settings.username:
        password = read_secret("alerts.password_file", settings.password_file, settings.password)
        return {
            "Authorization": f"Basic {base64.b64encode(f'{settings.username}:{password}'.encode()).decode()}"
        }
    token = (read_secret("alerts.token_file", settings.token_file, settings.token) or "").strip()
    if not (token.isascii() and token.isprintable()):  # http.client's own complaint would quote it.
        raise InputError("the token of [alerts] must be one line of ASCII")
    return {"Authorization": f"Bearer {token}"} if token else {}


@hookimpl
def monitord_alert_sink(alerts: AlertSettings) -> list[AlertSink]:
    """One for each replica, so that one that is down delays no other."""
    return [Alertmanager(url, alerts) for url in dict.fromkeys(alerts.alertmanagers)]
