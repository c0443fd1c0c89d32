"""Bounds what API requests can hold at once. Past a bound comes a quick refusal, before the body is read."""

import asyncio

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware
from prometheus_client import CollectorRegistry, Counter

from monitord.daemon.waiting import Unavailable

MAX_REQUESTS = 256
LARGEST_BODIES = 4
"""All bodies in hand may weigh as much as this many of the largest."""
BODY_SECONDS = 60
"""Senders that stall must not hold their places for ever."""


def admission(max_bytes: int, registry: CollectorRegistry) -> Middleware:
    refused = Counter("monitord_http_refused", "Requests past a limit.", ["reason"], registry=registry)
    busy, too_large, too_slow = map(refused.labels, ["busy", "too_large", "too_slow"])
    weights: list[int] = []

    async def receive(request: web.Request) -> None:
        try:
            if (request.content_length or 0) > max_bytes:
                raise web.HTTPRequestEntityTooLarge(0, 0)
            async with asyncio.timeout(BODY_SECONDS):
                await request.read()
        except web.HTTPRequestEntityTooLarge as error:
            error.text = f"send at most {max_bytes} bytes in a request, or raise http.max_request_bytes"
            raise
        except TimeoutError as error:
            too_slow.inc()
            raise web.HTTPRequestTimeout(text=f"the body took over {BODY_SECONDS} seconds") from error
        except (web.RequestPayloadError, ConnectionError) as error:
            raise web.HTTPBadRequest(text="the body is cut short or wrongly encoded") from error

    @web.middleware
    async def admit(request: web.Request, handler: Handler) -> web.StreamResponse:
        if not request.path.startswith("/api/"):
            return await handler(request)
        weight = _weight(request, max_bytes)
        if len(weights) >= MAX_REQUESTS or sum(weights) + weight > LARGEST_BODIES * max_bytes:
            busy.inc()
            raise Unavailable("too many requests are in hand; send this one again")
        weights.append(weight)
        try:
            await receive(request)
            return await handler(request)
        except web.HTTPRequestEntityTooLarge:
            too_large.inc()
            raise
        finally:
            weights.remove(weight)

    return admit


def _weight(request: web.Request, max_bytes: int) -> int:
    """A chunked or compressed body does not say how large it will be."""
    if not request.body_exists:
        return 0
    if request.content_length is None or "Content-Encoding" in request.headers:
        return max_bytes
    return min(request.content_length, max_bytes)
