"""The names of intentions: given by a person, and handed on to a retrained model.

`Model.training` records `named`, once a person has given a name, and `merged`, the intentions that hold several.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Set

import numpy as np
import scipy

from monitord.errors import InputError
from monitord.events.cases import Cases
from monitord.hmm.chain import PATH_SEPARATOR, Path
from monitord.hmm.filtering import UNKNOWN
from monitord.model import Array, Columns, Hmm, Model
from monitord.model.description import in_process_order
from monitord.training.state_names import unique
from monitord.training.trace import trace

_ALIKE, _CLEARLY_ALIKE = 1 / 3, 0.8
"""The Dice overlap at which an intention, and a state below one, is taken to be the old one."""


def rename(model: Model, names: Mapping[Path, str]) -> Model:
    """Gives nodes of the hierarchy a person's names. Siblings of one name merge, with their old names beneath."""
    if not all(name.strip() for name in names.values()):
        raise InputError("a name cannot be empty")
    return _noting(_renamed(model, names), named=True)


def parse_renaming(hmm: Hmm, wish: str) -> tuple[Path, str]:
    """Reads OLD=NEW. OLD is an intention's name, else a path, else an intention's number from 1."""
    numbers = {str(number): (name,) for number, name in enumerate(in_process_order(hmm), 1)}
    paths = {PATH_SEPARATOR.join(node): node for node in _nodes(hmm)}
    for known in (paths | {name: (name,) for name in hmm.intentions}, numbers):
        if olds := [old for old in known if wish.startswith(f"{old}=")]:
            old = max(olds, key=len)
            return known[old], wish[len(old) + 1 :]
    if "=" not in wish:
        raise InputError(f"a renaming is written OLD=NEW, not {wish!r}")
    listed = ", ".join(f"{number} {name!r}" for number, (name,) in numbers.items())
    raise InputError(f"there is no intention {wish.split('=')[0]!r}; the intentions are {listed}")


def can_inherit(old: Model, columns: Columns) -> bool:
    """Whether `old` can read a log with these columns."""
    same_kinds = all(
        (name in old.columns.numeric) == (name in columns.numeric) for name in old.columns.sensors
    )
    has_sensors = set(old.columns.sensors) <= set(columns.sensors) and same_kinds
    return bool(columns.activity) if old.columns.activity else has_sensors


def inherit_names(new: Model, old: Model, cases: Cases) -> Model:
    """`new`, with the names of those parts of `old` that are believed in at the same events of `cases`."""
    if new.columns.label:
        return new
    ours, theirs = (trace(Model(name=m.name, columns=m.columns, hmm=m.hmm), cases) for m in (new, old))
    if old.hmm.activities:  # at an activity that it never saw, the old belief is a guess
        theirs.beliefs[theirs.records["symbol"] == UNKNOWN] = 0
    overlap = (ours.beliefs.T @ theirs.beliefs).astype(np.float64)
    mass = ours.beliefs.sum(axis=0, dtype=np.float64)
    shared = set(old.hmm.intentions if old.columns.label else old.training.get("merged", ()))
    given = set(new.training.get("settings", {}).get("intentions", ())) & set(new.hmm.intentions)
    for level in range(old.hmm.depth):
        names: dict[Path, str] = {}
        for parent in dict.fromkeys(path[:level] for path in new.hmm.paths if len(path) > level):
            names |= _matches(new.hmm, old.hmm, parent, overlap, mass, *(() if parent else (shared, given)))
        new = _renamed(new, names)
    merged = [name for name in new.hmm.intentions if name in shared]
    return _noting(new, named=old.training.get("named"), merged=merged)


def _matches(
    new: Hmm,
    old: Hmm,
    parent: Path,
    overlap: Array,
    mass: Array,
    shared: Set[str] = frozenset(),
    given: Set[str] = frozenset(),
) -> dict[Path, str]:
    """A name for each child of `parent`, given `overlap` [new state, old state] and `mass` [new state].

    Several children may take a `shared` name. A name that was `given` to a group of activities stays with it.
    """
    (our_names, ours), (their_names, theirs) = _children(new, parent), _children(old, parent)
    if not their_names:
        return {}
    both, our_mass = ours @ overlap @ theirs.T, ours @ mass + 1e-9
    both[[name in given for name in our_names]] = both[:, [name in given for name in their_names]] = 0
    dice = 2 * both / (our_mass[:, None] + theirs @ overlap.sum(axis=0))
    names = {}
    for row, column in enumerate(both.argmax(axis=1)):
        if their_names[column] in shared and both[row, column] > our_mass[row] / 2:
            names[our_names[row]] = their_names[column]
            dice[row] = 0
    dice[dice < (_CLEARLY_ALIKE if parent else _ALIKE)] = 0
    for row, column in zip(*scipy.optimize.linear_sum_assignment(dice, maximize=True), strict=True):
        if dice[row, column]:
            names[our_names[row]] = their_names[column]
    inherited = set(names.values())
    for name in our_names:
        if name not in names and name in inherited:  # its default name would merge it with the heir
            names[name] = unique(name, {*our_names, *names.values()})
    return {(*parent, name): given for name, given in names.items()}


def _children(hmm: Hmm, parent: Path) -> tuple[list[str], Array]:
    """The names under `parent`, and [child, state] whether the state lies within the child."""
    names = [node[-1] for node in _nodes(hmm) if node[:-1] == parent]
    within = [[path[: len(parent) + 1] == (*parent, name) for path in hmm.paths] for name in names]
    return names, np.array(within, float)


def _renamed(model: Model, names: Mapping[Path, str]) -> Model:
    given = {node: names.get(node, node[-1]) for node in _nodes(model.hmm)}
    bearers = Counter((node[:-1], name) for node, name in given.items())
    parts = {
        node: (name, node[-1]) if bearers[node[:-1], name] > 1 else (name,) for node, name in given.items()
    }
    paths = tuple(tuple(name for node in _lineage(path) for name in parts[node]) for path in model.hmm.paths)
    was_merged = model.training.get("merged", ())
    merged = {given[(n,)] for n in model.hmm.intentions if len(parts[(n,)]) > 1 or n in was_merged}
    return _noting(model.replace(hmm=model.hmm.replace(paths=paths)), merged=sorted(merged))


def _noting(model: Model, **notes: object) -> Model:
    return model.replace(training=model.training | {key: note for key, note in notes.items() if note})


def _nodes(hmm: Hmm) -> list[Path]:
    return list(dict.fromkeys(node for path in hmm.paths for node in _lineage(path)))


def _lineage(path: Path) -> Iterable[Path]:
    return (path[:level] for level in range(1, len(path) + 1))
