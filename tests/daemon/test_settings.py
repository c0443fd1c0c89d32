import re
import tomllib
from pathlib import Path

import pytest

from monitord.daemon.settings import Settings, load_settings
from monitord.errors import InputError

EXAMPLE = Path(__file__).parents[2] / "config.example.toml"


def names(table):
    return {name: names(value) if isinstance(value, dict) else None for name, value in table.items()}


def test_the_example_shows_the_defaults():
    assert Settings(**tomllib.loads(EXAMPLE.read_text())) == Settings()


def test_the_example_shows_every_setting_with_a_valid_value():
    shown = tomllib.loads(re.sub(r"(?m)^# (\w+ = )", r"\1", EXAMPLE.read_text()))
    assert names(shown) == names(Settings(**shown).model_dump())


def test_flags_beat_the_environment_which_beats_the_file(tmp_path, monkeypatch):
    file = tmp_path / "config.toml"
    file.write_text("model = 'a.json'\n[kafka]\ntopic = 'file'\ngroup = 'file'\noutput_topic = 'file'")
    monkeypatch.setenv("MONITORD_KAFKA__TOPIC", "environment")
    monkeypatch.setenv("MONITORD_KAFKA__GROUP", "environment")
    settings = load_settings(file, model=None, kafka={"topic": "flag", "group": None})
    assert (settings.kafka.topic, settings.kafka.group) == ("flag", "environment")
    assert (settings.kafka.output_topic, settings.model) == ("file", tmp_path / "a.json")


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("modle = 'a'", "modle: no such setting"),
        ("[kafka]\ntopik = 'a'", "kafka.topik: no such setting"),
        ("[cases]\nmax = 1", "cases.max: no such setting"),
        ("listen = '9464'", "listen: '9464' is not HOST:PORT"),
        ("[kafka]\nbrokers = 'a:1,b'", "kafka.brokers: 'b' is not HOST:PORT"),
        ("[kafka]\nbatch_records = 0", "kafka.batch_records"),
        ("http = 3", "http"),
        ("listen =", "not valid TOML"),
    ],
)
def test_a_bad_file_is_refused_by_name(tmp_path, text, complaint):
    (tmp_path / "config.toml").write_text(text)
    with pytest.raises(InputError, match=complaint):
        load_settings(tmp_path / "config.toml")
