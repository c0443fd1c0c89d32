"""A sensor's condition in a sentence: what it reads, beside what was expected of it in this mode."""

import numpy as np

from monitord.parameters import Array
from monitord.predictors.base import Kind, Note
from monitord.predictors.health.parameters import Normal
from monitord.predictors.health.state import FROZEN, MISSING, OUT_OF_RANGE, UNEXPECTED
from monitord.units import spell_duration

KIND_OF = {
    MISSING: "missing",
    FROZEN: "frozen",
    UNEXPECTED: "unexpected_reading",
    OUT_OF_RANGE: "out_of_range",
}
OVERSTAY = "overstay"
_MOST_NAMED = 5


def worst_first(sensors: Array) -> Array:
    """[row, place] The suspects among `sensors` [row, sensor], and then -1."""
    order = np.lexsort([-sensors["oddness"], -sensors["condition"]])
    return np.where(np.take_along_axis(sensors["condition"], order, axis=1) > 0, order, -1)


def of_sensors(kind: Kind, normal: Normal, sensors: Array, mode: str | None, timed: bool) -> Note:
    """The pattern is that of the newest suspect, so that accepting one fault hides no other."""
    order = [
        each
        for each in worst_first(sensors[None])[0]
        if each >= 0 and KIND_OF[sensors["condition"][each]] == kind
    ]
    if not order:
        return Note(kind, "The readings are back to normal.", kind, None)
    order.sort(key=lambda each: (sensors["announced"][each] == 0, sensors["announced_ago"][each]))
    clauses = [_clause(normal, sensors[each], each, timed) for each in order[:_MOST_NAMED]]
    more = f"; and {len(order) - _MOST_NAMED} more" * (len(order) > _MOST_NAMED)
    first, pattern = sensors[order[0]], f"{kind}: {normal.sensors.names[order[0]]}"
    if first["condition"] in (UNEXPECTED, OUT_OF_RANGE):
        pattern += " high" if first["last"] > first["expected"] else " low"
    if first["condition"] == UNEXPECTED and mode:
        pattern += f" in {mode}"
    return Note(kind, f"{f'During {mode}, ' if mode else ''}{'; '.join(clauses)}{more}.", pattern, None)


def of_overstay(normal: Normal, machine: np.void, mode: str, timed: bool) -> Note:
    usual = normal.modes.usual_stay[int(machine["mode"])]
    reason = (
        f"It has been in {mode} for {_span(machine['stay'], timed)}, where {_span(usual, timed)} is usual."
    )
    return Note(OVERSTAY, reason, f"{OVERSTAY}: {mode}", None)


def _clause(normal: Normal, sensor: np.void, number: int, timed: bool) -> str:
    name, spread = normal.sensors.names[number], normal.modes.spread[:, number].min()
    reading, expected = (_number(sensor[each], spread) for each in ("last", "expected"))
    if sensor["condition"] == MISSING:
        return f"{name} has given no reading for {_span(sensor['age'], timed)}"
    if sensor["condition"] == FROZEN:
        return f"{name} is stuck at {reading}, where it usually varies"
    low, high = normal.sensors.low[number], normal.sensors.high[number]
    clause = f"{name} reads {reading} where {expected} is expected"
    if sensor["condition"] == OUT_OF_RANGE:
        clause += f", and training saw {_number(low, spread)} to {_number(high, spread)}"
    return clause


def _number(value: float, spread: float) -> str:
    """To a tenth of the sensor's noise."""
    decimals = int(np.clip(1 - np.floor(np.log10(spread)), 0, 12))
    return np.format_float_positional(value, decimals, trim="-") if abs(value) < 1e15 else f"{value:.3g}"


def _span(amount: float, timed: bool) -> str:
    return spell_duration(float(amount)) if timed else f"{amount:,.0f} events"
