"""Runs a service together with its HTTP server."""

import asyncio
from collections.abc import Callable
from pathlib import Path

from aiohttp import web
from prometheus_client import disable_created_metrics, generate_latest

from monitord.daemon.logs import log
from monitord.daemon.metrics import of_worker
from monitord.daemon.service import Service
from monitord.daemon.settings import Settings, split_address
from monitord.daemon.startup import create_service, quieten_collector, run_services
from monitord.errors import InputError
from monitord.web import api
from monitord.web.guard import add_safety_headers, guard

STATIC = Path(__file__).parent / "static"
routes = web.RouteTableDef()


async def serve(
    settings: Settings, stop: asyncio.Event, listening: Callable[[str], object] | None = None
) -> None:
    """Runs the daemon until `stop` is set. `listening` is told its URL, which matters when the port is 0."""
    services = [await create_service(each) for each in settings.each_process()]
    runner = web.AppRunner(create_app(*services), access_log=None, shutdown_timeout=5)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, *split_address(settings.listen)).start()
        except OSError as error:
            raise InputError(
                f"cannot listen on {settings.listen}: {error.strerror}; choose another --listen"
            ) from error
        host, port = runner.addresses[0][:2]
        url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        quieten_collector()
        log.info("listening", url=url, processes=[each.metrics.process for each in services])
        if listening:
            listening(url)
        await run_services(services, stop)
    finally:
        await runner.cleanup()
    log.info("stopped")


def create_app(*services: Service) -> web.Application:
    disable_created_metrics()  # type: ignore[no-untyped-call]
    settings = services[0].settings
    app = web.Application(
        middlewares=[api.errors_as_json, guard(settings)], client_max_size=settings.http.max_request_bytes
    )
    app[api.SERVICES] = services
    app.on_response_prepare.append(add_safety_headers)
    app.add_routes([*routes, *api.routes, web.static("/static", STATIC)])
    return app


@routes.get("/")
async def page(request: web.Request) -> web.FileResponse:
    return web.FileResponse(STATIC / "index.html")


@routes.get("/metrics")
async def metrics(request: web.Request) -> web.Response:
    body = generate_latest(of_worker(each.metrics for each in request.app[api.SERVICES]))
    return web.Response(body=body, headers={"Content-Type": "text/plain; version=0.0.4; charset=utf-8"})


@routes.get("/-/healthy")
async def healthy(request: web.Request) -> web.Response:
    return web.Response(text="monitord is healthy.\n")


@routes.get("/-/ready")
async def ready(request: web.Request) -> web.Response:
    if all(each.ready for each in request.app[api.SERVICES]):
        return web.Response(text="monitord is ready.\n")
    return web.Response(status=503, text="monitord is waiting for its store, or restoring its state.\n")
