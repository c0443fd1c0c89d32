"""Every figure in a reason is what a person would count in the training log."""

import functools
import random
import re
from collections import Counter
from itertools import pairwise

import polars as pl
import pytest

import monitord
from monitord.engine import Engine
from monitord.units import DAY, HOUR, MINUTE
from tests.engine.test_life_of_a_case import WHOLE, case, run
from tests.models import batch, order_log, order_model

NUMBER, SHARE, TIME = r"[\d,]+", r"all|over 99%|\d+%", r"[\d.,]+ (?:second|minute|hour|day)s?"
USUAL = r"(?P<usual>.+?)(?:, which may have been skipped)?"
ENDS = r"(?P<ends>\. More often the case ended there)?"
COUNT, TOTAL, MOST = (
    rf"(?P<{key}>{each})" for key, each in [("count", NUMBER), ("total", NUMBER), ("share", SHARE)]
)
SENTENCES = [
    rf"{COUNT} of {TOTAL} cases began with (?P<seen>[^;]+)(?:; {MOST} began with {USUAL})?",
    rf"{MOST} of {TOTAL} cases began with {USUAL}",
    rf"{COUNT} of {TOTAL} steps? after (?P<after>.+?) went to (?P<seen>[^;]+?)(?:; {MOST} went to {USUAL})?{ENDS}",
    rf"{MOST} of {TOTAL} steps? after (?P<after>.+?) went to {USUAL}{ENDS}",
    (
        rf"(?P<ended>{NUMBER}) (?P<finished>finished )?cases? ended after (?P<after>.+?)"
        rf"(?: and (?P<open>{NUMBER}) w\w+ still open there)?(?:; {MOST} of {TOTAL} steps? from there went to {USUAL})?"
    ),
    (
        rf"(?P<longer>{NUMBER}) of {TOTAL} waits? after (?P<after>.+?) took more than (?P<long>{TIME})"
        rf"(?:; (?P<quick>{SHARE}) took at most (?P<short>{TIME}))?\. (?i:{MOST}) went on to {USUAL}"
    ),
    r"no case went on after (?P<after>.+)",
]


def seconds(text):
    amount, unit = text.split()
    return float(amount.replace(",", "")) * {"s": 1, "m": MINUTE, "h": HOUR, "d": DAY}[unit[0]]


def assert_share(said, count, total):
    if said.lower() in ("all", "over 99%"):
        assert count == total if said.lower() == "all" else 0.99 * total < count < total
    else:
        assert int(said[:-1]) == round(100 * count / total)


class Log:
    def __init__(self, events, model):
        self.cases = events.group_by("case", maintain_order=True).agg("activity", "time").drop("case").rows()
        self._free = {
            name for name, n in zip(model.hmm.activities.symbols, model.ngrams.counted, strict=True) if not n
        }
        self.following = functools.cache(self._following)

    def bag(self, activities):
        return frozenset((name, 1 if name in self._free else n) for name, n in Counter(activities).items())

    def _following(self, after):
        """The activity and the wait after each place that fits, or None at the last event."""
        found = []
        for activities, times in self.cases:
            waits = [(later - earlier).total_seconds() for earlier, later in pairwise(times)]
            for place, step in enumerate([*zip(activities[1:], waits, strict=True), None], 1):
                past = ("(start)", *activities[:place])
                if after == (self.bag(past[1:]) if isinstance(after, frozenset) else past[-len(after) :]):
                    found.append(step)
        return found

    def check(self, sentence, past, observed):
        said = next(filter(None, (re.fullmatch(each, sentence) for each in SENTENCES))).groupdict()
        said = {key: value for key, value in said.items() if value}
        figures = {key: int(said[key].replace(",", "")) for key in said if re.fullmatch(NUMBER, said[key])}
        if "after" not in said:
            found = [(activities[0], 0) for activities, _ in self.cases]
        elif said["after"] == "the same activities in any order":
            found = self.following(self.bag(name for name in past if name != "Banana"))
        else:
            after = tuple(said["after"].replace("opening with ", "(start) → ").split(" → "))
            assert after == ("(start)", *past)[-len(after) :]
            found = self.following(after)
        steps = [each for each in found if each]
        counts, lasts = Counter(name for name, _ in steps), len(found) - len(steps)
        assert figures.get("total", 0) == len(steps)
        if "seen" in said:
            assert (said["seen"], figures["count"]) == (observed, counts[observed])
        if "usual" in said:
            assert counts[said["usual"]] == max(counts.values())
            assert_share(said["share"], counts[said["usual"]], len(steps))
        if "ends" in said:
            assert lasts > len(steps)
        if "ended" in said:
            ended = figures["ended"] + figures.get("open", 0)
            assert ended <= lasts if "finished" in said else ended == lasts
        if "long" in said:
            assert figures["longer"] == sum(wait > seconds(said["long"]) for _, wait in steps)
        if "short" in said:
            assert_share(said["quick"], sum(wait <= seconds(said["short"]) for _, wait in steps), len(steps))


