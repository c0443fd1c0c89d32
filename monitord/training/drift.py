"""Noticing that the process no longer is what the model learned. Importing this loads river, which is slow."""

from collections import defaultdict, deque
from datetime import datetime
from typing import NamedTuple

import numpy as np
from river.drift import ADWIN

from monitord.events.batch import SECOND
from monitord.events.output.estimate_batch import EstimateBatch, moment
from monitord.model import Array, Model
from monitord.training.expectation import (
    MISSES,
    RUN_CASES,
    STRETCH_EVENTS,
    Ranges,
    case_signals,
    expected_ranges,
    stream_signals,
    trained_ranges,
)

_CONFIDENCE = 1e-4
_SMALLEST_SHIFT = 0.06
"""On a signal's scale of 0 to 1. A long stream proves even a change too small to matter."""
_BALANCE_CASES = 200
_KEPT = 5000
_MOST_AT_ONCE = 500
"""Cases. Each costs some microseconds of Python, so a backfill is thinned."""
_LOOK_EVERY = 32
_FEWEST_CASES = 100
_CLEAR = 4.0
"""Standard errors. The comparison is repeated for as long as the daemon runs."""
_HEADLESS_IDLES = 3
"""Idle periods, after which the cases that were under way at the start have closed."""
_SETTLED = 0.15
"""The share of cases that may be in doubt when the new normal is taken."""


class Drift(NamedTuple):
    signal: str
    """`surprise`, `time_error`, `time_bias`, `interval_misses` or `deviations`"""
    since: datetime | None
    """About when the change began, or when the watch did if the change was there already."""
    cases: int
    """Watched since then."""


class _Signal:
    """Finds a shift that leads out of the range that is `usual`, if one is given."""

    def __init__(self, usual: tuple[float, float] | None) -> None:
        self._usual, self._detector = usual, ADWIN(delta=_CONFIDENCE)
        self._values: deque[float] = deque(maxlen=_KEPT)
        self._ago = 0
        """Values since the latest shift; 0 if there was none."""

    def update(self, value: float) -> int:
        """How many values ago it shifted; 0 if it has not."""
        self._detector.update(value)
        self._values.append(value)
        self._ago += self._ago > 0
        if self._detector.drift_detected:
            self._ago = self._split()
        elif self._ago % _LOOK_EVERY or self._ago > _KEPT:
            return 0
        return self._ago if self._ago and self._is_unusual() else 0

    def _split(self) -> int:
        """The one that sets the two means furthest apart, for their sizes."""
        centred = np.array(self._values) - np.mean(self._values)
        before = np.arange(1, len(centred))
        shifts = np.abs(centred.cumsum()[:-1]) * len(centred) / (before * before[::-1])
        split = int((shifts * np.sqrt(before * before[::-1])).argmax())
        return len(before) - split if shifts[split] >= _SMALLEST_SHIFT else 0

    def _is_unusual(self) -> bool:
        if self._usual is None:
            return True
        values, (lowest, highest) = np.array(self._values)[-max(self._ago, RUN_CASES) :], self._usual
        beyond = max(values.mean() - highest, lowest - values.mean())
        return bool(beyond > _SMALLEST_SHIFT / 2 + _CLEAR * values.std() / np.sqrt(len(values)))


class _Levels:
    """Bounds on each signal's mean over all cases since some time, whichever of them happened to close first."""

    def __init__(self) -> None:
        self.since: int | None = None
        self.opened = self.closed = 0
        self.headless = 0
        """Cases that may have been under way before the watch, and look odd for that alone."""
        self._sums: defaultdict[str, Array] = defaultdict(lambda: np.zeros(3))
        """The count of its values, their sum, and that of their squares."""

    def add(self, signals: dict[str, Array]) -> None:
        self.closed += len(signals["deviations"])
        for name, values in signals.items():
            known = values[np.isfinite(values)]
            self._sums[name] += len(known), known.sum(), (known**2).sum()

    @property
    def doubt(self) -> float:
        """The share of cases whose signals could be anything."""
        return (abs(self.opened - self.closed) + self.headless) / max(self.opened, self.closed, 1)

    def bounds(self) -> Ranges:
        found, cases = {}, max(self.opened, self.closed)
        unclosed, surplus = cases - self.closed, cases - self.opened + self.headless
        for name, (count, total, squares) in self._sums.items():
            if count >= _FEWEST_CASES:
                mean = total / count
                noise = _CLEAR * np.sqrt(max(squares / count - mean**2, 0) / count)
                low = ((mean - noise) * self.closed - surplus) / cases
                high = ((mean + noise) * self.closed + surplus + unclosed) / cases
                found[name] = float(low), float(high)
        return found


