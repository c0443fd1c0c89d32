"""The JSON API under /api/v1."""

from collections import Counter
from typing import Annotated, Any

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from monitord.daemon.control import revisions
from monitord.daemon.queries import cases, revising
from monitord.daemon.stores.sqlite.group import SqliteGroup
from monitord.daemon.waiting import Unavailable, Unconfirmed
from monitord.daemon.worker.group import Group
from monitord.errors import InputError
from monitord.events.values.times import parse_time
from monitord.predictors.base.patterns import Pattern, merged

GROUPS = web.AppKey("groups", tuple[Group, ...])
MAX_LINES = 200_000
"""A request is one batch, and holds up everything else while it is processed."""
ERRORS_SHOWN = 100
routes = web.RouteTableDef()


class Decision(msgspec.Struct, forbid_unknown_fields=True):
    pattern: Annotated[str, msgspec.Meta(min_length=1, max_length=1000)]
    verdict: revisions.Verdict


def group_of(request: web.Request) -> Group:
    """The one that `?process=NAME` names, or the only one."""
    groups = {each.worker.metrics.process: each for each in request.app[GROUPS]}
    name = request.query.get("process", next(iter(groups)) if len(groups) == 1 else None)
    if name is None:
        raise InputError(f"add ?process=NAME, one of {', '.join(groups)}")
    if name not in groups:
        raise web.HTTPNotFound(text=f"there is no process {name!r}, only {', '.join(groups)}")
    return groups[name]


@routes.post("/api/v1/events")
async def post_events(request: web.Request) -> web.Response:
    """Take events as JSON Lines, and reply once they are durable."""
    body = await request.read()
    if body.count(b"\n") > MAX_LINES:
        raise web.HTTPRequestEntityTooLarge(0, 0, text=f"send at most {MAX_LINES} lines in a request")
    lines = body.split(b"\n")
    commit = await group_of(request).post(list(filter(bytes.strip, lines)))
    numbers = [number for number, line in enumerate(lines, 1) if line.strip()] if commit.rejections else []
    errors = [
        {"line": numbers[each.position], "reason": each.reason, "detail": each.detail}
        for each in commit.rejections[:ERRORS_SHOWN]
    ]
    return _json(
        {
            "accepted": commit.accepted,
            "duplicates": commit.duplicates,
            "rejected": len(commit.rejections),
            "reasons": Counter(each.reason for each in commit.rejections),
            "errors": errors,
        }
    )


@routes.get("/api/v1/cases/{id:.+}")
async def get_case(request: web.Request) -> web.Response:
    """A case's latest estimate, or that `at` a time or `now`."""
    group, case, at = group_of(request), request.match_info["id"], request.query.get("at")
    answers: list[cases.Estimate | str | None]
    if at is None:
        answers = [each for answer in await group.ask(cases.latest, case=case) for each in answer]
    else:
        columns = group.worker.champion.model.columns
        moment = None if at == "now" else parse_time(at, columns.timezone, columns.notation)
        answers = await group.ask(cases.as_of, case=case, at=moment)
    found = next(filter(None, answers), f"there is no case {case!r}")
    if isinstance(found, str):
        raise web.HTTPNotFound(text=found)
    return _json(msgspec.Raw(found.json))


@routes.get("/api/v1/status")
async def get_status(request: web.Request) -> web.Response:
    """The process, its model and the group's counts."""
    group = group_of(request)
    try:
        counts, ready = cases.total(await group.ask(cases.counts)), group.partitions.ready
    except Unavailable:
        counts, ready = await cases.counts(group), False
    return _json(
        {
            "process": group.worker.metrics.process,
            "model": group.worker.champion.model.id if group.worker.champion.known else None,
            "ready": ready,
            **counts._asdict(),
        }
    )


@routes.get("/api/v1/updates")
async def get_updates(request: web.Request) -> web.Response:
    """One revision of the online updates."""
    control = group_of(request).control
    await control.sync()
    revision = _number(request, "revision", default=revisions.current(control).revision, least=0, most=2**62)
    if (updates := revisions.numbered(control, revision)) is None:
        raise web.HTTPNotFound(text=f"revision {revision} is not among the last {revisions.KEPT_REVISIONS}")
    return _json(updates.model_dump())


@routes.get("/api/v1/patterns")
async def get_patterns(request: web.Request) -> web.Response:
    """Recurring deviations and their verdicts."""
    group = group_of(request)
    found = merged(each for answer in await group.ask(cases.patterns) for each in answer)
    verdicts = revisions.verdicts(revisions.current(group.control))
    # A verdict stays in view, to be taken back, even if no partition counts its pattern.
    unseen = sorted(verdicts.keys() - {each.pattern for each in found})
    found += [Pattern(pattern, 0, None, None, [], None) for pattern in unseen]
    listed = [
        msgspec.structs.asdict(each) | {"verdict": verdicts.get(each.pattern, "undecided")} for each in found
    ]
    return _json({"patterns": listed})


@routes.post("/api/v1/patterns/verdict")
async def post_verdict(request: web.Request) -> web.Response:
    """Give a verdict on a pattern."""
    try:
        decision = msgspec.json.decode(await request.read(), type=Decision)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError(f"send a pattern and a verdict of accepted, fault or undecided: {error}") from error
    updates = await revising.decide(group_of(request), decision.pattern, decision.verdict)
    return _json(msgspec.structs.asdict(decision) | {"revision": updates.revision})


@routes.get("/api/v1/estimates")
async def get_estimates(request: web.Request) -> web.Response:
    """Without a broker, the kept estimates in order."""
    group = group_of(request)
    if not isinstance(group, SqliteGroup):
        raise web.HTTPNotFound(text="with Kafka, read the estimates topic")
    after = _number(request, "after", default=0, least=0, most=2**62)
    limit = _number(request, "limit", default=1000, least=1, most=100_000)
    lines, cursor = await group.read("estimates", after, limit)
    missed = cursor - after - len(lines)
    return _json({"estimates": [msgspec.Raw(line) for line in lines], "cursor": cursor, "missed": missed})


@web.middleware
async def errors_as_json(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except InputError as error:
        return _json({"error": str(error)}, 400)
    except Unavailable as error:
        return _json({"error": str(error)}, 503, {"Retry-After": "1"})
    except Unconfirmed as error:
        return _json({"error": str(error)}, 504)
    except web.HTTPError as error:
        headers = {
            name: error.headers[name] for name in ("Allow", "WWW-Authenticate") if name in error.headers
        }
        return _json({"error": error.text}, error.status, headers)


def _number(request: web.Request, name: str, default: int, least: int, most: int) -> int:
    text = request.query.get(name, str(default))
    if not (text.isdecimal() and len(text) < 20 and least <= int(text) <= most):
        raise InputError(f"{name} must be a whole number from {least} to {most}")
    return int(text)


def _json(content: Any, status: int = 200, headers: dict[str, str] | None = None) -> web.Response:
    body = msgspec.json.encode(content)
    return web.Response(body=body, status=status, headers=headers, content_type="application/json")