def spoiled(events):
    """Each case gets one wrong activity, loses one, or is cut short."""
    dice, names, cases = random.Random(0), [*events["activity"].unique().sort(), "Banana"], []
    for each in events.partition_by("case", maintain_order=True)[-300:]:
        place = dice.randrange(each.height)
        wrong = each[place].with_columns(activity=pl.lit(dice.choice(names)))
        cases += dice.choice(
            [[each[:place], wrong, each[place:]], [each[:place], each[place + 1 :]], [each[:place]]]
        )
    return pl.concat(cases).sort("time", maintain_order=True)


def assert_figures_hold(training, model):
    events, log, kinds = spoiled(training), Log(training, model), set()
    activities = dict(events.group_by("case").agg("activity").rows())
    for each in monitord.replay(model, events, close=True).drop_nulls("deviation").to_dicts():
        seen, _, counted = each["reason"].partition(" In training, ")
        assert not re.search(r"\d", re.sub(rf"^Nothing has happened for {TIME}", "", seen))
        if counted:
            past = activities[each["case"]][: each["index"] - (each["trigger"] == "event")]
            log.check(counted.removesuffix("."), past, each["observed"])
            kinds.add(each["deviation"])
    assert kinds >= {"unknown_activity", "unexpected_step", "stalled", "ended_early"}


def test_the_figures_are_those_of_the_training_log():
    assert_figures_hold(order_log(500, faulty=0, seed=0).drop("intention"), order_model())


@pytest.mark.takes(10)
@pytest.mark.parametrize("path", ["helpdesk/helpdesk.xes.gz", "sepsis/sepsis.xes.gz"])
def test_the_figures_are_those_of_a_real_log_that_ends_with_open_cases(data, path):
    events = monitord.read(data / path).events.select("case", "time", "activity").head(5000)
    assert_figures_hold(events, monitord.train(events))


def test_a_wrong_first_step_says_what_was_expected():
    _, estimates = run(("a", 0, "Banana"), ("b", 0, "Confirm order"))
    assert estimates["reason"].to_list() == [
        "The case began with the unknown activity Banana. In training, all of 500 cases began with Place order.",
        "The case began with Confirm order. In training, 0 of 500 cases began with Confirm order; "
        "all began with Place order, which may have been skipped.",
    ]


@pytest.mark.parametrize("lacking", [{"predictors": {}}, {"predictors": {}, "ngrams": None}])
def test_a_model_without_counts_states_none(lacking):
    engine = Engine(order_model().replace(**lacking))
    events = batch(*case("a", WHOLE[:2]), *case("b", [WHOLE[0], "Banana"]), ("c", 0, "Banana")).sort("time")
    estimates = pl.concat([engine.process(events).estimates, engine.advance(10**9).estimates])
    reasons = estimates.drop_nulls("deviation").filter(
        pl.col("case").is_in(["a"]) | (pl.col("trigger") == "event")
    )
    expected = ["Place order", "Confirm order", "Send invoice", "Send invoice"]
    for reason, usual in zip(reasons["reason"], expected, strict=True):
        assert usual in reason
        assert "waits" not in reason
        assert ("In training" in reason) == ("ngrams" not in lacking)
