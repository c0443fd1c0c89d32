"""What the trainer process does."""

import math
import sys

import msgspec
import polars as pl

from monitord.daemon.retraining.job import Done, Job, Reply, Request, Result
from monitord.engine import Updates
from monitord.errors import InputError
from monitord.events.batch import Batch
from monitord.events.cases import Cases
from monitord.events.reuse import with_distinct_ids
from monitord.hmm.hindsight import hindsight
from monitord.hooks import Plugins
from monitord.model import Columns, Model
from monitord.predictors.outcome.parameters import outcome_names
from monitord.training.attributes.report import Report
from monitord.training.challenge import compare, finished_cases, recent_cases
from monitord.training.naming import inherit_names
from monitord.training.pipeline import learn
from monitord.training.trainer import Task

_DEFAULT_METHOD = "splitting"


def work(encoded: bytes) -> bytes:
    """Answers a `Request` with a `Reply`, both as JSON."""
    request = msgspec.json.decode(encoded, type=Request)
    champion, given = (
        Model.from_bytes(each) if each else None for each in (request.champion, request.challenger)
    )
    try:
        result, challenger = do(request.job, pl.read_parquet(request.events), champion, given)
    except InputError as error:
        sys.exit(str(error))
    return msgspec.json.encode(Reply(result, challenger.to_bytes() if challenger and not given else None))


def do(job: Job, events: Batch, champion: Model | None = None, challenger: Model | None = None) -> Done:
    columns = Columns.model_validate_json(job.columns).replace(label=None)  # the stream has no labels
    events = training = held_out = with_distinct_ids(events, columns.ends + job.ends)
    if champion and events.height:
        training, held_out = recent_cases(
            events, champion, Updates.model_validate_json(job.updates), job.since, job.ends
        )
        events = pl.concat([training, held_out])
    result = Result(finished_cases(events, columns, champion, job.ends))
    if result.cases < job.fewest_cases:
        return Done(result, None)
    if champion is None:
        trainer = Plugins().trainer(job.method or _DEFAULT_METHOD)
        return Done(result, learn(Task(Cases.of(events, columns)), trainer, {}, job.name, 0.01))
    if challenger:
        held_out = events
    else:
        challenger = _successor(champion, Cases.of(training, columns), job.method)
    result.comparison = found = compare(champion, challenger, held_out)
    # JSON has no NaN.
    found.scores = {name: each for name, each in found.scores.items() if math.isfinite(each.champion)}
    return Done(result, challenger)


def _successor(champion: Model, cases: Cases, method: str | None) -> Model:
    """Trained as the champion was, so that only the data differs."""
    facts = champion.training
    # `reference` needs the process's description, which a model does not hold.
    described = facts.get("method") == "reference"
    method = method or (None if described else facts.get("method")) or _DEFAULT_METHOD
    named = bool(described or champion.columns.label or facts.get("named"))
    # Left to itself, the search draws other borders, and some of a person's intentions vanish.
    taught = named and method == _DEFAULT_METHOD
    model = learn(
        Task(
            _labelled_by(champion, cases) if taught else cases,
            facts.get("seed", 0),
            notes=Report.of(facts).facts(),
            every=facts.get("every_seconds"),
        ),
        Plugins().trainer(method),
        facts.get("settings", {}) if method == facts.get("method") else {},
        champion.name,
        champion.limits.false_alarms,
        champion.calendar.holidays,
        outcome_names(champion)[:-1],
        facts.get("contamination"),
    )
    model = inherit_names(model, champion, cases)
    # Agreement with the champion is no accuracy.
    scores = {name: each for name, each in model.training["held_out"].items() if name != "intention_accuracy"}
    return model.replace(training=model.training | {"held_out": scores} | ({"named": True} if named else {}))


def _labelled_by(champion: Model, cases: Cases) -> Cases:
    """With the champion's hindsight as labels, but none for an activity that it never saw."""
    label = hindsight(champion.hmm, cases.events).events["intention"]
    known = pl.col("activity").is_in(shown.symbols) if (shown := champion.hmm.activities) else pl.lit(True)
    return Cases.of(cases.events.with_columns(label=pl.when(known).then(label)), cases.columns)
