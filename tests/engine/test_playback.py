import numpy as np
import pytest

import monitord
from monitord.engine import Engine, Rules, playback
from monitord.engine.result import in_turn
from monitord.events.batch import times_of
from monitord.units import DAY
from tests.claims import claims, claims_model, with_due_date

FIELDS = "case", "time", "trigger", "deviation", "reason"


@pytest.mark.takes(5)
@pytest.mark.parametrize("ends", [(), ("Archive", "Reject")])
def test_each_moment_is_as_in_an_engine_that_stops_there(ends, monkeypatch):
    monkeypatch.setattr(playback, "_AHEAD", 40)
    model, rules = claims_model(), Rules(deadline_seconds=6 * DAY, end_activities=ends).for_whole_log()
    events = monitord.read(with_due_date(claims(30, seed=1)), model.columns).events
    times = times_of(events)
    moments = np.union1d(times[::3], np.linspace(times[0], times[-1] + 1, 80).astype(np.int64))
    played, stepped, done, kinds = playback.Playback(model, rules), Engine(model, rules), 0, set()
    for moment, records in played.play(events, moments, FIELDS):
        due = int(np.searchsorted(times, moment, "right"))
        expected, done = in_turn([stepped.process(events[done:due]), stepped.advance_to(moment)]).batch, due
        assert records.dicts() == (expected.select(*FIELDS).dicts() if expected else [])
        cases = sorted(played.open_ids())
        assert cases == sorted(stepped.open_ids())
        holding = stepped.conditions(cases, moment, worded=False)
        assert sorted(played.conditions(cases)) == sorted(holding)
        kinds |= {each.kind for each in holding}
    assert kinds >= {"deadline_at_risk", "deadline_missed"}
