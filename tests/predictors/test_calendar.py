from datetime import date, datetime
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from monitord.events.batch import SECOND
from monitord.predictors.features.calendar import Calendar, LocalTime

DAY = 86_400
CALENDAR = Calendar(
    working_days=(True, True, False, True, True, True, False), holidays=(date(2024, 3, 29), date(2024, 4, 1))
)


def local_time(timezone):
    return LocalTime(SimpleNamespace(columns=SimpleNamespace(timezone=timezone), calendar=CALENDAR))


@pytest.mark.parametrize("timezone", ["UTC", "Europe/Amsterdam", "Australia/Lord_Howe", "America/St_Johns"])
def test_local_seconds_are_those_of_zoneinfo(timezone):
    through_2024 = np.arange(1_704_067_200, 1_735_689_600, 7 * 3600 + 1)
    seconds = np.concatenate([through_2024, np.random.default_rng(0).integers(-(10**8), 2 * 10**9, 200)])
    expected = [
        each + datetime.fromtimestamp(each, ZoneInfo(timezone)).utcoffset().total_seconds()
        for each in seconds.tolist()
    ]
    local = local_time(timezone).local_seconds
    assert local(seconds * SECOND).tolist() == expected
    assert [local(each * SECOND)[0] for each in seconds[:, None]] == expected


@pytest.mark.parametrize(("first", "last"), [(0, 0), (1, 1), (1, 7)])
def test_days_off_are_those_of_numpy(first, last):
    seconds = np.arange(1_710_000_000, 1_713_000_000, DAY // 3)
    today = (seconds // DAY).astype("datetime64[D]")
    worked = np.busday_count(today + first, today + last + 1, CALENDAR.working_days, CALENDAR.holidays)
    assert local_time("UTC").days_off(seconds, first, last).tolist() == (last - first + 1 - worked).tolist()
