"""The daemon's HTTP face: API, metrics and page."""

from monitord.web.server import serve

__all__ = ["serve"]
