"""Runs the workers together with its HTTP server."""

import asyncio
import socket
import tempfile
from collections.abc import Callable
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path

from aiohttp import web
from prometheus_client import CollectorRegistry, disable_created_metrics, generate_latest

from monitord.daemon.logs import log
from monitord.daemon.metrics.instruments import of_worker
from monitord.daemon.metrics.siblings import Siblings
from monitord.daemon.runtime.reloading import Reread, hangups, reload_when
from monitord.daemon.runtime.startup import (
    create_group,
    run_groups,
)
from monitord.daemon.runtime.supervisor import supervise
from monitord.daemon.runtime.tuning import favour_loop, quieten_collector, reuse_buffers
from monitord.daemon.settings import Settings, split_address
from monitord.daemon.waiting import running
from monitord.daemon.worker.group import Group
from monitord.errors import InputError
from monitord.web import alerts, api, lists, machines, models, openapi, operator, overview, process_map, views
from monitord.web.admission import admission
from monitord.web.guard import add_safety_headers, guard

STATIC = Path(__file__).parent / "static"
HTTP_METRICS = web.AppKey("http_metrics", CollectorRegistry)
SIBLINGS = web.AppKey("siblings", Siblings)
routes = web.RouteTableDef()


async def serve(
    settings: Settings,
    stop: asyncio.Event,
    listening: Callable[[str], object] | None = None,
    reread: Reread | None = None,
) -> None:
    """Runs the daemon until `stop` is set. `listening` is told its URL, which matters when the port is 0."""
    settings.require_broker_for_workers()
    with _bind(settings.listen) as listener:
        host, port = listener.getsockname()[:2]
        url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"

        def announce() -> None:
            log.info("listening", url=url)
            if listening:
                listening(url)

        if settings.workers == 1:
            await _work(settings, reread, listener, None, stop, announce)
        else:
            with tempfile.TemporaryDirectory(prefix="monitord-") as folder:
                sockets = [Path(folder, str(number)) for number in range(settings.workers)]
                works = [
                    partial(_work, settings, reread, listener, Siblings(sockets, n))
                    for n in range(len(sockets))
                ]
                announce()
                await supervise(works, settings.log, stop)
    log.info("stopped")


def _bind(address: str) -> socket.socket:
    host, port = split_address(address)
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InputError(f"cannot listen on {address}: {error.strerror}; choose another --listen") from error


async def _work(
    settings: Settings,
    reread: Reread | None,
    listener: socket.socket,
    siblings: Siblings | None,
    stop: asyncio.Event,
    announce: Callable[[], None] | None = None,
) -> None:
    asked = hangups() if reread else asyncio.Event()
    if siblings:
        asked.set()  # A restarted worker was handed the settings of the first start.
    groups = [await create_group(each) for each in settings.each_process()]
    async with AsyncExitStack() as stack:

        async def runner_of(app: web.Application) -> web.AppRunner:
            runner = web.AppRunner(app, access_log=None, shutdown_timeout=5)
            await runner.setup()
            stack.push_async_callback(runner.cleanup)
            return runner

        public = create_app(*groups)
        if reread:
            await stack.enter_async_context(
                running(reload_when(asked, reread, [each.worker for each in groups], public[HTTP_METRICS]))
            )
        if siblings:
            public[SIBLINGS] = siblings
            private = web.Application()
            private[api.GROUPS], private[HTTP_METRICS] = public[api.GROUPS], public[HTTP_METRICS]
            private.add_routes(routes)
            await web.UnixSite(await runner_of(private), siblings.sockets[siblings.own]).start()
        await web.SockSite(await runner_of(public), listener).start()
        quieten_collector()
        favour_loop()
        reuse_buffers()
        if announce:
            announce()
        await run_groups(groups, stop)


def create_app(*groups: Group) -> web.Application:
    disable_created_metrics()  # type: ignore[no-untyped-call]
    settings = groups[0].worker.settings
    registry, largest = CollectorRegistry(), settings.http.max_request_bytes
    middlewares = [
        api.errors_as_json,
        guard(settings, lambda: groups[0].worker.token),
        admission(largest, registry),
    ]
    app = web.Application(middlewares=middlewares, client_max_size=largest)
    app[api.GROUPS], app[HTTP_METRICS] = groups, registry
    app.on_response_prepare.append(add_safety_headers)
    views.install(app)
    process_map.install(app)
    models.install(app)
    app.add_routes(
        [
            *routes,
            *api.routes,
            *alerts.routes,
            *lists.routes,
            *machines.routes,
            *operator.routes,
            *overview.routes,
            *openapi.routes,
            web.static("/static", STATIC),
        ]
    )
    return app


@routes.get("/")
async def page(request: web.Request) -> web.FileResponse:
    """The live page."""
    return web.FileResponse(STATIC / "index.html")


@routes.get("/metrics")
async def metrics(request: web.Request) -> web.Response:
    """Metrics for Prometheus."""
    siblings, groups = request.app.get(SIBLINGS), request.app[api.GROUPS]
    if not siblings:
        await asyncio.gather(*(each.worker.refresher.refresh() for each in groups))
    registries = [request.app[HTTP_METRICS], *(each.worker.metrics.registry for each in groups)]
    body = generate_latest(await siblings.metrics() if siblings else of_worker(registries))
    return web.Response(body=body, headers={"Content-Type": "text/plain; version=0.0.4; charset=utf-8"})


@routes.get("/-/healthy")
async def healthy(request: web.Request) -> web.Response:
    """Whether the daemon runs."""
    return web.Response(text="monitord is healthy.\n")


@routes.get("/-/ready")
async def ready(request: web.Request) -> web.Response:
    """Whether its state is restored."""
    siblings, groups = request.app.get(SIBLINGS), request.app[api.GROUPS]
    if await siblings.ready() if siblings else all(each.partitions.ready for each in groups):
        return web.Response(text="monitord is ready.\n")
    if waiting := [
        f"monitord is {each.worker.champion.waiting}.\n" for each in groups if not each.worker.champion.known
    ]:
        return web.Response(status=503, text="".join(waiting))
    return web.Response(status=503, text="monitord is waiting for its store, or restoring its state.\n")
