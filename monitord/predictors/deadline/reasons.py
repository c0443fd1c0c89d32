"""A deadline that is at risk or missed, in a sentence."""

from monitord.events.batch import SECOND
from monitord.predictors.base import Row
from monitord.predictors.base.wording import percent
from monitord.predictors.deadline.promises import Level
from monitord.units import spell_duration


def at_risk(level: Level | None, due: int, chance: float, row: Row, activity: str) -> str:
    left = spell_duration(max(due - row.latest, 0) / SECOND)
    deadline = f"The service level {_terms(level)}. That runs out" if level else "The deadline is"
    since = f"{spell_duration(row.waited)} after {activity}" if row.waited >= 1 else f"after {activity}"
    if level and (level.clock.targets or level.clock.pauses):
        return f"{deadline} in {left}, and {since} the chance of missing it is {percent(chance)}."
    usual = f"cases take about {spell_duration(float(row.remaining[1]))} more"
    return f"{deadline} in {left}, but {since} {usual}; the chance of missing it is {percent(chance)}."


def missed(level: Level | None, due: int, row: Row, activity: str) -> str:
    late = (row.latest - due) / SECOND
    deadline = f"The service level {_terms(level)}. That ran out" if level else "The deadline passed"
    if not row.waited:
        return f"{deadline} {spell_duration(late)} before {activity}."
    when = f"{spell_duration(late)} ago" if late >= 1 else "just now"
    silent = (
        f"nothing has happened in the {spell_duration(row.waited)} since"
        if row.waited >= 1
        else "its last step was"
    )
    return f"{deadline} {when}, and {silent} {activity}."


def _terms(level: Level) -> str:
    settings, clock = level.settings, level.clock
    hours = f" in {settings.hours} hours" if settings.hours else ""
    way = f"from {clock.start or 'the start'} to {clock.targets or 'the end'}"
    return f"“{settings.name}” allows {settings.within}{hours} {way}{', less pauses' if clock.pauses else ''}"
