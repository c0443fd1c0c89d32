"""Choosing recent cases for a challenger to learn from, and judging it against the champion on the newest."""

from datetime import datetime
from typing import Literal, NamedTuple

import msgspec
import numpy as np
import polars as pl

from monitord.engine import Engine, Rules, Updates
from monitord.events.batch import Batch, measured
from monitord.events.cases import Cases
from monitord.events.life_table import is_cut
from monitord.model import Array, Columns, Gaussian, Model
from monitord.predictors import PREDICTORS
from monitord.training.censoring import OPEN_CHANCE, with_open_cases
from monitord.training.trace import trace

_HELD_OUT = 0.25
_STRETCHES = 20
_EVENTS_AS_A_CASE = 50
_FEWEST_JUDGES = 20
_WINS, _LOSES = 3.0, 2.0
"""Standard errors. Losing takes fewer, since a needless swap costs more than a late one."""
_MATTERS = 0.03


class Score(msgspec.Struct):
    """Lower is better."""

    champion: float
    challenger: float
    standard_error: float
    """Of the difference."""

    @property
    def lead(self) -> float:
        """The challenger's, in standard errors; 0 if it is too small to matter."""
        gain = self.champion - self.challenger
        return gain / (self.standard_error + 1e-12) if abs(gain) > _MATTERS * abs(self.champion) else 0.0


class Comparison(msgspec.Struct):
    verdict: Literal["better", "worse", "unclear"]
    cases: int
    scores: dict[str, Score]
    """`surprise` in nats an event, `remaining_error_seconds`, and `deviating_share` of cases."""


class Recent(NamedTuple):
    training: Batch
    held_out: Batch


def recent_cases(
    events: Batch,
    champion: Model | None,
    updates: Updates,
    since: datetime | None = None,
    ends: tuple[str, ...] = (),
) -> Recent:
    """Splits the latest `events`, which are in time order, so that the newest finished cases are held out.

    Left out are cases that began before `since` or before these events, and those with a pattern marked as a fault.
    `ends` are end activities beyond the champion's own.
    """
    is_stream = events["case"].n_unique() == 1 or (champion is not None and not champion.limits.ends)
    if since and "time" in events.columns:
        events = events.filter(
            (pl.col("time") if is_stream else pl.col("time").first().over("case")) >= since
        )
    if is_stream:
        if champion and events.height and not champion.hmm.activities:
            events = _running_well(events, champion, updates)
        cut = round(events.height * (1 - _HELD_OUT))
        return Recent(events[:cut], events[cut:])
    names = events["case"].unique(maintain_order=True)
    finished = np.arange(len(names))
    if champion and events.height:
        engine = Engine(champion, Rules(end_activities=ends).for_whole_log())
        engine.update(updates)
        estimates = engine.process(events).estimates
        faulty = estimates.filter(pl.col("pattern").is_in(updates.faults))["case"]
        events = events.filter(~pl.col("case").is_in(pl.concat([_headless(estimates), faulty]).implode()))
        events = _with_open_chance(events, engine)
        cases = with_open_cases(Cases.of(events, champion.columns))
        names, finished = cases.events["case"].gather(cases.bounds[:-1]), np.flatnonzero(cases.ended)
    first_held = int(np.quantile(finished, 1 - _HELD_OUT)) if len(finished) else len(names)
    is_early = pl.col("case").is_in(names[:first_held].implode())
    return Recent(events.filter(is_early), events.filter(~is_early))


def _with_open_chance(events: Batch, engine: Engine) -> Batch:
    """A case has finished only if both these events and the champion, whose `engine` has seen them, say so.

    The events alone take the furthest step so far for the last one. The champion alone misses a new last step.
    """
    model = engine.model
    if events.is_empty() or not (
        model.hmm.activities and (cases := Cases.of(events, model.columns)).is_dated
    ):
        return events
    unfinished = engine.latest(at=engine.watermark.now).select(
        "case", doubted=1 - pl.col("finished_probability")
    )
    lasts = cases.events.filter(cases.is_last).with_columns(inferred=with_open_cases(cases).open_chance)
    is_over = pl.col("activity").is_in(engine.rules.ends(model))
    chance = pl.when(is_over).then(0.0).otherwise(pl.max_horizontal("inferred", "doubted"))
    chances = lasts.join(unfinished, on="case", how="left").select("case", chance.alias(OPEN_CHANCE))
    return events.join(chances, on="case", maintain_order="left")


