"""TLS and SASL, as the options that every aiokafka client takes."""

import asyncio
import ssl
from pathlib import Path
from typing import Any

from aiokafka.abc import AbstractTokenProvider
from aiokafka.conn import collect_hosts, create_conn
from aiokafka.errors import KafkaError, SaslAuthenticationFailed

from monitord.daemon.settings import KafkaSettings, read_secret
from monitord.daemon.tls import client_context

PROBE_MS = 3000


class _TokenFile(AbstractTokenProvider):  # type: ignore[misc]
    """Read for each new connection, so whatever renews the token has only to replace the file."""

    def __init__(self, file: Path) -> None:
        self._file = file

    async def token(self) -> str:
        return (await asyncio.to_thread(self._file.read_text)).strip()


def options(settings: KafkaSettings) -> dict[str, Any]:
    chosen: dict[str, Any] = {"security_protocol": "PLAINTEXT"}
    if settings.tls:
        chosen = {"security_protocol": "SSL", "ssl_context": client_context("kafka", settings)}
    if not settings.sasl:
        return chosen
    chosen["security_protocol"] = f"SASL_{chosen['security_protocol']}"
    chosen["sasl_mechanism"] = settings.sasl
    if settings.sasl == "OAUTHBEARER" and settings.token_file:
        read_secret("kafka.token_file", settings.token_file)
        return chosen | {"sasl_oauth_token_provider": _TokenFile(settings.token_file)}
    password = read_secret("kafka.password_file", settings.password_file, settings.password)
    return chosen | {"sasl_plain_username": settings.username, "sasl_plain_password": password}


async def diagnose(settings: KafkaSettings) -> str | None:
    """Why no broker can be reached. aiokafka's bootstrap logs the cause and raises without it."""
    complaints = []
    for host, port, _ in collect_hosts(settings.brokers, randomize=False):
        try:
            connection = await create_conn(host, port, request_timeout_ms=PROBE_MS, **options(settings))
        except (KafkaError, OSError) as error:
            complaints.append(f"{host}:{port} {_explain(error)}")
        else:
            connection.close()
    return "; ".join(complaints) or None


def _explain(error: Exception) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"has a certificate that is not trusted ({error.verify_message}): check kafka.ca_file"
    # The broker's own text may quote the token.
    if isinstance(error, SaslAuthenticationFailed):
        return "refused the credentials: check kafka.username and the password, or the token"
    if isinstance(error, KafkaError | ssl.SSLError | ConnectionResetError | TimeoutError):
        return f"did not complete the handshake ({type(error).__name__}): check kafka.tls and kafka.sasl"
    return f"cannot be reached: {error}"
