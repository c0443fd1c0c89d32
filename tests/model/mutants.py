"""Loads and runs models changed at random: `python -m tests.model.mutants SEED COUNT MODEL LOG [MODEL LOG ...]`

Each has a correct hash, so only the loader's checks stand between it and the kernels.
"""

import json
import random
import sys
import traceback
from collections import Counter
from pathlib import Path

import polars as pl

import monitord
from monitord.model import Model
from monitord.model.model import _hash

ODD = [
    None,
    True,
    "",
    "other",
    [],
    [[]],
    {},
    0,
    -1,
    1,
    2,
    0.5,
    1e-300,
    1e300,
    -1e300,
    2**31,
    2**63 - 1,
    2**70,
]


def mutate(content, chance):
    """Changes one place, and says how."""
    path, node = [], content
    while not path or (isinstance(node, dict | list) and node and chance.random() < 0.85):
        parent = node
        path.append(chance.choice(list(node if isinstance(node, dict) else range(len(node)))))
        node = parent[path[-1]]
    changes = [chance.choice(ODD), [node]]
    if isinstance(node, list):
        changes += [node[:-1], node + node[-1:], node[::-1], []]
    elif isinstance(node, int | float):
        changes += [node + 1, node - 1, -node, node * 1000, chance.choice(ODD)]
    parent[path[-1]] = chance.choice(changes)
    return f"{path} = {parent[path[-1]]!s:.60}"


def outcome(data, log, chance):
    envelope = json.loads(data)
    del envelope["model"]["training"]
    change = mutate(envelope["model"], chance)
    envelope["hash"] = _hash(envelope["model"])
    try:
        model = Model.from_bytes(json.dumps(envelope).encode())
        monitord.replay(model, log, close=True, midway=chance.random() < 0.5)
    except monitord.InputError:
        return "refused"
    except Exception:
        print(change, traceback.format_exc(limit=-2), file=sys.stderr)
        return "crashed"
    return "ran"


if __name__ == "__main__":
    seed, count, *files = sys.argv[1:]
    chance, outcomes = random.Random(int(seed)), Counter()
    for model, log in zip(files[::2], files[1::2], strict=True):
        data, events = Path(model).read_bytes(), pl.read_parquet(log)
        outcomes.update(outcome(data, events, chance) for _ in range(int(count)))
    print(json.dumps(outcomes))
