import asyncio
import gzip
from contextlib import asynccontextmanager

import pytest
from aiohttp import TCPConnector, web
from aiohttp.test_utils import TestClient, TestServer
from prometheus_client import CollectorRegistry

from monitord.web import admission, api

LIMIT = 1000


@asynccontextmanager
async def serving(handler):
    """A client, and the count of refusals by reason."""
    registry = CollectorRegistry()
    middlewares = [api.errors_as_json, admission.admission(LIMIT, registry)]
    app = web.Application(middlewares=middlewares, client_max_size=LIMIT)
    app.router.add_route("*", "/{path:.*}", handler)
    async with TestClient(TestServer(app), connector=TCPConnector(limit=0)) as client:
        yield (
            client,
            lambda reason: registry.get_sample_value("monitord_http_refused_total", {"reason": reason}),
        )


async def accept(request):
    return web.Response()


@pytest.mark.parametrize(("size", "places"), [(1, admission.MAX_REQUESTS), (LIMIT, admission.LARGEST_BODIES)])
def test_one_request_too_many_is_refused_at_once_and_probes_still_pass(size, places):
    async def crowd():
        arrived, released = asyncio.Semaphore(0), asyncio.Event()

        async def hold(request):
            if request.method == "POST":
                arrived.release()
                await released.wait()
            return web.Response()

        async with serving(hold) as (client, refused):
            held = asyncio.gather(*(client.post("/api/", data=b"x" * size) for _ in range(places)))
            for _ in range(places):
                await arrived.acquire()
            reply = await client.post("/api/", data=b"x")
            assert (reply.status, reply.headers["Retry-After"], refused("busy")) == (503, "1", 1)
            assert (await client.get("/metrics")).status == 200
            released.set()
            assert {each.status for each in await held} == {200}
            assert (await client.post("/api/", data=b"x" * size)).status == 200

    asyncio.run(crowd())


def test_a_body_that_is_too_large_too_slow_or_garbled_is_told_why(monkeypatch):
    async def stalling():
        yield b"x"
        await asyncio.Event().wait()

    async def send():
        zipped = {"Content-Encoding": "gzip"}
        async with serving(accept) as (client, refused):
            for body, headers in (b"x" * (LIMIT + 1), {}), (gzip.compress(b"x" * 100 * LIMIT), zipped):
                reply = await client.post("/api/", data=body, headers=headers)
                assert (reply.status, "http.max_request_bytes" in await reply.text()) == (413, True)
            monkeypatch.setattr(admission, "BODY_SECONDS", 0.05)
            assert (await client.post("/api/", data=stalling())).status == 408
            assert (await client.post("/api/", data=b"not zipped", headers=zipped)).status == 400
            assert (refused("too_large"), refused("too_slow")) == (2, 1)

    asyncio.run(send())


def test_the_daemon_applies_its_limit(start, orders, tmp_path, monkeypatch):
    monkeypatch.setenv("MONITORD_HTTP__MAX_REQUEST_BYTES", str(LIMIT))
    daemon = start("--model", orders.model, "--state-dir", tmp_path / "state").ready()
    assert daemon.request("/api/v1/events", b"\n".join(orders.lines[:100]))[0] == 413
    assert daemon.metric("monitord_http_refused_total", reason="too_large") == 1
    assert daemon.post(orders.lines[:5])["accepted"] == 5
