"""What any release stored must open whole, and go on as it would have."""

import gzip

import msgspec
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from monitord import InputError
from monitord.engine import Engine
from monitord.engine.checkpoint import checkpoints, format1
from monitord.model import Model
from monitord.model import model as model_file
from tests.formats.write import FOLDER, RULES, Fixture

CURRENT = FOLDER / f"model-{model_file.FORMAT}-state-{checkpoints.FORMAT}.gz"


def read(path):
    return msgspec.msgpack.decode(gzip.decompress(path.read_bytes()), type=Fixture)


def comparable(estimates):
    """Without what is not stored but worked out, and better now than when these were written: the risk to a
    deadline, a closed case's chance of having finished, and the words of a reason. That a case has a deadline
    is stored. A stuck case with a deadline is no longer closed as idle before that."""
    warning = pl.col("deviation").str.starts_with("deadline").fill_null(False)
    return (
        estimates.filter(
            ~warning | (pl.col("trigger") == "event"), pl.col("deviation").ne_missing("ended_early")
        )
        .with_columns(
            pl.when(~warning).then(pl.col("deviation", "pattern")),
            pl.when(~warning).then(pl.col("reason").is_null()),
            pl.when(pl.col("trigger") != "close").then(pl.col("^finished_probability$")),
            pl.col("deadline_risk").is_null(),
        )
        .drop("time")
    )


@pytest.mark.parametrize("path", sorted({CURRENT, *FOLDER.glob("*.gz")}), ids=lambda path: path.stem)
def test_a_stored_model_and_state_go_on_as_they_did(path):
    fixture = read(path)
    engine = Engine.restore(fixture.state, Model.from_bytes(fixture.model), RULES)
    expected = pl.read_ipc_stream(fixture.estimates)
    outcome = engine.process(pl.read_ipc_stream(fixture.events))
    assert outcome.duplicates == 10
    # Processors differ in the last digits.
    assert_frame_equal(
        comparable(outcome.estimates.select(expected.columns)), comparable(expected), abs_tol=0.01
    )


def test_state_from_a_later_release_is_refused():
    fixture = read(CURRENT)
    later = fixture.state | {"head": b'{"format": 99}'}
    with pytest.raises(InputError, match="format 99"):
        Engine.restore(later, Model.from_bytes(fixture.model))


def test_blocks_of_format_1_can_lie_beside_later_ones():
    fixture = read(FOLDER / "model-1-state-1.gz")
    model, events, state = Model.from_bytes(fixture.model), pl.read_ipc_stream(fixture.events), fixture.state
    expected, parts = Engine.restore(state, model, RULES).process(events).estimates, []
    for part in events.iter_slices(7):
        engine = Engine.restore(state, model, RULES)
        parts.append(engine.process(part).estimates)
        state = {key: value for key, value in (state | engine.changes()).items() if value is not None}
        assert msgspec.json.decode(state["head"])["format"] == checkpoints.FORMAT
    assert_frame_equal(pl.concat(parts), expected)
    assert {format1.holds(value) for key, value in state.items() if key.startswith("cases/")} == {True, False}
