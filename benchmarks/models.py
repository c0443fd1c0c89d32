"""Models for the benchmarks on activity logs, each trained once."""

import hashlib
import os
from pathlib import Path

import monitord

CACHE = "MONITORD_BENCHMARK_MODELS"
"""The variable by which the benchmarks of one run share a folder of models."""
ONE_STATE = {"max_leaves": 1}


def trained(events, **options):
    if CACHE not in os.environ:
        return monitord.train(events, **options)
    key = hashlib.sha256(f"{options}{events.write_csv()}".encode()).hexdigest()
    if not (path := Path(os.environ[CACHE]) / f"{key}.model").exists():
        monitord.train(events, **options).save(path)
    return monitord.load(path)


def with_and_without_chain(events, **options):
    """The default model, and one whose chain has a single state. All else is trained in the same way."""
    models = trained(events, **options), trained(events, settings=ONE_STATE, **options)
    assert models[1].hmm.size == 1
    return models
