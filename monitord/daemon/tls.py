"""TLS toward another service."""

import ssl

from monitord.daemon.settings import AlertSettings, KafkaSettings
from monitord.errors import InputError


def client_context(section: str, settings: AlertSettings | KafkaSettings) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=settings.ca_file)
        if settings.certificate_file:
            # Without a password, OpenSSL would ask the terminal for that of an encrypted key.
            context.load_cert_chain(settings.certificate_file, settings.key_file, password="")
    except OSError as error:
        raise InputError(
            f"{section}.ca_file, certificate_file and key_file must be readable, unencrypted PEM: {error}"
        ) from error
    return context