def _running_well(events: Batch, champion: Model, updates: Updates) -> Batch:
    """Of each machine, the longest stretch without a condition, or else a lasting fault would be learned as normal.

    One whose patterns were all accepted is a new normal. The stretch is one, since a hole would teach that silence is.
    """
    engine, parts = (
        Engine(champion, Rules().for_whole_log()),
        events.drop("event_id", strict=False).iter_slices(),
    )
    said = pl.concat(
        engine.process(part).estimates.filter(trigger="event").select("case", "condition", "pattern")
        for part in parts
    )
    holds, is_fault = pl.col("condition").is_not_null(), ~pl.col("pattern").is_in(updates.accepted)
    said = said.with_columns(episode=holds.rle_id().over("case"))
    said = said.with_columns(well=~(holds & is_fault.any().over("case", "episode")))
    said = said.with_columns(stretch=pl.col("well").rle_id().over("case"))
    said = said.with_columns(length=pl.col("well").sum().over("case", "stretch"))
    longest = pl.col("stretch").get(pl.col("length").arg_max()).over("case")
    return events.filter(said.select(pl.col("well") & (pl.col("stretch") == longest)).to_series())


def finished_cases(
    events: Batch, columns: Columns, champion: Model | None = None, ends: tuple[str, ...] = ()
) -> int:
    """How many there are to learn from. A stream has none, so stretches of its events stand for them."""
    if columns.endless or events["case"].n_unique() < 2 or (champion and not champion.limits.ends):
        return events.height // _EVENTS_AS_A_CASE
    cases = with_open_cases(Cases.of(events, columns))
    if champion or not (columns.activity and is_cut(cases)):
        return int(cases.ended.sum())
    # With no model to say how cases end, one counts once it has been silent for as long as most cases ran.
    last = cases.bounds[1:] - 1
    is_silent = cases.silence_after(last) >= np.quantile(cases.elapsed[last], 0.9)
    is_over = cases.events["activity"].gather(last).is_in(columns.ends + ends).to_numpy()
    return int((is_over | (cases.ended & is_silent)).sum())


def _headless(estimates: pl.DataFrame) -> pl.Series:
    """Cases whose beginning the window cut off. Those that open oddly later on show a change in the process."""
    firsts = estimates.filter(trigger="event", index=1)
    odd = firsts["pattern"].is_not_null().to_numpy()
    half = len(odd) // 2
    if odd[half:].mean() > 0.05:  # they keep coming, so only the excess at the start is the window's doing
        half = int((odd - odd[half:].mean() - 0.1).cumsum().argmax())
    return firsts["case"][:half].filter(odd[:half])


def compare(champion: Model, challenger: Model, events: Batch) -> Comparison:
    """`events` are of cases that the challenger did not learn from. Only a clear win is `better`."""
    if events.is_empty():
        return Comparison("unclear", 0, {})
    cases = with_open_cases(Cases.of(events, champion.columns))
    if champion.limits.ends and cases.ended.any():
        cases = cases.select(cases.ended)
        units = cases.case
    else:
        units = np.arange(cases.events.height) * _STRETCHES // cases.events.height
    ours, theirs = (_losses(model, cases) for model in (champion, challenger))
    scores = {name: _score(ours[name], theirs[name], units) for name in ours if name in theirs}
    starts = np.flatnonzero(np.diff(units, prepend=-1))
    odd = [np.maximum.reduceat(each["deviating_share"], starts) for each in (ours, theirs)]
    scores["deviating_share"] = _score(odd[0], odd[1], np.arange(len(starts)))
    # Flagging fewer cases is no merit in itself: a blind model flags none.
    leads = [score.lead for name, score in scores.items() if name != "deviating_share"]
    if len(starts) < _FEWEST_JUDGES:
        return Comparison("unclear", len(starts), scores)
    wins, loses = max(leads) > _WINS, min(*leads, scores["deviating_share"].lead / 2) < -_LOSES
    return Comparison("unclear" if wins == loses else "better" if wins else "worse", len(starts), scores)


def _losses(model: Model, cases: Cases) -> dict[str, Array]:
    """[event] NaN where there is nothing to score."""
    traced = trace(model, cases)
    records, ends = traced.records, cases.is_last & cases.ended[cases.case]
    surprise = records["surprise"] + np.where(ends, records["ending"], 0)
    for emission in model.hmm.emissions:
        if isinstance(emission, Gaussian):  # a surprise is relative to the model's own sharpest state
            surprise += (
                np.log(emission.spread.min())
                * cases.events[measured(emission.sensor)].is_not_null().to_numpy()
            )
    losses = {
        "surprise": surprise,
        "deviating_share": 1.0 * ((records["deviation"] >= 0) | (ends & records["ends_early"])),
    }
    if model.durations and model.durations.remaining and np.isfinite(cases.remaining).any():
        losses["remaining_error_seconds"] = np.abs(records["remaining"][:, 1] - cases.remaining)
    for predictor in PREDICTORS:
        losses |= predictor.losses(model, cases, traced)
    return losses


def _score(champion: Array, challenger: Array, units: Array) -> Score:
    known = np.isfinite(champion) & np.isfinite(challenger)
    gains = (champion - challenger)[known]
    error = np.sqrt((np.bincount(units[known], gains - gains.mean()) ** 2).sum()) / known.sum()
    return Score(float(champion[known].mean()), float(challenger[known].mean()), float(error))
