"""The alerts that a partition holds: by name while they are few, and otherwise in summaries."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Container, Iterable, Sequence

from msgspec.structs import replace

from monitord.daemon.processing.alerting.severity import CRITICAL, NONE
from monitord.daemon.processing.alerting.stored import CaseAlert, Group, Key, Stored, Summary, digest
from monitord.daemon.settings import AlertSettings

MOST_NAMED = 250
"""Of each severity. They share one record of the store."""
MOST_SUMMARIES = 50
"""Of each severity. Further ones go without their cases' labels, which leaves one for each kind and rule."""
_EXAMPLES = 5
_MINUTE = 60

Severity = Callable[[str | None, str | None], str]
"""Of a kind and a rule."""


class Book:
    """Each severity has limits of its own, so that no alert is crowded out by lesser ones."""

    def __init__(self, stored: Stored, severity: Severity, settings: AlertSettings) -> None:
        self.severity, self._settings = severity, settings
        self.named = {each.key: each for each in stored.alerts if severity(each.kind, each.rule) != NONE}
        self.summaries = {
            each.group: each for each in stored.summaries if severity(each.kind, each.rule) != NONE
        }
        self._members: dict[Group, set[str]] = defaultdict(set)
        """The cases whose condition a summary stands for. They can be too many to store."""
        self._uncounted = {group for group, each in self.summaries.items() if each.conditions}
        """The summaries whose members have yet to be found again, after a restore."""
        self._minute_began, self._spent = -math.inf, Counter[str]()

    @property
    def cases_in_condition(self) -> set[str]:
        """Of the named alerts."""
        return {each.case for each in self.named.values() if each.is_condition}

    def of_cases(self, cases: Container[str]) -> dict[Key, CaseAlert]:
        """Their named alerts."""
        return {key: alert for key, alert in self.named.items() if alert.case in cases}

    def follows(self, key: Key) -> bool:
        """Whether this condition is announced, by name or in a summary."""
        if key in self.named:
            return self.named[key].is_condition
        return any(group[:2] == key[1:] and key[0] in cases for group, cases in self._members.items())

    def is_critical(self, alert: CaseAlert | Summary) -> bool:
        return self.severity(alert.kind, alert.rule) == CRITICAL

    def add(self, alerts: Iterable[CaseAlert], now: float) -> None:
        """All or none of a kind and rule are named: the first few of an outage say no more than its summary."""
        if not 0 <= now - self._minute_began < _MINUTE:
            self._minute_began, self._spent = now, Counter()
        alike: dict[tuple[str, str | None], list[CaseAlert]] = defaultdict(list)
        for alert in alerts:
            alike[alert.kind, alert.rule].append(alert)
        for each in sorted(alike.values(), key=len):
            if self._admits(self.severity(each[0].kind, each[0].rule), len(each)):
                self.named.update((alert.key, alert) for alert in each)
            else:
                self._summarise(each, now)

    def update_one_offs(self, cases: Container[str], one_offs: dict[Key, CaseAlert]) -> list[CaseAlert]:
        """Replaces the named ones of `cases` by these, and returns those that are new."""
        new = [alert for key, alert in one_offs.items() if key not in self.named]
        for key, alert in self.of_cases(cases).items():
            if key in one_offs:
                self.named[key] = one_offs[key]
            elif not alert.is_condition:
                del self.named[key]
        return new

    def follow_summaries(self, cases: Collection[str], conditions: Iterable[CaseAlert]) -> list[CaseAlert]:
        """Of `cases`, only `conditions` hold without an alert of their own. Returns those that no summary has."""
        staying: dict[Group, set[str]] = defaultdict(set)
        others = []
        for alert in conditions:
            for group in alert.group, (alert.kind, alert.rule, ()):
                if group in self._uncounted or alert.case in self._members.get(group, ()):
                    staying[group].add(alert.case)
                    break
            else:
                others.append(alert)
        touched = {group for group, members in self._members.items() if not members.isdisjoint(cases)}
        for group in touched | staying.keys():
            self._members[group].difference_update(cases)
            self._members[group] |= staying[group]
            self._recount(group)
        return others

    def all_seen(self, now: float) -> None:
        """Every open case has been through `follow_summaries`."""
        while self._uncounted:
            group = self._uncounted.pop()
            if len(self._members[group]) > self.summaries[group].conditions:
                self.summaries[group] = replace(self.summaries[group], renewed=now, acknowledged=False)
            self._recount(group)

    def expire(self, now: float) -> None:
        """Ends the one-offs that have had their time, and the summaries that stand for nothing."""
        for alert in [each for each in self.named.values() if each.until is not None and now >= each.until]:
            if not self.is_critical(alert):
                del self.named[alert.key]
        for group, summary in list(self.summaries.items()):
            if summary.one_offs and now >= summary.until and not self.is_critical(summary):
                self.summaries[group] = summary = replace(summary, one_offs=0)
                self._recount(group)
            if not (summary.one_offs or summary.conditions):
                del self.summaries[group]

    def acknowledge(self, id: str) -> None:
        """A one-off is over. A condition is kept, or it would be announced again."""
        for key, alert in list(self.named.items()):
            if alert.id == id and alert.is_condition:
                self.named[key] = replace(alert, acknowledged=True)
            elif alert.id == id:
                del self.named[key]
        for group, summary in self.summaries.items():
            if summary.id == id:
                self.summaries[group] = replace(summary, one_offs=0, acknowledged=True)
                self._recount(group)

    def erase(self, case: str) -> None:
        self.named = {key: alert for key, alert in self.named.items() if alert.case != case}
        self.follow_summaries([case], [])
        for group, summary in self.summaries.items():
            others = tuple(each for each in summary.examples if each != case)
            self.summaries[group] = replace(summary, examples=others)

    def _admits(self, severity: str, count: int) -> bool:
        held = sum(self.severity(each.kind, each.rule) == severity for each in self.named.values())
        if self._spent[severity] + count > self._settings.per_minute or held + count > MOST_NAMED:
            return False
        self._spent[severity] += count
        return True

    def _summarise(self, alerts: Sequence[CaseAlert], now: float) -> None:
        grouped: dict[Group, list[CaseAlert]] = defaultdict(list)
        for alert in alerts:
            grouped[alert.group].append(alert)
        for group, each in sorted(grouped.items(), key=lambda item: -len(item[1])):
            summary = self._summary_for(group, now)
            one_offs = sum(not alert.is_condition for alert in each)
            self.summaries[summary.group] = replace(
                summary,
                renewed=now,
                salt=digest(each[0].case),
                acknowledged=False,
                one_offs=summary.one_offs + one_offs,
                until=now + self._settings.hold_seconds if one_offs else summary.until,
                examples=(*summary.examples, *(alert.case for alert in each[-_EXAMPLES:]))[-_EXAMPLES:],
            )
            self._members[summary.group].update(alert.case for alert in each if alert.is_condition)
            self._recount(summary.group)

    def _summary_for(self, group: Group, now: float) -> Summary:
        kind, rule, labels = group
        severity = self.severity(kind, rule)
        held = sum(self.severity(each.kind, each.rule) == severity for each in self.summaries.values())
        if group not in self.summaries and held >= MOST_SUMMARIES:
            labels = ()
        return self.summaries.get((kind, rule, labels)) or Summary(kind, rule, dict(labels), now)

    def _recount(self, group: Group) -> None:
        members, summary = self._members[group], self.summaries[group]
        if group not in self._uncounted:
            examples = summary.examples
            if not summary.one_offs:  # An example must still be one.
                examples = tuple(filter(members.__contains__, examples))
            self.summaries[group] = replace(summary, conditions=len(members), examples=examples)
        if not members:
            del self._members[group]