class DriftWatch:
    """Watches one model's closed cases in one partition, for a shift and for a level that the model does not expect.

    After a drift it starts afresh, from the new normal.
    """

    def __init__(self, model: Model, reported: bool = False, normal: Ranges | None = None) -> None:
        """If an earlier watch `reported` a drift, this one goes on from its `normal`."""
        self._model, self._id = model, model.id
        self.normal = normal if reported else expected_ranges(model)
        """The levels that are no news. None after a drift, until the new ones are known."""
        self._usual = {} if reported else trained_ranges(model)
        """A shift within these is no drift. After a drift, the way back to them is one."""
        self._opened: deque[int] = deque(maxlen=_BALANCE_CASES)
        """Cases opened so far, as of each of the latest closes."""
        self._starts, self._filled = 0, False
        self._began, self._idle = 0, model.durations.idle_seconds * SECOND if model.durations else np.inf
        self._stretch: list[bool] = []
        self._restart()

    def update(self, estimates: EstimateBatch, endings: Array) -> Drift | None:
        """Takes some commits' estimates, and the `Engine.endings` that go with them."""
        if not (ours := estimates.take(estimates.holds("model", self._id))):
            return None
        if self._levels.since is None:
            self._levels.since = int(ours["time"].min())
        if self._model.limits.ends:
            shift = self._watch_cases(ours, endings[endings["model"] == self._id])
        else:
            shift = self._watch_stream(ours.take(ours.holds("trigger", "event")))
        if drift := shift or self._compare():
            self.normal, self._usual = None, {}
            self._restart()
        return drift

    def _watch_cases(self, estimates: EstimateBatch, closed: Array) -> Drift | None:
        opens = estimates.holds("trigger", "event") & (estimates["index"] == 1)
        said = np.stack([closed["p10"], closed["p50"], closed["p90"]])
        deviated = closed["deviated"] | closed["early"]
        signals = case_signals(closed["mean_surprise"], deviated, closed["took"], said)
        self._levels.add(signals)
        del signals[MISSES]  # its level tells, but it shifts with every change of the intervals' width
        self._levels.opened += int(opens.sum() + closed["early"].sum())  # these may resume, and close again
        # A case that was under way when the watch began shows up before it would be closed as idle.
        self._began = self._began or int(estimates["time"].min())
        is_early = estimates["time"] < self._began + self._idle
        self._levels.headless += int((opens & is_early & ~estimates.holds("pattern", None)).sum())

        opened = self._starts + opens.cumsum()[estimates.holds("trigger", "close")]
        self._starts += int(opens.sum())
        steady = np.flatnonzero([self._in_balance(count) for count in opened.tolist()])
        if self._levels.headless > _SMALLEST_SHIFT * self._levels.opened:
            steady = steady[closed["time"][steady] > self._began + _HEADLESS_IDLES * self._idle]
        steady = steady[:: len(steady) // _MOST_AT_ONCE + 1]
        return self._find_shift(
            closed["time"][steady].tolist(), {name: values[steady] for name, values in signals.items()}
        )

    def _in_balance(self, opened: int) -> bool:
        """While cases pile up, only the short ones close; while they drain, only the long ones. Neither is drift."""
        self._opened.append(opened)
        opened_per_close = (opened - self._opened[0]) / len(self._opened)
        self._filled |= len(self._opened) == _BALANCE_CASES and opened_per_close < 1.05
        return self._filled and opened_per_close > 0.6

    def _watch_stream(self, events: EstimateBatch) -> Drift | None:
        first = STRETCH_EVENTS - 1 - len(self._stretch)
        odd = np.append(self._stretch, ~events.holds("pattern", None))
        self._stretch = odd[len(odd) - len(odd) % STRETCH_EVENTS :].tolist()
        self._levels.add(signals := stream_signals(odd))
        self._levels.opened = self._levels.closed
        return self._find_shift(events["time"][first::STRETCH_EVENTS].tolist(), signals)

    def _find_shift(self, times: list[int], signals: dict[str, Array]) -> Drift | None:
        for name in signals.keys() - self._signals.keys():
            self._signals[name] = _Signal(self._usual.get(name))
        for row, time in enumerate(times):
            self._times.append(time)
            for name, values in signals.items():
                # After one NaN, a detector never fires again.
                if np.isfinite(values[row]) and (ago := self._signals[name].update(values[row])):
                    return Drift(name, moment(self._times[-min(ago, len(self._times))]), ago)
        return None

    def _compare(self) -> Drift | None:
        levels, bounds = self._levels, self._levels.bounds()
        if self.normal is None:
            if levels.closed >= RUN_CASES and levels.doubt <= _SETTLED:
                self.normal = {
                    name: (min(*expected, *bounds.get(name, ())), max(*expected, *bounds.get(name, ())))
                    for name, expected in expected_ranges(self._model).items()
                }
            return None
        for name, (low, high) in bounds.items():
            lowest, highest = self.normal.get(name, (0, 1))
            if max(low - highest, lowest - high) >= _SMALLEST_SHIFT and levels.since is not None:
                return Drift(name, moment(levels.since), levels.closed)
        return None

    def _restart(self) -> None:
        self._signals: dict[str, _Signal] = {}
        self._times: deque[int] = deque(maxlen=_KEPT)
        self._levels = _Levels()
