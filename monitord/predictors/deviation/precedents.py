"""What the training log holds of a situation, in words. Every figure is a plain count, which anyone can repeat."""

from __future__ import annotations

import bisect
import functools
from typing import TYPE_CHECKING, NamedTuple

from monitord.predictors.base import Row, activity_words
from monitord.predictors.next_activity.fitting import FEWEST
from monitord.predictors.next_activity.keys import LEVELS, NOTHING, key_after, third_last
from monitord.predictors.waiting_times import wait_counts_of
from monitord.units import spell_duration

if TYPE_CHECKING:
    from monitord.model import Model

_RARE = 0.02
"""A step with a larger share needs a longer context to show what is odd about it."""
_SKIPPED = 0.25
"""The share of the steps from the expected activity that must go to the one that came instead."""
_REMEMBERED = 4096
_ANY_ORDER = "after the same activities in any order"


class _Context(NamedTuple):
    """What followed one n-gram."""

    after: str
    """The n-gram in words."""
    steps: dict[int, int]
    """By the next activity, commonest first."""
    total: int
    """Of `steps`."""
    endings: int

    def count(self, symbol: int | None) -> int:
        """None is the end of the case."""
        return self.endings if symbol is None else self.steps.get(symbol, 0)


class Precedents:
    """Each method gives a sentence, or nothing where the model holds no counts."""

    def __init__(self, model: Model) -> None:
        self._ngrams, self._waits = model.ngrams, wait_counts_of(model)
        self._names = activity_words(model)[1:]
        remembered = functools.lru_cache(maxsize=_REMEMBERED)
        self._after, self._context = remembered(self._find_after), remembered(self._read_context)
        self._step, self._wait = remembered(self._spell_step), remembered(self._spell_wait)
        if self._ngrams:  # compiled now, and not at the first deviation
            third_last(key_after(NOTHING), NOTHING, NOTHING, 0)
        self.of_opening = remembered(self._spell_opening)

    def of_step(self, last: Row, symbol: int | None) -> str:
        """From the row `last` to an activity, which is negative if unknown, or to the end of the case."""
        return self._step(last.symbol, last.earlier, tuple(last.context.tolist()), symbol)

    def of_pair(self, first: int, second: int) -> str:
        return self._step(first, NOTHING, (), second)

    def of_counts(self, last: Row) -> str:
        """For a case that ends at `last` with counts that are new."""
        if (number := int(last.context[LEVELS - 1])) >= 0:
            return self._spell_ending(self._context(number, last.symbol, last.earlier), None)
        return f"In training, fewer than {FEWEST} finished cases ended {_ANY_ORDER}."

    def of_wait(self, symbol: int, seconds: float) -> str:
        if not (self._waits and symbol >= 0):
            return ""
        return self._wait(symbol, bisect.bisect_right(self._waits.seconds, seconds) - 1)

    def usual_next(self, symbol: int) -> str:
        if not (symbol >= 0 and (context := self._after(symbol)) and context.total):
            return ""
        usual, count = next(iter(context.steps.items()))
        return f"{_share(count, context.total).capitalize()} went on to {self._names[usual]}."

    def _spell_opening(self, symbol: int) -> str:
        if not (context := self._after(NOTHING)):
            return ""
        cases, usual = _counted(context.total, "case"), next(iter(context.steps))
        share, expected = _share(context.steps[usual], context.total), self._expected(usual, symbol)
        if symbol < 0:
            return f"In training, {share} of {cases} began with {expected}."
        seen = f"In training, {context.count(symbol):,} of {cases} began with {self._names[symbol]}"
        return f"{seen}." if usual == symbol else f"{seen}; {share} began with {expected}."

    def _spell_step(self, last: int, earlier: int, numbers: tuple[int, ...], symbol: int | None) -> str:
        if last < 0 or not self._ngrams:
            return ""
        if not (shortest := self._after(last)):
            return f"Training saw {self._names[last]} too rarely to tell what usually follows."
        longer = [self._context(number, last, earlier) for number in numbers[1:] if number >= 0]
        context = _most_telling([shortest, *longer], symbol)
        if symbol is None:
            return self._spell_ending(context, self._open_cases(last) if context is shortest else None)
        if not context.total:
            return f"In training, no case went on {context.after}."
        steps, usual = f"{_counted(context.total, 'step')} {context.after}", next(iter(context.steps))
        share, expected = _share(context.steps[usual], context.total), self._expected(usual, symbol)
        if symbol < 0:
            said = f"{share} of {steps} went to {expected}"
        else:
            said = f"{context.count(symbol):,} of {steps} went to {self._names[symbol]}"
            said += "" if usual == symbol else f"; {share} went to {expected}"
        if context.endings > context.total:
            said += ". More often the case ended there"
        return f"In training, {said}."

    def _spell_ending(self, context: _Context, open_cases: int | None) -> str:
        """`open_cases` were still there when the log ended, if that is known."""
        ended = _counted(context.endings, "finished case" if open_cases is None else "case")
        said = f"In training, {ended} ended {context.after}"
        if open_cases:
            said += f" and {open_cases:,} {'was' if open_cases == 1 else 'were'} still open there"
        if not context.total:
            return f"{said}."
        usual, count = next(iter(context.steps.items()))
        steps = _counted(context.total, "step")
        return f"{said}; {_share(count, context.total)} of {steps} from there went to {self._names[usual]}."

    def _spell_wait(self, symbol: int, passed: int) -> str:
        """`passed` is the last of the counted durations that the case has waited, or -1."""
        assert self._waits
        seconds, longer, total = (
            self._waits.seconds,
            self._waits.longer[symbol],
            int(self._waits.waits[symbol]),
        )
        if not total:
            return f"In training, no case went on after {self._names[symbol]}."
        if passed < 0:
            return ""
        passed = min(passed, int((longer > 0).sum()))  # the first duration that none exceeded says the most
        said = f"In training, {longer[passed]:,} of {_counted(total, 'wait')} after {self._names[symbol]}"
        said += f" took more than {spell_duration(seconds[passed])}"
        if (usual := int((2 * longer > total).sum())) < passed:
            said += f"; {_share(total - longer[usual], total)} took at most {spell_duration(seconds[usual])}"
        return f"{said}."

    def _open_cases(self, symbol: int) -> int | None:
        return int(self._waits.open_cases[symbol]) if self._waits else None

    def _expected(self, usual: int, symbol: int) -> str:
        onward = self._after(usual)
        leads_there = onward and onward.count(symbol) > _SKIPPED * (onward.total + onward.endings)
        return f"{self._names[usual]}{', which may have been skipped' if leads_there else ''}"

    def _find_after(self, symbol: int) -> _Context | None:
        """The context of one activity, or of a new case."""
        found = (self._ngrams.keys == key_after(symbol)).nonzero()[0].tolist() if self._ngrams else []
        return self._context(found[0], symbol, NOTHING) if found else None

    def _read_context(self, number: int, last: int, earlier: int) -> _Context:
        assert self._ngrams
        ngrams, level = self._ngrams, int(self._ngrams.level[number])
        entries = slice(*ngrams.bounds[number : number + 2])
        steps = dict(zip(ngrams.symbols[entries].tolist(), ngrams.counts[entries].tolist(), strict=True))
        endings, after = steps.pop(len(self._names), 0), _ANY_ORDER
        if level < LEVELS - 1:
            third = (
                third_last(ngrams.keys[number], last, earlier, len(self._names)) if level == 2 else NOTHING
            )
            symbols = (third, earlier, last)[2 - level :]
            names = " → ".join(str(self._names[each]) for each in symbols if each >= 0)
            after = f"after {'opening with ' if NOTHING in symbols else ''}{names}"
        return _Context(after, steps, sum(steps.values()), endings)


def _most_telling(contexts: list[_Context], symbol: int | None) -> _Context:
    """The shortest in which the step is rare, or else that in which it is rarest."""

    def share(context: _Context) -> float:
        return (context.count(symbol) + 0.5) / (context.total + context.endings + 1)

    if not contexts[0].count(symbol):
        return contexts[0]
    return min(contexts, key=lambda each: max(share(each), _RARE))


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _share(count: int, total: int) -> str:
    if count == total:
        return "all"
    return "over 99%" if count > 0.99 * total else f"{count / total:.0%}"
