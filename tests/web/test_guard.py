import asyncio

import pytest
from aiohttp.test_utils import TestClient, TestServer

from monitord.daemon.local import LocalService
from monitord.daemon.settings import Settings
from monitord.model.model import Model
from monitord.web.server import create_app

PRIVATE, PUBLIC = "127.0.0.1:9464", "0.0.0.0:9464"
PASSED = 503
"""The service is not running, so this is the answer to a write that the guard lets through."""


@pytest.mark.parametrize(
    ("listen", "token", "request_line", "headers", "status"),
    [
        (PRIVATE, None, "POST /api/v1/events", {}, PASSED),
        (
            PRIVATE,
            None,
            "POST /api/v1/events",
            {"Host": "localhost:1", "Origin": "http://localhost:1"},
            PASSED,
        ),
        (PRIVATE, None, "POST /api/v1/events", {"Host": "localhost:1", "Origin": "http://localhost:2"}, 403),
        (PRIVATE, None, "POST /api/v1/events", {"Origin": "null"}, 403),
        (PRIVATE, None, "GET /api/v1/cases", {"Host": "other.example"}, 403),
        (PRIVATE, None, "GET /api/v1/status", {"Host": "[::1]:9464"}, 200),
        (PUBLIC, None, "GET /api/v1/cases", {}, 403),
        (PUBLIC, None, "POST /api/v1/events", {}, 403),
        (PUBLIC, None, "GET /metrics", {"Host": "monitord.example"}, 200),
        (PUBLIC, "secret", "GET /api/v1/cases", {}, 401),
        (PUBLIC, "secret", "GET /api/v1/cases", {"Authorization": "Bearer wröng"}, 401),
        (PUBLIC, "secret", "GET /api/v1/status", {"Authorization": "Bearer secret"}, 200),
        (PUBLIC, "secret", "POST /api/v1/events", {"Authorization": "Bearer secret"}, PASSED),
    ],
)
def test_who_is_let_in(orders, listen, token, request_line, headers, status):
    async def ask():
        service = LocalService(Settings(listen=listen, http={"token": token}), Model.load(orders.model))
        # The test server binds to loopback, whatever `listen` tells the guard.
        async with TestClient(TestServer(create_app(service))) as client:
            return (await client.request(*request_line.split(), headers=headers)).status

    assert asyncio.run(ask()) == status
