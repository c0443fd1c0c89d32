"""What the trainer process does."""

import math
from pathlib import Path

import msgspec
import polars as pl

from monitord.daemon.retraining.job import CHALLENGER, CHAMPION, EVENTS, JOB, RESULT, Job, Result
from monitord.engine import Updates
from monitord.events.batch import Batch
from monitord.events.reuse import with_distinct_ids
from monitord.hooks import Plugins
from monitord.model import Columns, Model
from monitord.training.cases import Cases
from monitord.training.challenge import compare, finished_cases, recent_cases
from monitord.training.naming import inherit_names
from monitord.training.pipeline import learn
from monitord.training.trainer import Task


def work(folder: Path) -> None:
    job = msgspec.json.decode((folder / JOB).read_bytes(), type=Job)
    columns = Columns.model_validate_json(job.columns).replace(label=None)  # the stream has no labels
    events = training = held_out = with_distinct_ids(pl.read_parquet(folder / EVENTS), columns.ends)
    champion, challenger = (
        Model.load(folder / file) if (folder / file).exists() else None for file in (CHAMPION, CHALLENGER)
    )
    if champion and events.height:
        training, held_out = recent_cases(
            events, champion, Updates.model_validate_json(job.updates), job.since
        )
        events = pl.concat([training, held_out])
    result = Result(finished_cases(events, columns, champion))
    if result.cases >= job.fewest_cases:
        if challenger:
            held_out = events
        else:
            challenger = _train(job, training, columns, champion)
            challenger.save(folder / CHALLENGER)
        if champion:
            result.comparison = found = compare(champion, challenger, held_out)
            # JSON has no NaN.
            found.scores = {name: each for name, each in found.scores.items() if math.isfinite(each.champion)}
    (folder / RESULT).write_bytes(msgspec.json.encode(result))


def _train(job: Job, events: Batch, columns: Columns, champion: Model | None) -> Model:
    cases, facts = Cases.of(events, columns), champion.training if champion else {}
    # `reference` needs the process's description, which a model does not hold.
    method = job.method or (
        facts["method"] if facts.get("method") not in (None, "reference") else "splitting"
    )
    task, trainer = Task(cases, every=facts.get("every_seconds")), Plugins().trainer(method)
    if champion is None:
        return learn(task, trainer, {}, job.name, 0.01)
    model = learn(task, trainer, {}, job.name, champion.limits.false_alarms, champion.calendar.holidays)
    return inherit_names(model, champion, cases)
