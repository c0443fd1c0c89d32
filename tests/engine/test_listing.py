"""Lists of cases, against their estimates."""

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitord.engine import Engine, Rules
from monitord.engine.listing import Selection
from monitord.errors import InputError
from monitord.events.text_search import containing
from monitord.events.texts import Texts
from monitord.predictors.base.commitments import ServiceLevel
from tests.engine.lists import listed
from tests.models import order_log, order_model

TEXT = st.text("aAsSß1 ΐİıΣςЖжẞﬃ𐐀𐐨😀\0", max_size=6)


@given(st.lists(TEXT, max_size=40), TEXT.map(lambda text: text[:2]))
def test_a_search_folds_capitals_as_python_does(texts, part):
    holds, whole = containing(Texts.of(texts), part)
    assert holds.tolist() == [part.casefold() in each.casefold() for each in texts]
    assert whole.tolist() == [part.casefold() == each.casefold() for each in texts]


@pytest.fixture(scope="module")
def engine():
    levels = (ServiceLevel(name="quick", within="12s"), ServiceLevel(name="slow", within="24s"))
    engine = Engine(order_model(), Rules(service_levels=levels))
    engine.process(order_log(300, faulty=0.4)[:2500])
    list(engine.refreshing())
    return engine


def cases(engine, **filters):
    found, matches = listed(engine, limit=1000, **filters)
    assert matches == found.height
    return set(found["case"])


def test_the_filters_agree_with_the_estimates_and_the_counts(engine):
    now = engine.latest(at=engine.watermark.now)
    going = now.filter(pl.col("finished_probability") <= 0.5)
    assert cases(engine, status="under_way") == set(going["case"])
    for step in now["observed"].drop_nulls().unique():
        assert cases(engine, step=step) == set(now.filter(observed=step)["case"])
    assert cases(engine, step="no such") == set()
    counts = engine.count_levels()
    for level, seconds in ("quick", 12), ("slow", 24):
        late, count = set(going.filter(pl.col("elapsed_seconds") > seconds)["case"]), counts[level]
        assert cases(engine, level=level, status="overdue") == late != set()
        assert len(cases(engine, level=level, status="at_risk")) == count.at_risk + count.overdue
        assert len(cases(engine, level=level)) == count.running
    assert cases(engine, status="overdue") == cases(engine, status="overdue", level="quick")
    with pytest.raises(InputError, match="service level 'gold'"):
        cases(engine, level="gold")


@pytest.mark.parametrize("sort", ["risk", "recent", "oldest", "remaining"])
def test_a_short_list_is_the_beginning_of_the_whole_one_despite_ties(engine, sort):
    whole, matches = engine.rank(Selection(sort=sort), 1000)
    assert len({each.case for each in whole}) == matches
    for limit in range(1, matches, 3):
        assert engine.rank(Selection(sort=sort), limit)[0] == whole[:limit]
