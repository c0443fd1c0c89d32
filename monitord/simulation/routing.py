"""The order of a process's activities: what waits for what, what is chosen, and which choices go back."""

import graphlib
from collections.abc import Iterable, Mapping
from itertools import combinations

import numpy as np

from monitord.simulation.parts import Activity, Fault, require_known

END = "end"
"""In `next`: nothing follows."""
_MOST_ROUNDS = 100

_Happening = str | tuple[str, str]
"""An activity, or an activity with what it chose."""


class Routing:
    """Raises a `Fault` for an order that cannot be followed."""

    def __init__(self, activities: Mapping[str, Activity]) -> None:
        self._activities = activities
        for name, activity in activities.items():
            require_known("activity", activity.after, activities, "activities", name, "after")
            require_known("activity", activity.next, [*activities, END], "activities", name, "next")
        self._followers = {
            name: [other for other, each in activities.items() if name in each.after] for name in activities
        }
        self.chosen_by: dict[str, list[str]] = {name: [] for name in activities}
        """The earlier activities whose `next` names it. If there are any, it waits for one of them to choose it."""
        self.returns: dict[tuple[str, str], set[str]] = {}
        """For each choice that goes back, from and to: the activities that are then to be done again."""
        self._in_order()  # `after` alone must have no cycle
        for name in self._from_the_start():
            for target in self._targets(name):
                if name in self._onward(target):
                    self.returns[name, target] = set()
                else:
                    self.chosen_by[target].append(name)
        self.returns = {(name, target): self._onward(target) for name, target in self.returns}
        if any(each.next for each in activities.values()):
            self._check_loops_end()
            compatible = self._check_joins()
            self._check_merges(compatible)
            self._check_loops_are_awaited(compatible)

    def choose(self, name: str, skipped: bool, random: np.random.Generator) -> str | None:
        """What an activity picks from its `next`, if anything."""
        options = self._options(name, skipped)
        return list(options)[random.choice(len(options), p=list(options.values()))] if options else None

    def _options(self, name: str, skipped: bool) -> dict[str, float]:
        """A step that is skipped sends nothing back."""
        kept = {
            target: chance
            for target, chance in self._activities[name].next.items()
            if chance and not (skipped and (name, target) in self.returns)
        }
        return {target: chance / sum(kept.values()) for target, chance in kept.items()}

    def _targets(self, name: str) -> list[str]:
        return [target for target in self._activities[name].next if target in self._activities]

    def _in_order(self) -> list[str]:
        before = {name: [*each.after, *self.chosen_by[name]] for name, each in self._activities.items()}
        try:
            return list(graphlib.TopologicalSorter(before).static_order())
        except graphlib.CycleError as error:
            cycle = error.args[1][::-1]
            complaint = (
                f"a cycle: {' after '.join(cycle)}. To go back to an earlier activity, name it in `next`; "
                "to run the whole process again, write repeat = true"
            )
            raise Fault(complaint, "activities", cycle[0], "after") from error

    def _from_the_start(self) -> list[str]:
        """The activities as a run meets them, so that a loop is closed by its last choice whatever the file's order."""
        named = {target for name in self._activities for target in self._targets(name)}
        met: list[str] = []
        for first in sorted(
            self._activities, key=lambda name: (bool(self._activities[name].after), name in named)
        ):
            reached = [] if first in met else [first]
            for name in reached:
                onward = dict.fromkeys([*self._followers[name], *self._targets(name)])
                reached += [each for each in onward if each not in met and each not in reached]
            met += reached
        return met

    def _onward(self, first: str) -> set[str]:
        """An activity and all that can follow it, without going back."""
        found, waiting = set[str](), [first]
        while waiting:
            if (name := waiting.pop()) not in found:
                found.add(name)
                waiting += self._followers[name]
                waiting += [target for target in self._targets(name) if name in self.chosen_by[target]]
        return found

    def _check_loops_end(self) -> None:
        """Each round works out the chance of getting from each activity to the end with one more return."""
        once_reached, once_done = dict.fromkeys(self._activities, 0.0), dict.fromkeys(self._activities, 0.0)

        def ending(name: str, skipped: bool) -> float:
            followers = min((once_reached[each] for each in self._followers[name]), default=1.0)
            chances = [
                chance * once_done[target]  # what a run goes back to is not skipped
                if (name, target) in self.returns
                else chance * min(once_reached.get(target, 1), followers)
                for target, chance in self._options(name, skipped).items()
            ]
            return sum(chances) if chances else followers

        for name in self._in_order()[::-1] * _MOST_ROUNDS:
            chance, once_done[name] = self._activities[name].chance, ending(name, False)
            once_reached[name] = chance * once_done[name] + (1 - chance) * ending(name, True)
        for name, target in self.returns:
            if once_done[name] < 0.5:
                how = f"mostly goes round over {_MOST_ROUNDS} times" if once_done[name] else "never ends"
                complaint = (
                    f"the loop back to {target!r} {how}; give a choice in it a way out, "
                    f'such as next = {{ "{target}" = 0.2, {END} = 0.8 }}'
                )
                raise Fault(complaint, "activities", name, "next")

    def _check_joins(self) -> dict[_Happening, set[_Happening]]:
        """Returns, for each happening, those that it does not rule out unless the run goes back."""
        compatible: dict[_Happening, set[_Happening]] = {}

        def add(new: _Happening, others: Iterable[_Happening]) -> None:
            compatible[new] = {new, *others}
            for other in compatible[new]:
                compatible[other].add(new)

        for name in self._in_order():
            activity, choices = self._activities[name], [(each, name) for each in self.chosen_by[name]]
            for each in activity.after:
                if self._always_returns(each):
                    complaint = f"it can never start, because {each!r} always goes back"
                    raise Fault(complaint, "activities", name, "after")
            for one, other in combinations(activity.after, 2):
                if other not in compatible[one]:
                    complaint = (
                        f"it can never start: it waits for both {one!r} and {other!r}, and a choice takes only "
                        f'one of them. To follow either, give each next = "{name}" in place of this `after`'
                    )
                    raise Fault(complaint, "activities", name, "after")
            others = set(compatible).intersection(*(compatible[each] for each in activity.after))
            if stuck := [chooser for chooser, _ in choices if (chooser, name) not in others]:
                awaited = next(each for each in activity.after if (stuck[0], name) not in compatible[each])
                complaint = (
                    f"it can never start when {stuck[0]!r} chooses it, because it also waits for {awaited!r}. "
                    f'To follow either, give {awaited!r} next = "{name}" in place of this `after`'
                )
                raise Fault(complaint, "activities", name, "after")
            add(name, [each for each in others if not choices or not compatible[each].isdisjoint(choices)])
            before_choosing = set(compatible[name])
            for target in activity.next:
                add((name, target), before_choosing)
        return compatible

    def _always_returns(self, name: str) -> bool:
        activity = self._activities[name]
        return bool(activity.next) and activity.chance == 1 and not self._options(name, skipped=True)

    def _check_merges(self, compatible: dict[_Happening, set[_Happening]]) -> None:
        for name, choosers in self.chosen_by.items():
            after = self._activities[name].after
            certain = [each for each in choosers if len(self._activities[each].next) == 1]
            for one, other in combinations(certain, 2):
                if other in compatible[one] and not {one, other} <= set(after):
                    complaint = (
                        f"{one!r} and {other!r} can both happen, and {name!r} would start after the first. "
                        f'To wait for both, give it after = ["{one}", "{other}"] in place of their `next`'
                    )
                    raise Fault(complaint, "activities", other, "next")

    def _check_loops_are_awaited(self, compatible: dict[_Happening, set[_Happening]]) -> None:
        """Or a batch would be shipped while it is being reworked."""
        for (source, target), again in self.returns.items():
            beside = compatible[source].difference(self._onward(source))
            for name, activity in self._activities.items():
                if name in again and self._onward(name) <= beside:
                    complaint = (
                        f"nothing holds it back while {source!r} may return to {target!r}, so it would be done "
                        f"in every round. Put it after {source!r}, or name it in the choice that leaves the loop"
                    )
                    raise Fault(complaint, "activities", name, *(["after"] if activity.after else []))
