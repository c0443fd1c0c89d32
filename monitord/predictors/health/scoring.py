"""Conditions against a log's true faults, beside a T² chart that learned from the same readings."""

import numpy as np
import polars as pl
import scipy

from monitord.events.batch import measured
from monitord.events.cases import Cases
from monitord.parameters import Array
from monitord.predictors.base.scoring import Scores, aligned
from monitord.predictors.health.modes import visits
from monitord.predictors.health.parameters import Normal
from monitord.units import DAY, spell_duration

_LEVEL = 0.999


def score(normal: Normal | None, cases: Cases, flagged: Array) -> Scores:
    """`cases` have the column `fault`, and `flagged` [event] is whether a condition held."""
    faulty = cases.events["fault"].to_numpy()
    baselines = {"T² at 99.9%": _detection(cases, faulty, _beyond_t2(normal, cases))} if normal else {}
    faults = np.count_nonzero(faulty[visits(faulty, cases.case)[:-1]])
    return {
        "rows": len(faulty),
        "faulty_rows": int(faulty.sum()),
        "faults": int(faults),
        **_detection(cases, faulty, flagged),
        "baselines": baselines,
    }


def _beyond_t2(normal: Normal, cases: Cases) -> Array:
    """[event] A missing reading is the case's last."""
    overall, size = normal.overall, len(normal.sensors.names)
    readings = cases.events.select(
        pl.col(map(measured, normal.sensors.names)).forward_fill().over("case")
    ).to_numpy()
    residuals, count = np.nan_to_num(readings - overall.mean), max(overall.count, size + 2)
    limit = size * (count**2 - 1) / (count * (count - size)) * scipy.stats.f.ppf(_LEVEL, size, count - size)
    return np.asarray(((residuals @ overall.precision) * residuals).sum(axis=1) > limit)


def _detection(cases: Cases, faulty: Array, flagged: Array) -> Scores:
    """By rows; and by runs of rows, where a false alarm is a run of flags that meets no fault."""
    both, faults, alarms = faulty & flagged, visits(faulty, cases.case), visits(flagged, cases.case)
    first = np.minimum.reduceat(np.where(both, np.arange(len(both)), len(both)), faults[:-1])
    found = first < len(both)
    false = int((flagged[alarms[:-1]] & ~np.logical_or.reduceat(faulty, alarms[:-1])).sum())
    timed = cases.columns.time is not None
    days = cases.gaps[~faulty].sum() / DAY if timed else 0
    delays = cases.seconds[first[found]] - cases.seconds[faults[:-1][found]] if timed else np.zeros(0)
    return {
        "precision": _share(both.sum(), flagged.sum()),
        "recall": _share(both.sum(), faulty.sum()),
        "f1": _share(2 * both.sum(), flagged.sum() + faulty.sum()),
        "normal_flagged": _share((flagged & ~faulty).sum(), (~faulty).sum()),
        "faults_found": int(found.sum()),
        "delay_seconds": float(np.median(delays)) if len(delays) else None,
        "false_alarms": false,
        "false_alarms_a_day": _share(false, days),
    }


def _share(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def text(scores: Scores) -> list[str]:
    columns = {
        "precision": ("precision", "{:.1%}".format),
        "recall": ("recall", "{:.1%}".format),
        "f1": ("F1", "{:.3f}".format),
        "normal_flagged": ("normal rows flagged", "{:.1%}".format),
        "faults_found": ("faults found", "{:,}".format),
        "delay_seconds": ("median delay", spell_duration),
        "false_alarms_a_day": ("false alarms a day", "{:,.2f}".format),
    }
    rows = [
        [name, *("" if each[key] is None else spell(each[key]) for key, (_, spell) in columns.items())]
        for name, each in ({"model": scores} | scores["baselines"]).items()
    ]
    heading = "Conditions against true faults: {faults:,}, in {faulty_rows:,} of {rows:,} rows".format(
        **scores
    )
    return [heading, *aligned([["", *(title for title, _ in columns.values())], *rows])]
