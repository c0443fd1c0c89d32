"""Default names for intentions over activities. They say what each spans, and never pass for an activity."""

import numpy as np
import polars as pl

from monitord.hmm.smoothing import Traces
from monitord.model import Array
from monitord.training.state_names import shortened, unique
from monitord_splitting.lifecycles import work_items
from monitord_splitting.traces import event_weights, visit_bounds

# An activity can stand in a name if it is this frequent there, relative to the commonest.
_USUAL = 0.2
# Two activities are in order if one is first seen so much further through a visit than the other.
_APART = 0.25
_CANDIDATES = 100
_LONG = 50


def spans(
    activities: tuple[str, ...], traces: Traces, intention: Array, size: int, given: tuple[str, ...]
) -> tuple[str, ...]:
    """A name for each of `size` intentions, given `intention[event]`. The first ones have `given` names."""
    lengths = np.diff(visit_bounds(traces, intention))
    events = work_items(activities, traces).with_columns(
        intention=intention, visit=np.repeat(np.arange(len(lengths)), lengths), weight=event_weights(traces)
    )
    shown = (
        events.filter(~pl.col("closes") | pl.col("closes").all().over("intention"))
        .group_by("intention", "visit", pl.col("name").cast(pl.String), maintain_order=True)
        .agg(pl.first("weight"), events=pl.sum("weight"))
        .with_columns(place=((pl.int_range(pl.len()) + 0.5) / pl.len()).over("visit"))
        .group_by("intention", "name")
        .agg(pl.sum("events"), place=(pl.col("place").dot("weight") / pl.sum("weight")).round(6))
    )
    names = list(given)
    for number in range(len(given), size):
        names.append(unique(_span(shown.filter(intention=number)), {*names, *activities}))
    return tuple(names)


def _span(shown: pl.DataFrame) -> str:
    """Given how many `events` show each activity's `name`, and its mean `place` in a visit.

    A span runs between two activities that are both common and far apart.
    """
    if shown.is_empty():
        return "Rare steps"
    share = pl.col("events") / pl.max("events")
    # Steps that always come together tie but for noise, which must not decide between them.
    usual = shown.with_columns(share=(5 * share).round()).filter(share >= _USUAL)
    usual = usual.sort("share", "name", descending=[True, False]).head(_CANDIDATES)
    names, shares, places = (usual[column].to_numpy() for column in ("name", "share", "place"))
    gaps = places - places[:, None]  # [first, last]
    if gaps.max() >= _APART:
        merit = np.outer(shares, shares) * gaps * (gaps >= _APART)
        first, last = np.unravel_index(merit.argmax(), merit.shape)
        return f"{_joined(names[first], 'to', names[last])} stage"
    one, *others = sorted(names[:2])
    return f"{_joined(one, 'and', others[0]) if others else shortened(one)} stage"


def _joined(one: str, link: str, other: str) -> str:
    """In a long name, the words with which both begin are said once."""
    if len(one) + len(other) > _LONG:
        words = other.split(" ")
        shared = max(count for count in range(len(words)) if one.split(" ")[:count] == words[:count])
        other = "…" * bool(shared) + " ".join(words[shared:])
    return f"{shortened(one)} {link} {shortened(other)}"
