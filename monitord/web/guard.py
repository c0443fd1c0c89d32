"""Who may ask what. The threats are the network, and another site open in the operator's browser."""

import hmac
from collections.abc import Callable
from urllib.parse import urlsplit

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from monitord.daemon.logs import log
from monitord.daemon.settings import Settings, is_loopback, split_address

NO_TOKEN = "beyond loopback the API needs a token: set http.token_file or MONITORD_HTTP__TOKEN"


def guard(settings: Settings, current_token: Callable[[], str | None]) -> Middleware:
    private = is_loopback(split_address(settings.listen)[0])
    if not (private or current_token()):
        log.warning(NO_TOKEN)

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        # A site can point its own name at 127.0.0.1, and the browser then takes us for that site.
        if private and not is_loopback(_host_name(request.host)):
            raise web.HTTPForbidden(text="the Host header must be localhost or a loopback address")
        if request.path.startswith("/api/") or request.method not in ("GET", "HEAD"):
            if _from_another_site(request):
                raise web.HTTPForbidden(text="requests from another origin are refused")
            if token := current_token():
                _require(request, token)
            elif not private:
                raise web.HTTPForbidden(text=NO_TOKEN)
        return await handler(request)

    return check


async def add_safety_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers["Content-Security-Policy"] = "default-src 'self'; frame-ancestors 'none'"
    response.headers["X-Content-Type-Options"] = "nosniff"
    response.headers["Cross-Origin-Resource-Policy"] = "same-origin"
    response.headers["Cache-Control"] = "no-store"


def _from_another_site(request: web.Request) -> bool:
    """Browsers send Sec-Fetch-Site only to loopback and over TLS, and Origin with every write."""
    if site := request.headers.get("Sec-Fetch-Site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("Origin")
    return origin is not None and origin.partition("://")[2] != request.host


def _require(request: web.Request, token: str) -> None:
    scheme, _, offered = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not hmac.compare_digest(
        offered.encode(errors="replace"), token.encode()
    ):
        raise web.HTTPUnauthorized(
            text="send the header `Authorization: Bearer TOKEN`", headers={"WWW-Authenticate": "Bearer"}
        )


def _host_name(host: str) -> str:
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""
