"""One case in depth, as the command and the API give it: what comes next, and why its estimates are what they are."""

from typing import Any

import msgspec

from monitord.engine import Engine
from monitord.errors import InputError
from monitord.events.output.writers import json_lines
from monitord.explaining.factors import outcome_factors, remaining_factors
from monitord.explaining.prospects import likeliest_path, next_steps
from monitord.predictors.deadline import Deadline


def explain(engine: Engine, case: str, at: int | None = None) -> dict[str, Any]:
    """As of the time `at`, or else of the watermark. Plain data, with times as text."""
    at = engine.watermark.now if at is None else at
    if not (found := engine.silence_of(case, at)):
        raise InputError(f"there is no case {case!r}")
    estimator, silence = found
    estimate = msgspec.json.decode(json_lines(engine.latest([case], at)))
    goes_on = not silence.closed[0] and silence.snapshots["close_after"][0] > 0
    foreseen = goes_on and estimate["next"] is not None and estimator.model.ngrams is not None
    return {
        "estimate": estimate,
        "deadlines": msgspec.to_builtins(estimator.predictor(Deadline).standing(silence.snapshots)),
        "next_steps": next_steps(estimator, silence) if foreseen else [],
        "path": likeliest_path(estimator, silence) if foreseen else None,
        "remaining": remaining_factors(estimator, silence) if goes_on else None,
        "outcomes": outcome_factors(estimator, silence, goes_on),
    }
