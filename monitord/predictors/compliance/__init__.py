"""Whether a case keeps the rules of the settings. They are exact, and nothing about them is learned."""

from typing import NamedTuple, Self

import numpy as np

from monitord.kernels.compiled import kernel
from monitord.parameters import Array
from monitord.predictors.base import (
    Condition,
    Note,
    Predictor,
    Row,
    Setup,
    Silence,
    Snapshots,
    State,
    Step,
    Wording,
)
from monitord.predictors.base.alarms import ringing
from monitord.predictors.base.commitments import Rule
from monitord.predictors.base.rules import Rules
from monitord.predictors.commitments.selection import Selection
from monitord.predictors.compliance.forms import AtMost, Form, NeverBoth, Precedence, Separation
from monitord.predictors.compliance.response import Response

BROKEN = "rule_broken"


def _form_of(rule: Rule) -> type[Form]:
    if rule.within:
        return Response
    return Precedence if rule.never else AtMost if rule.of else NeverBoth if rule.never_both else Separation


def _width(rules: tuple[Rule, ...]) -> int:
    return sum(1 + _form_of(rule).width for rule in rules)


class _Watched(NamedTuple):
    """A rule at work."""

    rule: Rule
    form: Form
    selection: Selection
    bit: int
    first: int
    """Of its columns in the state `rules`: the attributes that fit, and then those of its form."""

    def fitting(self, kept: Array) -> Array:
        return np.asarray(kept[..., self.first])

    def of_form(self, kept: Array) -> Array:
        return np.asarray(kept[..., self.first + 1 : self.first + 1 + self.form.width])


class Compliance(Predictor):
    name = "compliance"
    state = (
        State("rules", "<i8", width=lambda setup: _width(setup.rules.rules), recalled=True),
        State("broken", "<u4"),  # a bit for each rule that an event has broken
        State("overrun", "<u4"),  # and for each whose present wait has been raised
    )
    kinds = (BROKEN,)

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        rules, self._watched = setup.rules.rules, dict[str, _Watched]()
        alarms = iter(range(setup.alarms[self.name].start, setup.alarms[self.name].stop))
        for number, rule in enumerate(rules):
            bit = 1 << number
            form = Response(setup, rule, bit, next(alarms)) if rule.within else _form_of(rule)(setup, rule)
            self._watched[rule.name] = _Watched(rule, form, Selection(rule.when), bit, _width(rules[:number]))

    @staticmethod
    def alarm_count(rules: Rules) -> int:
        return sum(bool(rule.within) for rule in rules.rules)

    def step(self, step: Step) -> None:
        kept = step.work["rules"]
        for name, each in self._watched.items():
            each.selection.follow(step, each.fitting(kept))
            applies = each.selection.applies(each.fitting(step.new["rules"]))
            broken = each.form.follow(step, each.of_form(kept), applies)
            first = _remember(step.work.records, step.order.previous, each.bit, broken)
            step.raised[Condition(BROKEN, name)] = broken if each.form.repeats else first

    def advance(self, silence: Silence) -> None:
        cases = silence.snapshots
        for name, each in self._watched.items():
            if isinstance(each.form, Response):
                silence.raised[Condition(BROKEN, name)] = ringing(cases, cases["alarms"])[:, each.form.alarm]

    def adopt(self, cases: Snapshots, old: Self, stored: Snapshots) -> bool:
        cases["broken"][:], cases["overrun"][:], is_new = 0, 0, False
        for each in self._watched.values():
            if was := next(
                (other for other in old._watched.values() if old._terms(other) == self._terms(each)), None
            ):
                each.fitting(cases["rules"])[:] = was.fitting(stored["rules"])
                each.of_form(cases["rules"])[:] = was.of_form(stored["rules"])
                for flags in "broken", "overrun":
                    cases[flags][stored[flags] & was.bit != 0] |= each.bit
                if isinstance(was.form, Response):
                    cases["overrun"][stored["alarms"][:, was.form.alarm] < 0] |= each.bit
            else:
                each.form.assume(cases, each.of_form(cases["rules"]))
                is_new = True
        return is_new

    def review(self, silence: Silence, silent: Array) -> None:
        cases, kept = silence.snapshots, silence.snapshots["rules"]
        for each in self._watched.values():
            if isinstance(each.form, Response):
                cases["alarms"][:, each.form.alarm] = np.inf
                each.form.arm(cases, each.of_form(kept), each.selection.applies(each.fitting(kept)))

    def describe(self, condition: Condition, row: Row, before: Row | None) -> Note:
        each = self._watched[str(condition.rule)]
        reason = f"The rule “{each.rule.name}” is broken: {each.form.reason(row, each.of_form(row.rules))}."
        return Note(
            BROKEN, reason, f"{BROKEN}: {each.rule.name}", Wording(self.model).known(row), each.rule.name
        )

    def _terms(self, each: _Watched) -> object:
        """A rule that is only renamed or routed anew keeps its state."""
        hours = self.setup.rules.hours.get(str(each.rule.hours))
        return each.rule.model_dump(exclude={"name", "severity"}), hours


@kernel
def _remember(records: Array, previous: Array, bit: int, broken: Array) -> Array:
    """[event] Whether it is the first of its case that breaks the rule."""
    first, is_first = len(records) - len(previous), np.zeros(len(previous), np.bool_)
    for event, last in enumerate(previous):
        before = last >= 0 and records[last].broken & bit != 0
        is_first[event] = broken[event] and not before
        records[first + event].broken |= bit * (before or broken[event])
    return is_first
