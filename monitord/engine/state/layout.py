"""A case's row and its estimate, put together from the engine's own fields and those that predictors declare."""

from collections import namedtuple
from collections.abc import Iterable, Iterator
from itertools import accumulate, pairwise, repeat
from typing import Any

import numpy as np

from monitord.events.output.estimate_batch import COUNT, MOMENT, TEXT
from monitord.hmm.likeness import likeness
from monitord.model import Array
from monitord.predictors import PREDICTORS
from monitord.predictors.base import Carry, Output, Row, Setup, Snapshots, State, activity_words, renumbered
from monitord.predictors.base.rules import Rules
from monitord.predictors.base.snapshots import NO_DEVIATION

KINDS = tuple(dict.fromkeys(kind for predictor in PREDICTORS for kind in predictor.kinds))
WARNINGS = tuple(kind for predictor in reversed(PREDICTORS) for kind in predictor.warnings)
CONDITIONS = (
    *WARNINGS,
    *(kind for each in sorted(PREDICTORS, key=lambda each: each.gravity) for kind in each.conditions),
)
"""The gravest last: a risk, a sensor's fault, a stall, during which nothing is known at all, and a missed deadline."""
TIMERS = tuple(timer for predictor in PREDICTORS for timer in predictor.timers)
_OWN_TRIGGERS = {"event": "event", "close": "close", "projection": "silence", "alarm": "silence"}
"""The estimate's `trigger` for `EVENT`, `CLOSE`, `PROJECTION` and `ALARM`."""
TIMER_NAMES = (*_OWN_TRIGGERS, *(timer.name for timer in TIMERS))
FIRST_TIMER = len(_OWN_TRIGGERS)
"""The code of the first of `TIMERS`."""


def _carried_belief(carry: Carry, beliefs: Array) -> Array:
    weights = likeness(carry.old.model.hmm, carry.new.model.hmm).astype(np.float32)
    return np.asarray(np.einsum("rs,st->rt", beliefs, weights))


def _sensors_kept(setup: Setup) -> int:
    return len(setup.model.hmm.emissions) if setup.model.hmm.clock == "changes" else 0


STATE = (
    State("belief", "<f4", width=lambda setup: setup.model.hmm.size, carry=_carried_belief),
    # The last sample, for a chain that steps on changes.
    State("readings", "<f4", width=_sensors_kept, absent=np.nan, carry=lambda *_: np.nan),
    # The running summaries from which features are read.
    State(
        "memory",
        "<f4",
        width=lambda setup: len(setup.features.kept),
        absent=np.nan,
        carry=lambda carry, memory: carry.new.features.carried(carry.old.features, memory),
    ),
    State(
        "alarms", "<f8", width=lambda setup: max(each.stop for each in setup.alarms.values()), absent=np.inf
    ),
    State("time", "<i8"),  # of the event; all times are microseconds
    State("latest", "<i8"),  # of the case's latest event, which a late event does not move back
    State("began", "<i8"),  # of the first event seen
    State("heard", "<i8"),  # the watermark on arrival, from which silence is counted
    State("serial", "<i8"),  # events that the partition took before this one
    State("index", "<i8"),
    State("symbol", "<i4", carry=renumbered),  # negative if unknown or a sample; a late event keeps the last
    State("status", "i1"),
    State("final", "?"),  # closed for good: the next event under this id begins a new case
    State("midway", "?"),
    State("timer", "i1", labels=TIMER_NAMES),
    State("waited", "<f8"),  # the seconds of silence at which that timer fired
    # Any predictor may set these two.
    State("close_after", "<f8", absent=np.inf),  # seconds of silence
    State("deviation", "i1", absent=NO_DEVIATION, labels=KINDS),
    *(field for predictor in PREDICTORS for field in predictor.state),
)
_WIDEST_FIRST = sorted(STATE, key=lambda each: -np.dtype(each.dtype).itemsize)  # which needs no padding
ROW = np.dtype([(each.name, each.dtype, each.shape) for each in _WIDEST_FIRST if not each.width], align=True)


def alarm_columns(rules: Rules) -> dict[str, slice]:
    bounds = accumulate((each.alarm_count(rules) for each in PREDICTORS), initial=0)
    return {each.name: slice(*span) for each, span in zip(PREDICTORS, pairwise(bounds), strict=True)}


def offset_of(field: str) -> int:
    """In bytes, within a `ROW`."""
    assert ROW.fields
    return int(ROW.fields[field][1])


def no_rows(setup: Setup) -> Snapshots:
    arrays = {each.name: np.zeros((0, each.width(setup)), each.dtype) for each in STATE if each.width}
    unused = {name: each.dtype.str for name, each in arrays.items() if not each.shape[1]}
    return Snapshots(np.zeros(0, ROW), {name: arrays[name] for name in arrays if name not in unused}, unused)


def _outputs() -> Iterator[Output]:
    triggers = (*_OWN_TRIGGERS.values(), *["silence"] * len(TIMERS))
    yield Output("case", TEXT, "The case id, as text.", required=True)
    yield Output(
        "time",
        MOMENT,
        "Event time, in RFC 3339 and UTC; null for a log without times, as are all the `_seconds` fields.",
        "time",
        null_where=lambda model, _: model.columns.time is None,
    )
    yield Output(
        "trigger",
        TEXT,
        "What gave this record: an `event`, a `silence` that changed how the case stands, or a `close`.",
        "timer",
        words=lambda _: triggers,
        required=True,
    )
    yield Output("index", COUNT, "The case's events so far, from 1.", "index", required=True)
    yield Output(
        "model", TEXT, "The model's name and content hash.", words=lambda model: (model.id,), required=True
    )
    yield Output(
        "observed", TEXT, "The last activity seen; null for sensor models.", "symbol", words=activity_words
    )
    yield from (each for predictor in PREDICTORS for each in predictor.outputs)
    yield Output(
        "condition",
        TEXT,
        "The gravest kind of deviation that holds at this record, on every record while it lasts; or null.",
        words=lambda _: (None, *CONDITIONS),
    )
    yield Output("revision", COUNT, "The version of the accepted patterns and calibration that applied.")


def _in_order(outputs: Iterable[Output]) -> tuple[Output, ...]:
    placed: list[Output] = []
    for output in outputs:
        names = [each.name for each in placed]
        assert output.name not in names, f"the estimate's field {output.name} is declared twice"
        placed.insert(names.index(output.before) if output.before else len(placed), output)
    return tuple(placed)


OUTPUTS = _in_order(_outputs())


_ARRAYS = [each.name for each in STATE if each.width]
_Row: Any = namedtuple("_Row", [*(ROW.names or ()), *_ARRAYS])  # type: ignore[misc]


def as_rows(cases: Snapshots, rows: Array | slice = slice(None)) -> list[Row]:
    """Their unused fields are None."""
    records = cases.records[rows].tolist()
    wide = (cases.arrays[name][rows] if name in cases.arrays else repeat(None) for name in _ARRAYS)
    return [_Row._make(fields + more) for fields, more in zip(records, zip(*wide, strict=False), strict=True)]
