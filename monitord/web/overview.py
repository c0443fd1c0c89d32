"""How the whole process stands: its cases, its service levels, and how far to believe the estimates."""

import time
from typing import Any

import numpy as np
from aiohttp import web

from monitord.daemon.processing.calibration import Score
from monitord.daemon.queries.overview import Standing, standings
from monitord.daemon.retraining import entries
from monitord.daemon.worker.group import Group
from monitord.engine import Rules
from monitord.engine.counts import LevelCounts
from monitord.events.batch import SECOND
from monitord.events.output.estimate_batch import moment
from monitord.model import Hmm, Model
from monitord.model.description import in_process_order, typical_in_words, usual_time_left
from monitord.predictors.compliance import BROKEN
from monitord.predictors.deadline import MET, MISSED
from monitord.web.api import _json, group_of

FEWEST_SCORED = 100
"""Closed cases. With fewer, chance alone moves the coverage of an 80% interval by more than 8 points."""
_COUNTS = ("open", "stalled", "at_risk", "finished")
routes = web.RouteTableDef()


@routes.get("/api/v1/overview")
async def get_overview(request: web.Request) -> web.Response:
    """The open cases in each intention, the service levels and rules, the recent accuracy, and grounds for doubt."""
    group = group_of(request)
    model, rules = group.worker.champion.model, group.worker.settings.cases
    partitions = [each for answer in await group.ask(standings) for each in answer]
    return _json(
        {
            "model": model.id,
            "usual_remaining_seconds": usual_time_left(model),
            **_cases(model.hmm, partitions),
            "service_levels": _levels(rules, partitions),
            "rules": [
                {"name": each.name, "broken": _verdicts(partitions, BROKEN, each.name)}
                for each in rules.rules
            ],
            "accuracy": _accuracy(model, partitions),
            **_source(group, partitions),
            **_retraining(group),
        }
    )


def _cases(hmm: Hmm, partitions: list[Standing]) -> dict[str, Any]:
    counted = [each for partition in partitions for each in partition.intentions]
    # Cases under an earlier model may be in intentions that the champion lacks.
    names = dict.fromkeys([*in_process_order(hmm), *(each.intention for each in counted if each.open)])
    intentions = [
        {"name": name, "states": _states(hmm, name)}
        | {key: sum(getattr(each, key) for each in counted if each.intention == name) for key in _COUNTS}
        for name in names
    ]
    return {key: sum(getattr(each, key) for each in counted) for key in _COUNTS} | {"intentions": intentions}


def _states(hmm: Hmm, intention: str) -> list[dict[str, Any]]:
    return [
        {"path": leaf[1:], "typical": typical_in_words(hmm, hmm.leaf_of == number, most=3)}
        for number, leaf in enumerate(hmm.leaves)
        if leaf[0] == intention
    ]


def _levels(rules: Rules, partitions: list[Standing]) -> list[dict[str, Any]]:
    def level(name: str) -> dict[str, Any]:
        counted = [each.levels[name] for each in partitions if name in each.levels]
        return {
            "name": name,
            **{key: sum(getattr(each, key) for each in counted) for key in LevelCounts._fields},
            "met": _verdicts(partitions, MET, name),
            "missed": _verdicts(partitions, MISSED, name),
        }

    return [level(each.name) for each in rules.service_levels]


def _verdicts(partitions: list[Standing], kind: str, name: str) -> int:
    return sum(each.verdicts.get(name, {}).get(kind, 0) for each in partitions)


def _accuracy(model: Model, partitions: list[Standing]) -> dict[str, Any] | None:
    """None if the model tells no time left."""
    if not (model.durations and model.durations.remaining):
        return None
    cases, estimates, covered, error = np.sum(
        [Score(), *(each.score for each in partitions)], axis=0
    ).tolist()
    known = cases >= FEWEST_SCORED and estimates > 0
    return {
        "cases": int(cases),
        "cases_needed": FEWEST_SCORED,
        "coverage": covered / estimates if known else None,
        "error_seconds": error / estimates if known else None,
    }


def _source(group: Group, partitions: list[Standing]) -> dict[str, Any]:
    earliest = min((each.at for each in partitions if each.at is not None), default=None)
    behind = 0.0 if earliest is None else time.time() - earliest / SECOND
    return {
        "partitions": len(partitions),
        "silent_partitions": sum(each.source_silent for each in partitions),
        "at": None if earliest is None else moment(earliest),
        "behind_seconds": round(behind) if behind > group.worker.settings.alerts.backfill_seconds else None,
    }


def _retraining(group: Group) -> dict[str, Any]:
    status, drifts = entries.status(group.control), entries.notices(group.control)
    verdict = status.comparison.verdict if status.comparison else None
    return {
        "drift": drifts[-1] if drifts else None,
        "challenger": {"hash": status.challenger, "verdict": verdict} if status.challenger else None,
    }
