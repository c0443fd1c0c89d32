"""Structured logs on stderr, ours and the libraries' alike."""

import logging
import sys

import structlog
from aiohttp.http_exceptions import HttpProcessingError
from structlog.typing import Processor

from monitord.daemon.settings import LogSettings

log = structlog.stdlib.get_logger("monitord")


def configure_logs(settings: LogSettings) -> None:
    stamps: list[Processor] = [
        structlog.stdlib.add_log_level,
        structlog.stdlib.add_logger_name,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.format_exc_info,
    ]
    terminal = sys.stderr.isatty()
    as_text = terminal if settings.format == "auto" else settings.format == "text"
    renderer: Processor = (
        structlog.dev.ConsoleRenderer(colors=terminal, exception_formatter=structlog.dev.plain_traceback)
        if as_text
        else structlog.processors.JSONRenderer()
    )
    structlog.configure(
        processors=[*stamps, structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        logger_factory=structlog.stdlib.LoggerFactory(),
    )
    handler = logging.StreamHandler()
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(renderer, foreign_pre_chain=stamps))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("monitord").setLevel(settings.level.upper())
    logging.getLogger("aiohttp.server").addFilter(_without_request_text)
    # aiokafka logs an error for each retry, ten a second. We report the failures that last, once.
    logging.getLogger("aiokafka").setLevel(logging.INFO if settings.level == "debug" else logging.CRITICAL)


def _without_request_text(record: logging.LogRecord) -> bool:
    """The HTTP parser quotes a malformed header, which may hold the token."""
    if record.exc_info and isinstance(error := record.exc_info[1], HttpProcessingError):
        record.msg, record.exc_info = f"{record.msg}: {type(error).__name__}", None
    return True
