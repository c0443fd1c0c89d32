import json

import pytest

from monitord import InputError
from monitord.model import Model
from monitord.model.model import _hash
from tests.models import order_model


def edited(change, rehash=True):
    envelope = json.loads(order_model().to_bytes())
    change(envelope)
    if rehash:
        envelope["hash"] = _hash(envelope["model"])
    return json.dumps(envelope).encode()


def test_a_saved_model_loads_whole(tmp_path):
    order_model().save(tmp_path / "m")
    loaded = Model.load(tmp_path / "m")
    assert loaded.to_bytes() == order_model().to_bytes()
    assert loaded.replace().id == order_model().id
    assert [path.name for path in tmp_path.iterdir()] == ["m"]


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        (lambda e: e.update(monitord_format=99), "format 99"),
        (lambda e: e["model"]["hmm"]["start"].pop(), "start has shape"),
        (lambda e: e["model"]["hmm"]["end"].__setitem__(0, 0.5), "does not sum to 1"),
        (lambda e: e["model"]["hmm"]["transition"][0].pop(), "hmm.transition"),
        (lambda e: e["model"]["clocks"]["gap"]["by_state"].pop(), "durations by state"),
        (lambda e: e["model"].update(code="import os"), "code: Extra inputs"),
    ],
)
def test_a_faulty_model_is_refused_with_the_cause(change, complaint):
    with pytest.raises(InputError, match=complaint):
        Model.from_bytes(edited(change))


def test_damage_is_noticed():
    with pytest.raises(InputError, match="content hash"):
        Model.from_bytes(edited(lambda e: e["model"].update(name="other"), rehash=False))
    with pytest.raises(InputError, match="cut short"):
        Model.from_bytes(order_model().to_bytes()[:-50])
