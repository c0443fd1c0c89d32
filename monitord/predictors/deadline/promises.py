"""Where a case's deadlines come from: its own, and one for each service level."""

from functools import cached_property
from itertools import compress

import numpy as np

from monitord.events.batch import SECOND
from monitord.kernels.compiled import kernel
from monitord.parameters import Array
from monitord.predictors.base import Row, Setup, Snapshots, Step
from monitord.predictors.base.commitments import ServiceLevel
from monitord.predictors.commitments.clock import CLOCK, PAUSED, RUNNING, Changes, Clock
from monitord.predictors.commitments.selection import Selection
from monitord.predictors.deadline.risk import risk
from monitord.predictors.remaining import Outlook, TimeLeft, waits_of
from monitord.predictors.remaining.passage import Passage

LEVEL = np.dtype([("clock", CLOCK), ("fitting", "<i8")])
"""What a case keeps of each service level, in the state `service_levels`."""


class OwnDeadline:
    """The one that a case's events state, or else `deadline_seconds` after its first."""

    name: str | None = None

    def __init__(self, setup: Setup) -> None:
        self.warns_at, self._allowed = (
            setup.rules.deadline_risk,
            round((setup.rules.deadline_seconds or 0) * SECOND),
        )

    def follow(self, step: Step) -> Changes:
        if "deadline" in step.batch.columns:
            stated = step.batch["deadline"].to_physical().fill_null(0).to_numpy(writable=True)
            _carry(step.work.records, step.order.previous, stated)
        moved = step.new["deadline"] != step.work["deadline"][np.maximum(step.order.previous, 0)]
        return Changes(moved, *np.zeros((2, len(moved)), bool))

    def due(self, cases: Snapshots) -> Array:
        """[row] 0 for none."""
        stated = cases["deadline"]
        return (
            np.where(stated == 0, cases["began"] + self._allowed, stated) if self._allowed else stated.copy()
        )

    def due_of(self, row: Row) -> int:
        return int(row.deadline or row.began + self._allowed)

    def risk(
        self, left: TimeLeft | None, outlook: Outlook | None, rows: Array, waited: Array, due: Array
    ) -> Array:
        """For `rows` of `outlook`, which have `left` after they have `waited`. `due` is in seconds, or NaN."""
        return risk(left, waited, due)


class Level:
    """A service level at work. It has the methods of `OwnDeadline`."""

    def __init__(self, setup: Setup, number: int, settings: ServiceLevel) -> None:
        self.settings, self.name, self.warns_at = (
            settings,
            settings.name,
            settings.risk or setup.rules.deadline_risk,
        )
        self.clock, self.selection = (
            Clock(setup, settings, settings.start, settings.to),
            Selection(settings.when),
        )
        self._model, self._number = setup.model, number

    def kept(self, levels: Array) -> Array:
        """A view of its part of the state `service_levels`."""
        return np.asarray(levels.view(LEVEL)[..., self._number])

    def follow(self, step: Step) -> Changes:
        kept = self.kept(step.work["service_levels"])
        self.selection.follow(step, kept["fitting"])
        started, in_time, too_late = self.clock.follow(step, kept["clock"])
        applies = self.selection.applies(kept["fitting"][-len(started) :])
        return Changes(started, in_time & applies, too_late & applies)

    def due(self, cases: Snapshots) -> Array:
        kept = self.kept(cases["service_levels"])
        return np.asarray(self.clock.due(kept["clock"]) * self.selection.applies(kept["fitting"]))

    def due_of(self, row: Row) -> int:
        return int(self.clock.due(self.kept(row.service_levels[None])["clock"])[0])

    def adopt(self, cases: Snapshots, old: list["Level"], stored: Snapshots) -> bool:
        """Takes its clock and its choice of cases from any `old` level that has the same. Returns whether it could."""
        kept, known = self.kept(cases["service_levels"]), {"clock": False, "fitting": not self.selection.when}
        self.clock.assume(cases, kept["clock"])
        for each in old:
            same = (
                each.clock.definition == self.clock.definition,
                list(each.selection.when.items()) == list(self.selection.when.items()),
            )
            for part in compress(known, same):
                kept[part], known[part] = each.kept(stored["service_levels"])[part], True
        return all(known.values())

    def awaits_the_end(self, cases: Snapshots) -> Array:
        kept = self.kept(cases["service_levels"])
        status = kept["clock"]["status"]
        under_way = ((status == RUNNING) | (status == PAUSED)) & (not self.clock.targets)
        return np.asarray(under_way & self.selection.applies(kept["fitting"]))

    def risk(
        self, left: TimeLeft | None, outlook: Outlook | None, rows: Array, waited: Array, due: Array
    ) -> Array:
        """It cannot take longer than the whole case, whose time left is the better known."""
        chances = risk(left, waited, due)
        if left and outlook and self._passage and len(ahead := (due > waited).nonzero()[0]):
            lasting = self._passage.outlasting(outlook.at_event, rows[ahead], waited[ahead], due[ahead])
            chances[ahead] = np.minimum(chances[ahead], (1 - left.finished[ahead]) * lasting)
        return chances

    @cached_property
    def _passage(self) -> Passage | None:
        targets, pauses = self.clock.targets, self.clock.pauses
        if not (targets or pauses):
            return None
        return Passage(self._model, waits_of(self._model), targets.of_symbol, pauses.of_symbol)


@kernel
def _carry(records: Array, previous: Array, stated: Array) -> None:
    """A deadline holds until an event states another. `stated` [event] is 0 where it states none."""
    first = len(records) - len(previous)
    for event in range(len(previous)):
        kept = stated[event] == 0 and previous[event] >= 0
        records[first + event].deadline = records[previous[event]].deadline if kept else stated[event]
