"""What `init` shows, and what its configuration keeps."""

import shlex

from monitord.daemon.settings import load_settings
from monitord.events.columns.choice import Wishes


def test_the_configuration_of_init_keeps_the_flags_for_train(monitord, tmp_path):
    rows = (f"{row // 4};{'abcd'[row % 4]};{row};{'-1' if row % 9 else '2,5'}" for row in range(80))
    (tmp_path / "log.csv").write_text("\n".join(["Job;Step;time;load", *rows]))
    monitord("init", "log.csv", "--case", "Job", "--activity", "Job")
    flags = ["--case", "Job", "--activity", "Step", "--ignore", "d", "--missing", "-1", "--decimal", "comma"]
    shown = monitord("init", "log.csv", *flags).stdout
    assert "Read 80 rows, made 60 events and left out 20 rows of ignored activities." in shown
    assert "--decimal comma --missing -1, which a model remembers" in shown
    assert load_settings(tmp_path / "monitord.toml").retrain.columns == Wishes(
        case="Job", activity=("Step",), ignore=("d",), missing=("-1",), decimal="comma"
    )
    printed = next(line for line in shown.splitlines() if "monitord train" in line)
    by_flags = monitord(*shlex.split(printed)[1:]).stdout
    by_settings = monitord("train", "log.csv", "-c", "monitord.toml", "-o", "other.model").stdout
    assert by_flags.splitlines()[0] == by_settings.splitlines()[0]
