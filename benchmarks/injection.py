"""Logs with anomalies of known kinds, after Nolle et al.'s BINet, and random processes to put them in."""

import numpy as np

KINDS = ("skip", "insert", "rework", "early", "late")


def injected(traces, share, seed, foreign=True):
    """The traces with about `share` of them spoiled, and which those are. `foreign` inserts made-up activities."""
    random = np.random.default_rng(seed)
    names = sorted({activity for trace in traces for activity in trace})
    if foreign:
        names = [f"Random activity {number}" for number in range(len(names))]
    spoiled = [_spoiled(trace, names, random) if random.random() < share else trace for trace in traces]
    return spoiled, np.array([new != old for new, old in zip(spoiled, traces, strict=True)])


def _spoiled(trace, names, random):
    trace, kind = list(trace), random.choice(KINDS)
    if kind == "insert" or len(trace) < 3:
        for _ in range(random.integers(1, 3)):
            trace.insert(random.integers(len(trace) + 1), str(random.choice(names)))
        return trace
    size, distance = random.integers(1, 3) + (kind == "rework"), random.integers(1, 6)
    start = random.integers(len(trace) - size + 1)
    part = trace[start : start + size]
    if kind == "rework":
        at = start + size + distance - 1
    else:
        del trace[start : start + size]
        at = max(start - distance, 0) if kind == "early" else start + distance
    return trace if kind == "skip" else trace[:at] + part + trace[at:]


def simulated(activities, cases, seed):
    """Runs of a random tree of sequences, choices, parallel branches and loops."""
    random = np.random.default_rng(seed)

    def tree(names, kind):
        if len(names) == 1:
            return lambda: names
        parts = np.array_split(names, min(len(names), random.integers(2, 5)))
        kinds = random.choice(
            ["sequence", "choice", "parallel", "loop"], len(parts), p=[0.5, 0.35, 0.1, 0.05]
        )
        children = [tree(part.tolist(), each) for part, each in zip(parts, kinds, strict=True)]
        weights = random.dirichlet(np.full(len(parts), 3))

        def run():
            if kind == "choice":
                return children[random.choice(len(children), p=weights)]()
            order = random.permutation(len(children)) if kind == "parallel" else range(len(children))
            trace = [activity for child in order for activity in children[child]()]
            return trace + run() if kind == "loop" and random.random() < 0.3 else trace

        return run

    run = tree([f"Step {number}" for number in range(activities)], "sequence")
    return [run() for _ in range(cases)]
