"""The live map: the model's layout, with the cases now at each step."""

import asyncio
from typing import Any

from aiohttp import web

from monitord.daemon.queries import overview
from monitord.engine.steps import StepCounts, merged
from monitord.model import Model
from monitord.model.steps import Flow, Layout, Outline, UsualWait, layout_of, usual_waits
from monitord.web.api import _json, group_of

_LAYOUTS = web.AppKey("layouts", dict[str, Layout])
"""By the model's hash. That of a large model takes a while."""
routes = web.RouteTableDef()


def install(app: web.Application) -> None:
    app[_LAYOUTS] = {}
    app.add_routes(routes)


@routes.get("/api/v1/map")
async def get_map(request: web.Request) -> web.Response:
    """The intentions, their steps and the main flows, with the cases under way at each step and their waits."""
    group, layouts = group_of(request), request.app[_LAYOUTS]
    model = group.worker.champion.model
    if model.hash not in layouts:
        layouts[model.hash] = await asyncio.to_thread(layout_of, model)
    counted = merged(each for answer in await group.ask(overview.steps) for each in answer)
    return _json(live_map(model, layouts[model.hash], counted))


def live_map(model: Model, layout: Layout, counted: list[StepCounts]) -> dict[str, Any]:
    usual = usual_waits(model)
    # Cases under an earlier model may be in intentions that this one lacks.
    former = sorted({name for each in counted for name in each.by_intention} - layout.intentions.keys())
    outlines = layout.intentions | dict.fromkeys(former, Outline([], [], []))
    steps = sorted(counted, key=lambda each: (-each.long_waits, -each.cases)) if model.hmm.activities else []
    return {
        "model": model.id,
        "cases": sum(each.cases for each in counted),
        "timed": bool(usual),
        "intentions": [
            {
                "name": name,
                "cases": sum(each.by_intention.get(name, 0) for each in counted),
                "steps": outline.steps,
                "flows": _flows(outline.flows),
                "exits": _flows(outline.exits),
            }
            for name, outline in outlines.items()
        ],
        "flows": _flows(layout.flows),
        "steps": [_step(each, usual.get(each.step or ""), bool(model.durations)) for each in steps],
    }


def _flows(flows: list[Flow]) -> list[dict[str, Any]]:
    return [each._asdict() for each in flows]


def _step(counts: StepCounts, usual: UsualWait | None, timed: bool) -> dict[str, Any]:
    return {
        "name": counts.step,
        "cases": counts.cases,
        "by_intention": counts.by_intention,
        "wait_seconds": counts.median_wait if timed else None,
        "usual_wait_seconds": usual.median if usual else None,
        "long_wait_seconds": usual.long if usual else None,
        "long_waits": counts.long_waits,
        "long_waits_by_intention": counts.long_by_intention,
        "bottleneck": counts.is_bottleneck,
    }
