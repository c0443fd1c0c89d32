"""Which of a partition's deviations deserve an alert, and until when.

That is stored in the same transaction as the cases, so the partition's next owner carries on with it.
"""

from collections.abc import Mapping

import msgspec
import polars as pl
from msgspec.structs import replace

from monitord.daemon.settings import AlertSettings
from monitord.engine import Engine
from monitord.events.batch import SECOND

MOST_HELD = 250
"""They share one record of the store."""
STALLED, AT_RISK = "stalled", "deadline_at_risk"
_LONGEST_REASON = 1000
_MINUTE = 60
_STRAGGLERS = 20
"""So few old events in a partition whose clock is up to date are late, and no backfill."""
_HELD, _TIDE = "alerts", "alerts-tide"


class Held(msgspec.Struct, frozen=True):
    """One case's alert of one kind. Times are the wall clock's, in seconds."""

    case: str
    kind: str
    intention: str | None
    reason: str
    began: float
    until: float | None
    """None: for as long as the case stays that way."""

    def holds(self, now: float) -> bool:
        return self.until is None or now < self.until


class Tide(msgspec.Struct, frozen=True):
    """What is true of the partition as a whole."""

    backfill: bool = True
    """Whether its latest events were old when they came."""
    storm_until: float = 0
    suppressed: int = 0
    """Deviations that the present storm stands for."""


class Watch:
    def __init__(self, state: Mapping[str, bytes], settings: AlertSettings) -> None:
        self._settings = settings
        self.held = self._held = msgspec.json.decode(state.get(_HELD, b"[]"), type=tuple[Held, ...])
        self.tide = self._tide = msgspec.json.decode(state.get(_TIDE, b"{}"), type=Tide)
        """Like `held`, as of the last commit."""
        self._minute_began, self._spent = 0.0, 0

    def note(self, estimates: pl.DataFrame, engine: Engine, live: bool, now: float) -> dict[str, bytes]:
        """Returns the state records to commit with `estimates`. Call `confirm` once they are."""
        held, tide = self._held, self._tide
        oldest = round((now - self._settings.backfill_seconds) * SECOND)
        # Without event times, only being caught up tells live events from a backfill.
        fresh = (estimates["time"].to_physical() >= oldest).fill_null(live)
        if (events := estimates["trigger"] == "event").any():
            late = not tide.backfill and engine.clock.now >= oldest and events.sum() <= _STRAGGLERS
            self._tide = replace(tide, backfill=not (late or (fresh & events).any()))
        self._held = tuple(each for each in held if each.holds(now) and engine.model_of(each.case))
        raising = fresh & estimates["deviation"].is_not_null()
        if (self._held and estimates.height) or raising.any():
            self._follow(estimates, raising, engine.rules.deadline_risk, now)
        records = [(_HELD, held, self._held), (_TIDE, tide, self._tide)]
        return {key: msgspec.json.encode(new) for key, old, new in records if new != old}

    def confirm(self) -> None:
        self.held, self.tide = self._held, self._tide

    def _follow(self, estimates: pl.DataFrame, raising: pl.Series, risk: float, now: float) -> None:
        held = {(each.case, each.kind): each for each in self._held}
        watched = pl.col("case").is_in(pl.Series([case for case, _ in held], dtype=pl.String).implode())
        deviating = pl.col("case").is_in(estimates["case"].filter(raising).implode())
        rows = _with_endings(estimates.with_columns(raising=raising).filter(watched | deviating), risk)
        heard = {each["case"]: each for each in rows.filter(watched).unique("case").iter_rows(named=True)}
        for (case, kind_held), each in held.items():
            if case in heard and heard[case][_ending(kind_held)] >= 0:
                held[case, kind_held] = self._ended(each, now)
        held = {key: each for key, each in held.items() if each.holds(now)}

        kind, row = pl.col("deviation"), pl.col("row")
        over = ((kind == STALLED) & (pl.col("moved") > row)) | ((kind == AT_RISK) & (pl.col("safe") > row))
        raised = rows.filter(pl.col("raising") & ~over).unique(["case", "deviation"], keep="last")
        known = sum(map(held.__contains__, raised.head(MOST_HELD).select("case", "deviation").rows()))
        if self._admits(raised.height - known, len(held), now):
            for record in raised.sort("row").iter_rows(named=True):
                key = record["case"], record["deviation"]
                new = Held(
                    *key,
                    record["intention"],
                    (record["reason"] or "")[:_LONGEST_REASON],
                    held[key].began if key in held else now,
                    None if key[1] in (STALLED, AT_RISK) else now + self._settings.hold_seconds,
                )
                held[key] = self._ended(new, now) if record[_ending(new.kind)] > record["row"] else new
        self._held = tuple(held.values())

    def _ended(self, held: Held, now: float) -> Held:
        """A wrong step often closes its case at once, and must still last long enough to be heard of."""
        until = now if held.until is None else min(held.until, held.began + self._settings.shortest_seconds)
        return replace(held, until=until)

    def _admits(self, count: int, held: int, now: float) -> bool:
        """All or none: the first few cases of an outage say nothing that the storm notice does not."""
        if now >= self._minute_began + _MINUTE:
            self._minute_began, self._spent = now, 0
        if self._spent + count <= self._settings.per_minute and held + count <= MOST_HELD:
            self._spent += count
            return True
        earlier = self._tide.suppressed if now < self._tide.storm_until else 0
        self._tide = replace(
            self._tide, storm_until=now + self._settings.hold_seconds, suppressed=earlier + count
        )
        return False


def _ending(kind: str) -> str:
    return {STALLED: "moved", AT_RISK: "safe"}.get(kind, "closed")


def _with_endings(estimates: pl.DataFrame, risk: float) -> pl.DataFrame:
    """Adds, for each way in which an alert ends, the last row at which its case did that, or -1."""
    event, close = pl.col("trigger") == "event", pl.col("trigger") == "close"
    safe = event & (pl.col("deadline_risk").fill_null(0) < risk) & pl.col("deviation").ne_missing(AT_RISK)
    ways = {"moved": event | close, "safe": safe | close, "closed": close}
    return estimates.with_columns(row=pl.int_range(pl.len())).with_columns(
        pl.when(way).then("row").otherwise(-1).max().over("case").alias(name) for name, way in ways.items()
    )
